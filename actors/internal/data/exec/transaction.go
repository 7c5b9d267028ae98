package exec

import (
	"errors"
	"fmt"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// Exec runs queued requests as one turn, under one clock, unless a key of watch has changed.
func (r *Runner) Exec(exec *Request, queued []Request, watch *slots.Watch, reply *resp.Writer) *Pending {
	r.single(exec, reply)
	j := &r.job
	j.transaction, j.queued, j.watch = true, queued, watch
	// The transaction gets every flag that any of its commands has. But it is served
	// while the node is loading or stale only if all of them are.
	const tolerance = plugins.Loading | plugins.Stale
	j.flags, j.roams = tolerance, !exec.Spec.DeclaredKeysOnly
	for i := range queued {
		req := &queued[i]
		flags := req.flags()
		j.flags = j.flags&(flags|^tolerance) | flags&^(tolerance|plugins.AllowBusy)
		if j.slot == noSlot {
			j.slot = req.slot
		}
		j.wide = j.wide || req.wide || req.slot != noSlot && req.slot != j.slot
		j.roams = j.roams || !req.Spec.DeclaredKeysOnly && req.slot != noSlot
	}
	if j.flags&plugins.NodeWide != 0 {
		j.flags |= plugins.Exclusive
	}
	r.waited = r.waited || len(queued) > BatchSize // Queueing many commands takes time that must not count as theirs.
	pending := r.dispatch()
	j.queued, j.watch = nil, nil
	return pending
}

func (r *Runner) performTransaction() {
	j := &r.job
	start := r.clock.Elapsed()
	if j.lead.Spec.Intercepted && r.source == fromClient {
		// The queued commands use the frames.
		c := &call{runner: r, request: j.lead, flags: j.flags, database: j.lead.database, reply: j.reply}
		if err := r.runHandler(c); err != nil && !r.refusing() {
			c.replyError(j.reply, err)
		}
	} else {
		r.performAllQueued(j.reply)
	}
	if r.source == fromClient {
		j.lead.database = r.client.Database
	}
	for _, starting := range r.executor.Hooks.Starting.List() {
		(*starting)(r.describe(j.lead))
	}
	r.tally.Ran(j.lead.Spec.ID, r.clock.Elapsed()-start)
	if len(r.executor.Hooks.Finished.List()) > 0 {
		frame := *j.lead
		frame.slot = j.slot
		r.finish(&frame, Cost{Request: int64(len(multiCommand) + len(execCommand))})
	}
}

// RunQueued is the handler of EXEC. A transaction comes this way only if a plugin intercepts it.
func RunQueued(c plugins.Call) error {
	r := RunnerOf(c)
	if !r.job.transaction {
		return errors.New("EXEC without MULTI")
	}
	r.settle(byCommand)
	r.performAllQueued(c.Reply())
	return nil
}

func (r *Runner) performAllQueued(reply *resp.Writer) {
	j := &r.job
	if j.watch != nil && j.watch.Violated(r.now) {
		r.noteMidTurnRead()
		reply.NullArray()
		return
	}
	reply.Array(len(j.queued))
	for i := 0; i < len(j.queued) && j.err == nil && !r.refusing(); i++ {
		r.performQueued(&j.queued[i], reply)
	}
}

func (r *Runner) performQueued(req *Request, reply *resp.Writer) {
	j := &r.job
	if guard := r.client.Guard; guard != nil {
		if err := guard.Check(req.Spec, req.Args, req.database, command.InTransaction, j.lead.Spec); err != nil {
			r.Reject(req, err, reply)
			return
		}
	}
	// A script's flags may have changed since the transaction was admitted to write.
	flags := req.flags()
	if j.flags&mayChange == 0 {
		flags &^= mayChange
	}
	c := r.frame(req, flags, reply)
	switch err := r.execute(c); {
	case err == nil, r.refusing():
	case r.source == fromClient:
		c.replyError(reply, err)
	default:
		j.err = fmt.Errorf("%s: %w", req.Spec.FullName, err)
	}
}
