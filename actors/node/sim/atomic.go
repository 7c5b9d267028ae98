package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/migration/protocol"
)

// moveEnd is one end of an atomic move. The real machines run the handover; the snapshot and the writes are stand-ins.
type moveEnd struct {
	p      *process
	move   protocol.Move
	wire   *wire
	far    *moveEnd
	driver *driver

	isTarget, claiming, paused bool
	stopped                    error
}

// beginMove is CLUSTER MIGRATESLOTS to a master at random.
func (w *world) beginMove() {
	source, target := w.masterOf(w.moving.slot), w.masterOf(w.anchors[w.rand.IntN(len(w.anchors))])
	if source == nil || target == nil || source == target || !source.mayBeginMove() || !target.mayBeginMove() {
		return
	}
	move := protocol.Move{Slots: new(cluster.SlotSet), Source: source.id, Target: target.id}
	move.Slots.Add(w.moving.slot)
	if move.Check(source.view) != nil || move.Check(target.view) != nil || !w.open(source.node, target.node) || !w.open(target.node, source.node) {
		return
	}
	w.startMove(source, target, move)
}

func (w *world) startMove(source, target *process, move protocol.Move) {
	w.logf("move %d slots from %s to %s", move.Slots.Len(), source.name, target.name)
	out, in := &moveEnd{p: source, move: move}, &moveEnd{p: target, move: move, isTarget: true}
	out.far, in.far = in, out
	out.wire, in.wire = w.connect(source, target)
	if in.carriesKey() {
		target.storeMovingValue(nil)
	}
	out.begin(protocol.NewSource)
	in.begin(protocol.NewTarget)
}

func (e *moveEnd) carriesKey() bool { return e.move.Slots.Has(e.p.w.moving.slot) }

func (p *process) mayBeginMove() bool { return p.end == nil && p.gateOpen() }

func (e *moveEnd) begin(newMachine func(protocol.Env, time.Time, protocol.Move) *protocol.Machine) {
	p := e.p
	p.end, e.driver = e, p.drive(newMachine(p.protocolEnv(), p.clock(), e.move), e.perform, e.finish)
	e.wire.onLost = func() { e.lose(errClosed) }
}

// lose tells the machine of the first reason for which the link has ended.
func (e *moveEnd) lose(cause error) {
	e.wire.onLost = func() {}
	if !e.isTarget {
		e.stop(cause)
	}
	e.driver.hear(protocol.Lost{Err: cause})
}

// stop ends a move unless its claim may have been made.
func (e *moveEnd) stop(cause error) {
	if e.claiming || e.stopped != nil {
		return
	}
	if e.stopped = cause; e.driver.done != nil && !e.driver.firm {
		e.driver.done(protocol.Done{Err: cause})
	}
	if e.isTarget {
		e.refuse(cause)
	}
	e.wire.close()
}

func (e *moveEnd) refuse(cause error) {
	e.wire.tell(func() { e.far.lose(protocol.Refusal(cause.Error())) })
}

func (e *moveEnd) perform(effect protocol.Effect, done func(protocol.Done)) {
	p := e.p
	switch effect := effect.(type) {
	case protocol.Commit:
		e.commit(effect.Until, done)
		return
	case protocol.Pause:
		e.pause(effect, done)
		return
	case protocol.Resume:
		if e.paused {
			e.paused, p.writesPaused, p.readsPaused = false, false, false
			p.underWay--
		}
	case protocol.BeginClaim:
		e.claiming = e.stopped == nil
		done(protocol.Done{Err: e.stopped})
	case protocol.Say:
		if e.wire.closed {
			done(protocol.Done{Err: errClosed})
		}
		e.wire.tell(func() { e.far.driver.hear(protocol.Heard(effect)) })
	case protocol.Hangup:
		e.wire.close()
	}
	done(protocol.Done{})
}

func (e *moveEnd) commit(until time.Time, done func(protocol.Done)) {
	if e.stopped != nil {
		done(protocol.Done{Err: e.stopped})
		return
	}
	if value := e.p.movingValue(); !e.isTarget && e.carriesKey() {
		e.wire.send(func() bool { return e.far.store(value) })
	}
	e.p.commit(done)
	e.p.later(e.p.until(until), func() { done(protocol.Done{Err: errors.New("the commit took too long")}) })
}

// store applies the source's writes as the target's own, which wait at a closed gate.
func (e *moveEnd) store(value log) (taken bool) {
	if e.stopped == nil && !e.driver.over && e.p.gateOpen() {
		e.p.storeMovingValue(value)
	}
	return e.stopped != nil || e.p.gateOpen()
}

func (e *moveEnd) pause(pause protocol.Pause, done func(protocol.Done)) {
	switch p := e.p; {
	case e.stopped != nil:
		done(protocol.Done{Err: e.stopped})
	case !pause.Reads && !p.gateOpen():
		p.later(dataTick, func() { e.pause(pause, done) })
	default:
		e.paused, p.writesPaused, p.readsPaused = true, e.carriesKey(), e.carriesKey() && pause.Reads
		p.underWay++
		done(protocol.Done{})
	}
}

func (e *moveEnd) finish(end protocol.End) {
	p := e.p
	p.w.logf("%s ends its part of the move: %+v", p.name, end)
	switch p.end = nil; {
	case e.isTarget && end.Err != nil:
		e.refuse(end.Err)
	case e.isTarget:
		e.wire.tell(func() { e.far.driver.hear(protocol.Heard{Word: protocol.OK}) })
	case end.Confirmed:
		p.w.moving.moves++
		p.w.openLedger(e)
		if e.carriesKey() {
			p.reap()
		}
	}
	if e.wire.close(); !e.isTarget && p.config.Plans() {
		p.post(msg.Planner, msg.Moved{Err: end.Err})
	}
}

// reap deletes the key that a confirmed move has left behind.
func (p *process) reap() {
	p.order(msg.AwaitReplicas{Timeout: p.config.NodeTimeout}, func(r msg.Result) {
		if r.Err == nil && p.end == nil && p.gateOpen() && p.view.Myself().Is(cluster.Master) && !p.view.Serves(p.w.moving.slot) {
			p.storeMovingValue(nil)
		}
	})
}

func (p *process) inheritHandovers() {
	slots := p.view.Handovers()
	if len(slots) == 0 || p.w.forgottenHandovers {
		return
	}
	var d *driver
	d = p.drive(protocol.NewSuccessor(p.protocolEnv(), p.clock(), slots), nil, func(protocol.End) {
		p.inherited = slices.DeleteFunc(p.inherited, func(other *driver) bool { return other == d })
	})
	p.inherited = append(p.inherited, d)
}
