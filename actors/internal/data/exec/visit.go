package exec

import (
	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/plugins"
)

// Turn is a slot in the hands of the node's own work, such as expiry or migration.
type Turn struct {
	runner *Runner
	index  int
}

// Visit runs fn in a turn of the slot, between Begin and End. Inside a command
// that has the turn of another slot, it ends that command with an error.
// A slot's actor that has stopped runs nothing, so callers must end before it does.
func (r *Runner) Visit(slot int, fn func(Turn)) {
	turn := Turn{r, slot}
	if r.exclusive || r.slot == slot {
		fn(turn)
		return
	}
	if r.slot != noSlot {
		panic(abort{errNeedsAll})
	}
	var panicked any
	r.visit = func() {
		// The turn may run on another client's goroutine.
		defer func() { panicked = recover() }()
		opened := r.opened
		r.tick()
		r.freezeClock()
		fn(turn)
		r.opened = opened
		r.conclude()
	}
	r.takeTurn(slot)
	r.visit = nil
	if panicked != nil {
		panic(panicked)
	}
}

// Table is the slot's table, for reading. Changes go through Remove, or through commands.
func (t Turn) Table() *keyspace.Table { return t.runner.executor.Slots.Table(t.index) }

// Stored looks up a key of the slot for reading, even if it has expired.
func (t Turn) Stored(key []byte) plugins.Value { return t.runner.seek(t.index, key) }

// Now is the turn's time in Unix milliseconds.
func (t Turn) Now() int64 { return t.runner.now }

// MayRemove reports whether this node may now delete the slot's keys of its own accord.
func (t Turn) MayRemove() bool { return t.runner.mayRemove(t.index) }

// Remove deletes a key and replicates that, unless the key is being migrated.
// The event may be "". The caller has checked that the node may write.
func (t Turn) Remove(item *keyspace.Item, class plugins.EventClass, event string) bool {
	if t.slot().Holds(item.Key()) {
		return false
	}
	t.runner.remove(t.entry(item), class, event)
	return true
}

func (t Turn) slot() *slots.Slot { return t.runner.executor.Slots.At(t.index) }

// entry wraps an item until the next call.
func (t Turn) entry(item *keyspace.Item) *entry {
	r := t.runner
	if r.opened == len(r.entries) {
		r.entries = append(r.entries, &entry{runner: r})
	}
	e := r.entries[r.opened]
	e.index, e.item, e.call, e.dirty = t.index, *item, nil, false
	return e
}
