package exec

import (
	"iter"

	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/plugins"
)

// Turn is a slot in the hands of the node's own work, such as expiry or migration. It looks at one database, at first 0.
type Turn struct {
	runner          *Runner
	index, database int
}

// Visit runs fn in a turn of the slot, between Begin and End. Inside a command
// that cannot reach the slot, it ends that command with an error.
// A slot's actor that has stopped runs nothing, so callers must end before it does.
func (r *Runner) Visit(slot int, fn func(Turn)) {
	if r.exclusive || r.reaches(slot) {
		fn(Turn{runner: r, index: slot})
		return
	}
	if r.slot != noSlot {
		panic(abort{errNeedsAll})
	}
	r.visit.work = fn
	r.takeTurn(slot, ownSlot)
	panicked := r.visit.panicked
	if r.visit = (visit{}); panicked != nil {
		panic(panicked)
	}
}

// visit is work in a slot's turn that is no command.
type visit struct {
	work     func(Turn)
	panicked any
}

func (r *Runner) performVisit() {
	// The turn may run on another client's goroutine.
	defer func() { r.visit.panicked = recover() }()
	opened := r.opened
	r.clock.Read()
	r.freezeClock()
	r.visit.work(Turn{runner: r, index: r.slot})
	r.opened = opened
	r.conclude()
}

// In returns the same turn for another database.
func (t Turn) In(database int) Turn { return Turn{t.runner, t.index, database} }

// Databases yields the turn for each database that has keys in the slot.
func (t Turn) Databases() iter.Seq[Turn] {
	return func(yield func(Turn) bool) {
		for database, table := range t.runner.executor.Slots.Store.Tables(t.index) {
			if table.Len() > 0 && !yield(t.In(database)) {
				return
			}
		}
	}
}

// Slot is the slot's number.
func (t Turn) Slot() int { return t.index }

// Database is the one that the turn looks at.
func (t Turn) Database() int { return t.database }

// Len is the number of the slot's keys in all databases.
func (t Turn) Len() int { return t.runner.executor.Slots.Len(t.index) }

// Table is the slot's table, for reading. Changes go through Remove, or through commands.
func (t Turn) Table() *keyspace.Table { return t.runner.executor.Slots.Table(t.database, t.index) }

// Stored looks up a key of the slot for reading, even if it has expired.
func (t Turn) Stored(key []byte) plugins.Value { return t.runner.seek(t.database, t.index, key) }

// Now is the turn's time in Unix milliseconds.
func (t Turn) Now() int64 { return t.runner.now }

// MayRemove reports whether this node may now delete the slot's keys of its own accord.
func (t Turn) MayRemove() bool { return t.runner.mayRemove(t.index) }

// Remove deletes a key and replicates that, unless the key is being migrated or must not be evicted.
// The event may be "". The caller has checked that the node may write.
func (t Turn) Remove(item *keyspace.Item, class plugins.EventClass, event string) bool {
	if t.slot().Holds(t.database, item.Key()) || class == plugins.EventEvicted && t.runner.executor.Types.At(item.Type()).NeverEvicted {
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
	e.database, e.index, e.item, e.call, e.dirty = t.database, t.index, *item, nil, false
	return e
}
