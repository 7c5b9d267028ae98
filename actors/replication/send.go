package replication

import (
	"context"
	"runtime"
	"time"
)

const (
	// A feed that no reply waits for, and that has made burstWrites small writes in
	// quick succession, pauses for gatherTime before each: a system call per batch
	// of commands would cost the master more than running them.
	burstWrites = 16
	gatherTime  = 200 * time.Microsecond
	smallWrite  = 16 << 10
)

// sendStream sends the master's writes as they come.
func (f *feed) sendStream(ctx context.Context) error {
	var writes burst
	for {
		data, err := f.cursor.Poll()
		if err != nil {
			return err
		}
		if len(data) == 0 {
			select {
			case <-f.cursor.Ready():
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			// The clients that are ready to run go first, so that one write carries all their commands.
			runtime.Gosched()
			continue
		}
		f.sent.Add(int64(len(data)))
		if _, err := f.Write(data); err != nil {
			return err
		}
		if f.awaited() {
			writes.count = 0
		} else if writes.add() >= burstWrites && len(data) < smallWrite {
			time.Sleep(gatherTime)
		}
	}
}

// awaited reports whether some reply may be waiting for this replica.
func (f *feed) awaited() bool {
	r := f.replication
	return f.node != "" && promised(r.Data.View()) || r.waiters.Load() > 0
}

// burst counts writes in quick succession.
type burst struct {
	count int
	last  time.Time
}

func (b *burst) add() (count int) {
	now := time.Now()
	if b.count++; now.Sub(b.last) > 10*gatherTime {
		b.count = 0
	}
	b.last = now
	return b.count
}
