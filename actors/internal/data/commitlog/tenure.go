package commitlog

import (
	"errors"
	"sync/atomic"
)

// ErrUncommitted tells that a position may or may not survive, and that this node will not learn which.
var ErrUncommitted = errors.New("this master can no longer commit a write that the reply depends on")

// InSync names the copies that a commit waits for.
type InSync struct {
	// Replicas are node ids.
	Replicas []string
	// Alone tells that the master is, or is about to be, the only copy that counts.
	Alone bool
}

// Tenure is one unbroken time of a node as its shard's master, like a term in Raft. Positions mean something
// only within it, since the node's data may be replaced before the next.
//
// Take the tenure before a command is routed, and ask it about the command's position.
type Tenure struct {
	watermark      *Watermark
	committed      atomic.Int64
	ended, stalled atomic.Bool
	waiters

	// Guarded by the watermark's lock.
	established bool
	inSync      InSync
	floor       int64
}

type tenures struct{ current atomic.Pointer[Tenure] }

func (w *Watermark) newTenure() *Tenure {
	t := &Tenure{watermark: w}
	t.committed.Store(Nothing)
	return t
}

// Tenure returns the present tenure or, on a replica, the next.
func (w *Watermark) Tenure() *Tenure { return w.current.Load() }

// EndTenure gives up on all that is not committed.
func (w *Watermark) EndTenure() {
	w.update(func() { w.current.Swap(w.newTenure()).ended.Store(true) })
}

// Require sets the copies to wait for. Until its first call nothing is committed.
// A reply that left without a newly named replica has a position up to the one returned.
func (t *Tenure) Require(inSync InSync) (end int64) {
	w := t.watermark
	w.update(func() {
		if t.inSync = inSync; !t.established {
			t.established, t.floor = true, w.stream.Offset()
		}
	})
	return w.stream.Offset()
}

// Stall has uncommitted positions fail instead of wait, while the master cannot go on.
func (t *Tenure) Stall(stalled bool) {
	t.stalled.Store(stalled)
	t.wake()
}

// Committed returns the position up to which replies may leave. It is beyond the
// stream's end if there is nothing to wait for.
func (t *Tenure) Committed() int64 { return t.committed.Load() }

// Outcome reports whether a position is committed. An error means that it is no use to wait.
func (t *Tenure) Outcome(position int64) (committed bool, err error) {
	hopeless := t.ended.Load() || t.stalled.Load() || t.watermark.fileFailed.Load()
	if committed = position <= t.committed.Load(); !committed && hopeless {
		return false, ErrUncommitted
	}
	return committed, nil
}
