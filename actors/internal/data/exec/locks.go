package exec

import (
	"github.com/troupekv/troupe/actors/internal/data/datatype"
	"github.com/troupekv/troupe/plugins"
)

// Lock holds keys of one slot while they are migrated. Commands on them wait,
// and they are neither expired nor evicted.
type Lock struct {
	// Values are the keys as they were locked. They may be read outside any turn, until Unlock.
	Values []plugins.Value

	runner         *Runner
	database, slot int
	unlocked       chan struct{}
}

// LockKeys locks those of a call's declared keys that exist. Unless there is
// none, Unlock must follow, from the call or from the work that it defers.
func LockKeys(c plugins.Call, keys [][]byte) *Lock {
	l := &Lock{runner: RunnerOf(c), database: c.Database(), slot: unwrap(c).request.slot, unlocked: make(chan struct{})}
	s := l.runner.executor.Slots.At(l.slot)
	for _, key := range keys {
		// An interceptor may show other values than the stored ones, which are what has to move.
		if v := unwrap(c).Peek(key); v.Exists() && !s.Holds(l.database, key) {
			s.Lock(l.database, key, l.unlocked)
			l.Values = append(l.Values, datatype.Detach(v))
		}
	}
	return l
}

// Delete removes locked keys, which stay locked, and returns the stream's
// offset after that. It does nothing and reports false if the slot is paused,
// or if allowed, which runs in the turn, says no.
func (l *Lock) Delete(keys [][]byte, allowed func() bool) (offset int64, done bool) {
	r := l.runner
	r.Visit(l.slot, func(t Turn) {
		if done = !t.slot().IsPaused() && allowed(); !done {
			return
		}
		r.carrying = isHalfMoved(r.executor.View(), l.slot)
		for _, key := range keys {
			if e := r.seek(l.database, l.slot, key); e.Exists() {
				r.remove(e, plugins.EventGeneric, "del")
			}
			r.opened--
		}
	})
	r.executor.Stream.Notify()
	return r.client.Offset, done
}

// Unlock lets the commands that wait for the keys run.
func (l *Lock) Unlock() {
	l.runner.Visit(l.slot, func(t Turn) {
		for _, v := range l.Values {
			t.slot().Unlock(l.database, v.Key())
		}
	})
	close(l.unlocked)
}
