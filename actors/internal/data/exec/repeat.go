package exec

// A replica that runs a command again also runs what its handler invokes. This file keeps that from happening twice.

// mark is a place in a turn's effects.
type mark struct{ edition, size, count, lateRemovals int }

func (fx *effects) mark() mark {
	return mark{fx.edition, len(fx.commands), fx.count, len(fx.lateRemovals)}
}

// dropMarks follows a change to the effects after which no mark holds.
func (fx *effects) dropMarks() { fx.edition, fx.lateRemovals = fx.edition+1, nil }

// withdrawInvoked precedes the record of a call's own command, and takes back the effects of those that
// it has invoked. None of them has changed a key. Keys that have expired meanwhile stay deleted.
func (r *Runner) withdrawInvoked(c *call) {
	fx, from := &r.effects, c.firstInvocation
	if !c.invoked || c.intercepted || from.edition != fx.edition {
		return
	}
	fx.commands, fx.count = fx.commands[:from.size], from.count
	for _, key := range fx.lateRemovals[from.lateRemovals:] {
		r.recordDeletion(key.Database, []byte(key.Name))
	}
}

// repeatsMessage reports whether an invoked command would publish what the bus has already brought from the master.
func (c *call) repeatsMessage() bool {
	return c.flags&publishes == publishes && c.runner.source != fromClient && !c.Standalone()
}
