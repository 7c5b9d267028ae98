package counters

import (
	"sync/atomic"
	"time"
)

// pendingCalls is how many calls a tally gathers before it takes its stripe's lock.
const pendingCalls = 16

// Tally is one client's counts that have not reached the node's yet.
type Tally struct {
	stripe                         *stripe
	Hits, Misses, Expired, Changes int64
	// Rereading marks commands from a file, which were counted when they first ran.
	Rereading bool

	called int
	calls  [pendingCalls]timedCall
}

type timedCall struct {
	id   int
	took time.Duration
}

// NewTally returns a tally for commands whose ids are below the given number.
func (n *Node) NewTally(commands int) Tally { return Tally{stripe: n.stripe(commands)} }

// Ran counts a call of the command with the given command.Spec.ID.
func (t *Tally) Ran(id int, took time.Duration) {
	if t.called == len(t.calls) {
		t.flushCalls()
	}
	t.calls[t.called] = timedCall{id, took}
	t.called++
}

// Rejected counts a command that was refused before it ran.
func (t *Tally) Rejected(id int) { t.stripe.commands[id].rejected.Add(1) }

// Failed counts a command that ran and answered an error.
func (t *Tally) Failed(id int) { t.stripe.commands[id].failed.Add(1) }

func (t *Tally) flushCalls() {
	if t.called > 0 && !t.Rereading {
		t.stripe.addCalls(t.calls[:t.called])
	}
	t.called = 0
}

// Flush adds the counts to the node's.
func (t *Tally) Flush() {
	t.flushCalls()
	if t.Rereading {
		t.Hits, t.Misses = 0, 0
	}
	transfer(&t.Hits, &t.stripe.hits)
	transfer(&t.Misses, &t.stripe.misses)
	transfer(&t.Expired, &t.stripe.expired)
	transfer(&t.Changes, &t.stripe.changes)
}

func transfer(from *int64, to *atomic.Int64) {
	if *from != 0 {
		to.Add(*from)
		*from = 0
	}
}
