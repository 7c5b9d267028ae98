// Package wait is how the tools pass time: they sleep, poll for a condition, or repeat something in the background.
package wait

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const pollInterval = 20 * time.Millisecond

// Sleep returns the cause if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Until polls check until it returns nil. If ctx ends first, the error says
// what was still wrong.
func Until(ctx context.Context, check func() error) error {
	var last error
	for {
		err := check()
		if err == nil {
			return nil
		}
		if last == nil || !errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			last = err
		}
		if cause := Sleep(ctx, pollInterval); cause != nil {
			return fmt.Errorf("%w, while waiting because %w", cause, last)
		}
	}
}

// Within is Until with a timeout, which also ends the context that check gets.
func Within(ctx context.Context, timeout time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return Until(ctx, func() error { return check(ctx) })
}

// Every calls do after each interval. When stop has returned, no call is under way or will follow.
func Every(interval time.Duration, do func()) (stop func()) {
	var ticking sync.WaitGroup
	stopped := make(chan struct{})
	ticking.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				do()
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		ticking.Wait()
	}
}
