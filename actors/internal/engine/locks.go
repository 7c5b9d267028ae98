package engine

import (
	"bytes"

	"github.com/troupekv/troupe/plugins"
)

// Lock holds keys of one slot while they are migrated. Commands on them wait,
// and they are neither expired nor evicted.
type Lock struct {
	// Values are the keys as they were locked. They may be read outside any turn, until Unlock.
	Values []plugins.Value

	runner   *Runner
	slot     int
	unlocked chan struct{}
}

// LockKeys locks those of a call's declared keys that exist. Unless there is
// none, Unlock must follow, from the call or from the work that it defers.
func LockKeys(c plugins.Call, keys [][]byte) *Lock {
	r := RunnerOf(c)
	l := &Lock{runner: r, slot: c.(*call).request.slot, unlocked: make(chan struct{})}
	for _, key := range keys {
		s, v := &r.engine.slots[l.slot], c.Peek(key)
		if !v.Exists() || s.held(key) {
			continue
		}
		x := s.extras()
		if x.locks == nil {
			x.locks = map[string]<-chan struct{}{}
		}
		x.locks[string(key)] = l.unlocked
		l.Values = append(l.Values, &draft{
			key: bytes.Clone(key), typ: v.Type(), exists: true,
			packed: bytes.Clone(v.Bytes()), object: v.Object(), expiresAt: v.ExpiresAt(),
		})
	}
	return l
}

// Delete removes locked keys, which stay locked, and returns the stream's
// offset after that. It does nothing and reports false if the slot is paused,
// or if allowed, which runs in the turn, says no.
func (l *Lock) Delete(keys [][]byte, allowed func() bool) (offset int64, done bool) {
	r := l.runner
	r.Visit(l.slot, func(t Turn) {
		if done = t.slot().extra.paused == nil && allowed(); !done {
			return
		}
		for _, key := range keys {
			if e := r.seek(l.slot, key); e.Exists() {
				r.remove(e, plugins.EventGeneric, "del")
			}
			r.opened--
		}
	})
	r.engine.Stream.Notify()
	return r.client.Offset, done
}

// Unlock lets the commands that wait for the keys run.
func (l *Lock) Unlock() {
	l.runner.Visit(l.slot, func(t Turn) {
		for _, v := range l.Values {
			delete(t.slot().extra.locks, string(v.Key()))
		}
		t.slot().tidy()
	})
	close(l.unlocked)
}

// anyLock returns the channel of one of the slot's locks, or nil.
func (s *slot) anyLock() <-chan struct{} {
	if s.extra != nil {
		for _, unlocked := range s.extra.locks {
			return unlocked
		}
	}
	return nil
}
