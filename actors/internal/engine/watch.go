package engine

import (
	"slices"
	"sync/atomic"

	"github.com/troupekv/troupe/plugins"
)

// Watch is the keys that one client watches. The zero value watches none.
type Watch struct {
	keys map[string]int // to slots
	// expiresAt is the earliest expiry of a watched key. Changing an expiry
	// violates the watch anyway, so EXEC need not look at other slots.
	expiresAt int64
	changed   atomic.Bool
}

type watcher struct {
	watch *Watch
	// stale tells that the key had expired already, so its deletion changes nothing.
	stale bool
}

// Len is the number of watched keys.
func (w *Watch) Len() int { return len(w.keys) }

// Changed reports whether a watched key has changed.
func (w *Watch) Changed() bool { return w.changed.Load() }

// Add watches a declared key of the call.
func (w *Watch) Add(c plugins.Call, key []byte) {
	if _, watched := w.keys[string(key)]; watched {
		return
	}
	slot := c.(*call).request.slot
	value := c.Peek(key)
	if at := value.ExpiresAt(); at != 0 && (w.expiresAt == 0 || at < w.expiresAt) {
		w.expiresAt = at
	}
	x := RunnerOf(c).engine.slots[slot].extras()
	if w.keys == nil {
		w.keys = map[string]int{}
	}
	if x.watchers == nil {
		x.watchers = map[string][]watcher{}
	}
	w.keys[string(key)] = slot
	x.watchers[string(key)] = append(x.watchers[string(key)], watcher{w, !value.Exists()})
}

// Unwatch empties a watch. It takes turns, so it must not be called from one.
func (r *Runner) Unwatch(w *Watch) {
	for key, slot := range w.keys {
		r.Visit(slot, func(t Turn) {
			x := t.slot().extra
			x.watchers[key] = slices.DeleteFunc(x.watchers[key], func(other watcher) bool { return other.watch == w })
			if len(x.watchers[key]) == 0 {
				delete(x.watchers, key)
			}
			t.slot().tidy()
		})
	}
	w.keys, w.expiresAt = nil, 0
	w.changed.Store(false)
}

func (w *Watch) reachesBeyond(slot int) bool {
	for _, other := range w.keys {
		if other != slot {
			return true
		}
	}
	return false
}

func (w *Watch) violated(now int64) bool {
	return w.changed.Load() || w.expiresAt != 0 && w.expiresAt < now
}

func (x *extras) violateWatches(key []byte, byExpiry bool) {
	for _, w := range x.watchers[string(key)] {
		if !byExpiry || !w.stale {
			w.watch.changed.Store(true)
		}
	}
}
