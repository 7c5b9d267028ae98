package slots

import (
	"iter"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
)

// Watch is the keys that one client watches. The zero value watches none.
type Watch struct {
	keys map[Key]int // to slots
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

// Has reports whether a key is watched.
func (w *Watch) Has(database int, key []byte) bool {
	_, watched := w.keys[Key{database, string(key)}]
	return watched
}

// All yields the watched keys and their slots.
func (w *Watch) All() iter.Seq2[Key, int] { return maps.All(w.keys) }

// Changed reports whether a watched key has changed.
func (w *Watch) Changed() bool { return w.changed.Load() }

// Violated reports whether a watched key has changed, or has expired by now.
func (w *Watch) Violated(now int64) bool {
	return w.changed.Load() || w.expiresAt != 0 && w.expiresAt < now
}

// Reset empties a watch that every slot has let go of.
func (w *Watch) Reset() {
	w.keys, w.expiresAt = nil, 0
	w.changed.Store(false)
}

// Watch adds a key to w, in the turn of its slot.
func (s *Set) Watch(database int, value plugins.Value, w *Watch) {
	if at := value.ExpiresAt(); at != 0 && (w.expiresAt == 0 || at < w.expiresAt) {
		w.expiresAt = at
	}
	index := hashslot.Of(value.Key())
	x, key := s.slots[index].extras(), Key{database, string(value.Key())}
	if w.keys == nil {
		w.keys = map[Key]int{}
	}
	if x.watchers == nil {
		x.watchers = map[Key][]watcher{}
	}
	w.keys[key] = index
	x.watchers[key] = append(x.watchers[key], watcher{w, !value.Exists()})
}

// Unwatch has the slot forget that w watches a key.
func (s *Slot) Unwatch(key Key, w *Watch) {
	x := s.extra
	x.watchers[key] = slices.DeleteFunc(x.watchers[key], func(other watcher) bool { return other.watch == w })
	if len(x.watchers[key]) == 0 {
		delete(x.watchers, key)
	}
	s.tidy()
}

// WatchedKeys yields the watched keys of a slot that is not plain.
func (s *Slot) WatchedKeys() iter.Seq[Key] { return maps.Keys(s.extra.watchers) }

// ViolateWatches tells the watchers in a slot that is not plain that a key has changed.
func (s *Slot) ViolateWatches(database int, key []byte, byExpiry bool) {
	for _, w := range s.extra.watchers[Key{database, string(key)}] {
		if !byExpiry || !w.stale {
			w.watch.changed.Store(true)
		}
	}
}
