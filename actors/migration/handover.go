package migration

import (
	"context"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/actors/migration/protocol"
)

// handoverCommand carries the source's words among its writes.
const handoverCommand = "HANDOVER"

// moveEnd is what both ends of a slot move need to carry out their machine's effects.
type moveEnd struct {
	*Migration
	job  *job
	conn *conn
	// news carries the other end's words to the machine. It has room for one, and for the loss of the link.
	news chan protocol.Message
	// unpause is set while the slots are paused.
	unpause func()
}

func (m *Migration) newMoveEnd(j *job) moveEnd {
	return moveEnd{Migration: m, job: j, news: make(chan protocol.Message, 2)}
}

// handOver runs one end's machine. perform carries out the effects that differ between the ends.
func (e *moveEnd) handOver(newMachine func(protocol.Env, time.Time, protocol.Move) *protocol.Machine, perform func(protocol.Effect) error) protocol.End {
	j := e.job
	// An inherited record could be on the same slot, and is yet to be erased.
	if !retry(j.ctx, func() bool { return e.inherited.Load() == 0 }) {
		return protocol.End{Err: context.Cause(j.ctx)}
	}
	machine := newMachine(e.env(e.Logger.With("name", j.Name)), time.Now(), j.Move.Move)
	end := e.run(e.life, machine, e.news, func(effect protocol.Effect) (done protocol.Done) {
		switch effect := effect.(type) {
		case protocol.Ask:
			done.Err = e.ask(j.ctx, effect)
		case protocol.Pause:
			done.Err = e.pause(effect)
		case protocol.Resume:
			e.resume()
		case protocol.BeginClaim:
			question := &beginClaim{job: j, err: workers.ErrStopping}
			e.mailbox.Run(question)
			done.Err = question.err
		case protocol.Hangup:
			e.conn.Close()
		default:
			done.Err = perform(effect)
		}
		return done
	})
	// A node that is closing has not learnt who owns the slots, so they stay paused.
	if e.unpause != nil {
		e.underWay.Add(-1)
	}
	end.Err = j.reason(end.Err)
	return end
}

// pause counts the handover as under way, so that a manual failover waits for it.
func (e *moveEnd) pause(p protocol.Pause) error {
	what := commitlog.Writes
	if p.Reads {
		what = commitlog.Clients
	}
	mayBegin := func() bool { return p.Reads || e.Data.Gate.Closed()&commitlog.Writes == 0 }
	begin := func() bool {
		if !mayBegin() {
			return false
		}
		e.underWay.Add(1)
		return true
	}
	paused := retry(e.job.ctx, func() bool {
		if mayBegin() {
			e.unpause = e.Data.Slots.Pause(e.job.Slots, what, begin)
		}
		return e.unpause != nil
	})
	if !paused {
		return context.Cause(e.job.ctx)
	}
	e.mailbox.Run(advanced{e.job, HandingOver})
	return nil
}

func (e *moveEnd) resume() {
	if e.unpause != nil {
		e.unpause()
		e.unpause = nil
		e.underWay.Add(-1)
	}
}

// inheritHandovers keeps a new master from writing until it is certain of the slots that were changing hands.
func (m *Migration) inheritHandovers(view *cluster.View) {
	slots := view.Handovers()
	if len(slots) == 0 {
		return
	}
	reopen := m.Data.Gate.Close(commitlog.Writes)
	m.inherited.Add(1)
	m.spawn("inherited handover", func() {
		defer m.inherited.Add(-1)
		ctx, cancel := m.whileMaster()
		defer cancel()
		m.run(ctx, protocol.NewSuccessor(m.env(m.Logger), time.Now(), slots), nil, func(effect protocol.Effect) protocol.Done {
			return protocol.Done{Err: m.ask(ctx, effect.(protocol.Ask))}
		})
		if m.life.Err() == nil {
			reopen()
		}
	})
}
