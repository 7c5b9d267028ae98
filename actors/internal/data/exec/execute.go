package exec

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// errSuspended is what a handler returns from Block and Defer.
var errSuspended = errors.New("the command has not finished")

const errDamaged plugins.Error = "CLUSTERDOWN This node is stopping"

// abort is panicked to end a handler from a method that cannot return an error.
type abort struct{ err error }

func (r *Runner) performCommand() {
	j := &r.job
	c := r.frame(j.lead, j.flags, j.reply)
	c.canBlock = r.source == fromClient
	err := r.execute(c)
	switch {
	case err == nil, r.refusing():
	case r.source != fromClient:
		j.err = err
	case err != errSuspended: //nolint:errorlint // It is never wrapped.
		c.replyError(j.reply, err)
	case c.deferred != nil:
		j.pending = r.deferral(c.request.Spec, c.deferred)
	default:
		r.appendGathered() // The waiter takes over the client's position.
		j.pending = r.block(c)
	}
}

func (r *Runner) deferral(spec *command.Spec, work func(context.Context, *resp.Writer) error) *Pending {
	return &Pending{Wait: func(ctx context.Context, reply *resp.Writer) {
		err := work(ctx, reply)
		if cause, ok := errors.AsType[plugins.Error](context.Cause(ctx)); ok {
			err = cause
		}
		if err != nil {
			reply.Truncate(0)
			r.tally.Failed(spec.ID)
			r.executor.Counters.ReplyError(reply, err)
		}
	}}
}

// frame returns the Call for a request at the present depth of Invoke.
func (r *Runner) frame(req *Request, flags plugins.Flags, reply *resp.Writer) *call {
	for r.depth >= len(r.frames) {
		r.frames = append(r.frames, &call{runner: r})
	}
	c := r.frames[r.depth]
	c.request, c.flags, c.reply, c.database, c.progress = req, flags, reply, req.database, progress{}
	if c.deferred != nil {
		c.deferred = nil
	}
	return c
}

// execute runs a handler, and tells the statistics and the hooks of it.
func (r *Runner) execute(c *call) error {
	if r.trial != nil {
		r.trial.starting(c)
	}
	hooks := &r.executor.Hooks
	for _, starting := range hooks.Starting.List() {
		(*starting)(r.describe(c.request))
	}
	start, replyStart := r.clock.Elapsed(), c.reply.Len()
	err := r.runHandler(c)
	r.clock.Lap()
	took := r.clock.Elapsed() - start
	r.tally.Ran(c.request.Spec.ID, took)
	if err != nil && err != errSuspended { //nolint:errorlint // It is never wrapped.
		r.tally.Failed(c.request.Spec.ID)
	}
	cost := Cost{took, c.request.size(), int64(c.reply.Len() - replyStart)}
	if err != nil && c.waits(err) {
		c.took = took
	} else if len(hooks.Finished.List()) > 0 {
		r.finish(c.request, cost)
	}
	if int64(took) >= hooks.SlowAfter.Load() || max(cost.Request, cost.Reply) > hooks.LargeAbove.Load() {
		for _, costly := range hooks.Costly.List() {
			(*costly)(r.describe(c.request), cost)
		}
	}
	return err
}

func (r *Runner) describe(req *Request) Run {
	return Run{Client: r.client.Identity, Spec: req.Spec, Args: req.Args, Database: req.database, Slot: req.slot, Invoked: r.depth > 0}
}

// waits reports whether the call has ended by blocking, and so will run again.
func (c *call) waits(err error) bool { return errors.Is(err, errSuspended) && c.deferred == nil }

func (r *Runner) finish(req *Request, cost Cost) {
	if r.source != fromClient {
		cost.Reply = 0 // Nobody is sent it.
	}
	for _, finished := range r.executor.Hooks.Finished.List() {
		(*finished)(r.describe(req), cost)
	}
}

// runHandler runs a handler and records its changes. After an error the reply is as it was before.
func (r *Runner) runHandler(c *call) error {
	replyStart := c.reply.Len()
	spec := c.request.Spec
	if spec.GuardedPlugin != "" {
		c.guard = spec.GuardedPlugin
	}
	err := r.recovering(c, spec.Run)
	if err != nil && errors.Is(err, plugins.ErrInterrupted) {
		r.abandon(c, fmt.Errorf("command %s was interrupted", c.request.Spec.FullName))
	}
	switch {
	case c.guard != "":
		err = r.recordGuarded(c, err, replyStart)
	case c.changed && err == nil && !c.hasEffects && !c.recorded: // As record would, for the most common write.
		r.recordCommand(c)
	case c.changed || c.replicate || c.hasEffects:
		r.record(c, c.request.Args, err)
	}
	r.settle(byCommand)
	if err != nil {
		c.reply.Truncate(replyStart)
		if errors.Is(err, plugins.ErrWrongArity) {
			err = c.request.Spec.WrongArity()
		}
	} else if r.client.OnRead != nil && c.flags&plugins.ReadOnly != 0 && !c.invoked {
		r.eachKey(c.request, nil, func(_ int, key []byte) { r.client.OnRead(key) })
	}
	return err
}

func (r *Runner) recovering(c *call, handler plugins.Handler) (err error) {
	depth, returned := r.depth, false
	defer func() {
		if !returned {
			r.depth = depth
			err = r.recovered(c, recover())
		}
	}()
	err = handler(c)
	returned = true
	return err
}

// recovered turns a panic into an error if the data is as it was. Otherwise a
// value may be half changed, and only a replica's copy can be trusted.
func (r *Runner) recovered(c *call, reason any) error {
	if aborted, ok := reason.(abort); ok {
		return aborted.err
	}
	e, name := r.executor, c.request.Spec.FullName
	e.Logger.Error("command panicked", "command", name, "reason", fmt.Sprint(reason), "stack", string(debug.Stack()))
	// An open entry of another call tells of a panic after an inner handler, as in its type's Save.
	if c.changed || c.exposed || slices.ContainsFunc(r.entries[:r.opened], func(e *entry) bool { return e.dirty && e.call != c }) {
		r.abandon(c, fmt.Errorf("command %s panicked while changing data: %v", name, reason))
	}
	return fmt.Errorf("internal error in command '%s'; see the node's log", name)
}

// abandon stops the node for a change that is half made. No client, file or replica gets to see it.
func (r *Runner) abandon(c *call, cause error) {
	c.progress, c.proposals, c.held = progress{}, nil, nil
	r.stopNode(cause)
}

func (r *Runner) stopNode(cause error) {
	e := r.executor
	r.broken, r.opened = true, 0
	e.Refuse(Damaged, errDamaged)
	e.Gate.Close(commitlog.Writes)
	e.Fatal(cause)
}
