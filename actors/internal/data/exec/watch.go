package exec

import (
	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/plugins"
)

// Watch adds a declared key of a call to w.
func Watch(c plugins.Call, key []byte, w *slots.Watch) {
	if inner := unwrap(c); !w.Has(inner.database, key) {
		inner.runner.executor.Slots.Watch(inner.database, inner.Peek(key), w)
	}
}

// Unwatch empties a watch. It takes turns, so it must not be called from one.
func (r *Runner) Unwatch(w *slots.Watch) {
	for key, slot := range w.All() {
		r.Visit(slot, func(t Turn) { t.slot().Unwatch(key, w) })
	}
	w.Reset()
}
