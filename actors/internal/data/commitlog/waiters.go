package commitlog

import (
	"context"
	"slices"
	"sync"
)

// Waiter is told, once and on any goroutine, the outcome of a position. It must not block.
type Waiter interface{ Settled(err error) }

type waiter struct {
	Waiter
	position int64
	// follows is set by Follow.
	follows bool
	err     error
}

type waiters struct {
	mu      sync.Mutex
	waiting []waiter
	// spare is room for those that a wake settles.
	spare []waiter
}

// Watch has w told when position is committed, or can no longer be. If that is
// known already, it returns the outcome instead.
func (t *Tenure) Watch(position int64, w Waiter) (committed bool, err error) {
	return t.add(waiter{Waiter: w, position: position})
}

// Follow is Watch for what can outlast a stall: it fails only with the tenure's
// end. Followers are told first, so that a write's events leave before its reply.
func (t *Tenure) Follow(position int64, w Waiter) (committed bool, err error) {
	return t.add(waiter{Waiter: w, position: position, follows: true})
}

func (t *Tenure) add(w waiter) (committed bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch committed, err = t.outcomeFor(&w); {
	case committed || err != nil:
	case w.follows:
		t.waiting = slices.Insert(t.waiting, 0, w)
	default:
		t.waiting = append(t.waiting, w)
	}
	return committed, err
}

func (t *Tenure) outcomeFor(w *waiter) (committed bool, err error) {
	patient := w.follows && !t.ended.Load()
	if committed, err = t.Outcome(w.position); patient {
		return committed, nil
	}
	return committed, err
}

// Unwatch withdraws a waiter. It may still be told, if that has begun.
func (t *Tenure) Unwatch(w Waiter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting = slices.DeleteFunc(t.waiting, func(each waiter) bool { return each.Waiter == w })
}

// Await returns nil once position is committed. It must not be called from a turn.
func (t *Tenure) Await(ctx context.Context, position int64) error {
	outcome := make(channelWaiter, 1)
	if committed, err := t.Watch(position, outcome); committed || err != nil {
		return err
	}
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		t.Unwatch(outcome)
		return context.Cause(ctx)
	}
}

type channelWaiter chan error

func (c channelWaiter) Settled(err error) { c <- err }

func (t *Tenure) wake() {
	settled := t.takeSettled()
	if len(settled) == 0 {
		return
	}
	for _, w := range settled {
		w.Settled(w.err)
	}
	clear(settled)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spare = settled[:0]
}

func (t *Tenure) takeSettled() []waiter {
	t.mu.Lock()
	defer t.mu.Unlock()
	settled := t.spare
	t.waiting = slices.DeleteFunc(t.waiting, func(w waiter) bool {
		var committed bool
		if committed, w.err = t.outcomeFor(&w); !committed && w.err == nil {
			return false
		}
		settled, t.spare = append(settled, w), nil
		return true
	})
	return settled
}
