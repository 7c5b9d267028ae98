package engine

import (
	"sync/atomic"
	"time"
)

// tally is a runner's counts that have not reached its stripe yet.
type tally struct {
	stripe                         *stripe
	hits, misses, expired, changes int64
	// rereading marks commands from a file, which were counted when they first ran.
	rereading bool

	called int
	calls  [BatchSize]timedCall
}

type timedCall struct {
	id   int
	took time.Duration
}

func (t *tally) command(id int, took time.Duration) {
	if t.called == len(t.calls) {
		t.flushCalls()
	}
	t.calls[t.called] = timedCall{id, took}
	t.called++
}

func (t *tally) flushCalls() {
	if t.called > 0 && !t.rereading {
		t.stripe.addCalls(t.calls[:t.called])
	}
	t.called = 0
}

func (t *tally) flush() {
	t.flushCalls()
	if t.rereading {
		t.hits, t.misses = 0, 0
	}
	transfer(&t.hits, &t.stripe.hits)
	transfer(&t.misses, &t.stripe.misses)
	transfer(&t.expired, &t.stripe.expired)
	transfer(&t.changes, &t.stripe.changes)
}

func transfer(from *int64, to *atomic.Int64) {
	if *from != 0 {
		to.Add(*from)
		*from = 0
	}
}
