package exec

import (
	"cmp"
	"slices"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/plugins"
)

// Intercept puts a plugin's interceptor around a command, unless it declines.
func Intercept(spec *command.Spec, manifest *plugins.Manifest) {
	plain, next := spec.Run, spec.Run
	if !manifest.Unguarded {
		next = recordedApart(plain, spec.GuardedPlugin)
	}
	wrapped := manifest.Intercept(spec.FullName, spec.Command, next)
	if wrapped == nil {
		return
	}
	spec.Intercepted = true
	if spec.Flags&(plugins.Migrates|plugins.Imports) == 0 {
		spec.DeclaredKeysOnly = spec.DeclaredKeysOnly && manifest.DeclaredKeysOnly
	}
	spec.Run = func(outer plugins.Call) error {
		// A replica must apply what its master accepted, whatever its own interceptors think.
		if outer.Replaying() {
			return plain(outer)
		}
		c := unwrap(outer)
		if c.intercepted = true; !manifest.Unguarded {
			c.guard = manifest.Name
		}
		return wrapped(outer)
	}
}

// recordedApart returns the handler beneath a guarded interceptor. Replicas run
// no interceptor, so what each of the two changes enters the stream by itself.
func recordedApart(inner plugins.Handler, guardedPlugin string) plugins.Handler {
	return func(outer plugins.Call) error {
		c := unwrap(outer)
		r, interceptor, replyStart := c.runner, c.guard, c.reply.Len()
		defer r.takeBack(c.setEntriesAside())
		before, held := c.progress, c.held
		c.progress, c.guard, c.held = progress{canBlock: c.canBlock, beneath: true}, guardedPlugin, nil
		if outer != plugins.Call(c) {
			// The handler may see other arguments and values than a replica would.
			c.guard = cmp.Or(guardedPlugin, interceptor)
			c.repeatable = guardedPlugin == ""
		}
		database := c.request.database
		c.request.database = c.database // The interceptor may have selected another.
		err := inner(outer)
		r.record(c, outer.Args(), err)
		c.request.database = database
		if err == nil && guardedPlugin != "" && outer.Reply() == c.reply {
			err = c.checkReply(replyStart)
		}
		after := c.progress
		c.progress, c.guard, c.held = before, interceptor, held
		c.absorb(after)
		if c.beginSegment(); outer.Reply() == c.reply {
			c.vouched = span{replyStart, c.reply.Len(), true}
		}
		return err
	}
}

// setEntriesAside records an interceptor's changes so far, and takes its entries out of the
// reach of the handler beneath, which would close and reuse them if it invoked a command.
func (c *call) setEntriesAside() []*entry {
	r := c.runner
	aside := r.entries[:r.opened]
	var objects []*entry
	for _, e := range aside {
		if e.unrecorded && e.item.Object() != nil {
			objects = append(objects, e)
		}
	}
	r.recordSoFar(c)
	r.settle(byCommand)
	for _, e := range aside {
		// The interceptor may go on changing an Object that it holds.
		e.dirty, e.loud, e.unrecorded = false, false, slices.Contains(objects, e)
	}
	r.entries = r.entries[len(aside):]
	return aside
}

// takeBack opens entries again that were set aside.
func (r *Runner) takeBack(aside []*entry) {
	if len(aside) > 0 {
		r.entries, r.opened = append(aside, r.entries...), r.opened+len(aside)
	}
}

// absorb adds the progress of the handler beneath to that of its interceptor.
func (p *progress) absorb(inner progress) {
	p.changed, p.invokedChange, p.exposed = p.changed || inner.changed, p.invokedChange || inner.invokedChange, p.exposed || inner.exposed
	p.invoked, p.invokedWrite = p.invoked || inner.invoked, p.invokedWrite || inner.invokedWrite
	p.errorCounted, p.keepsDatabase, p.recorded = inner.errorCounted, inner.keepsDatabase, true
}

// span is a part of a reply's bytes.
type span struct {
	start, end int
	set        bool
}

// CheckReply lets a handler learn, before it makes its changes, whether it has written exactly one reply since start.
func CheckReply(outer plugins.Call, start int) error {
	c, reply := unwrap(outer), outer.Reply()
	err := c.runner.executor.checkReply(c.guard, c.request.Spec.FullName, reply, start)
	if err == nil && reply == c.reply {
		c.vouched = span{start, reply.Len(), true}
	}
	return err
}

// checkReply returns an error unless a guarded call has written one reply, or left that to the handler beneath.
func (c *call) checkReply(start int) error {
	if c.vouched == (span{start, c.reply.Len(), true}) {
		return nil
	}
	return c.runner.executor.checkReply(c.guard, c.request.Spec.FullName, c.reply, start)
}
