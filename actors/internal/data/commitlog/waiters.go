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
}

type waiters struct {
	mu      sync.Mutex
	waiting []waiter
}

// Watch has w told when position is committed, or can no longer be. If that is
// known already, it returns the outcome instead.
func (t *Tenure) Watch(position int64, w Waiter) (committed bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if committed, err = t.Outcome(position); !committed && err == nil {
		t.waiting = append(t.waiting, waiter{w, position})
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
	type outcome struct {
		Waiter
		err error
	}
	settled := make([]outcome, 0, 64)
	t.mu.Lock()
	t.waiting = slices.DeleteFunc(t.waiting, func(w waiter) bool {
		committed, err := t.Outcome(w.position)
		if committed || err != nil {
			settled = append(settled, outcome{w.Waiter, err})
		}
		return committed || err != nil
	})
	t.mu.Unlock()
	for _, s := range settled {
		s.Settled(s.err)
	}
}
