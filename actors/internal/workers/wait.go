package workers

import (
	"context"
	"time"
)

// Sleep reports whether the time passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Wake signals a worker on a channel with room for one, unless a signal is waiting there already.
func Wake(worker chan<- struct{}) {
	select {
	case worker <- struct{}{}:
	default:
	}
}
