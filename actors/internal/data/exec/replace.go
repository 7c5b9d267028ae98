package exec

import (
	"errors"

	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
)

// Install replaces all keys and functions with the staged ones, and calls then,
// which may be nil, before any command sees them. Nothing enters the stream.
// After an error the old data stands. It must not be called from a turn, but the
// runner may hold the gate exclusively.
func (r *Runner) Install(staged *snapshot.Staged, then func()) (err error) {
	e := r.executor
	r.Exclusively(func() {
		if libraries := e.Types.Libraries; libraries != nil {
			err = libraries.Replace(staged.Libraries)
		} else if len(staged.Libraries) > 0 {
			err = errors.New("the data holds functions, and this node has no plugin for them")
		}
		if err != nil {
			staged.Discard()
			return
		}
		r.freezeClock()
		r.replaceAll(staged.Tables)
		r.flushedSlots = nil
		if then != nil {
			then()
		}
		e.Slots.ResetWrites(e.Stream.Offset())
		r.conclude()
	})
	return err
}

// replaceAll swaps every table for one of next, or for an empty one. The runner holds the gate exclusively.
func (r *Runner) replaceAll(next snapshot.Tables) {
	e := r.executor
	e.Snapshots.Abort()
	var old []*keyspace.Table
	for slot := range hashslot.Count {
		for database, table := range e.Slots.Store.Tables(slot) {
			if table.Len() > 0 {
				old = append(old, r.exchange(database, slot, e.Slots.Store.Stage()))
			}
		}
	}
	for database, tables := range next {
		for slot, table := range tables {
			if table != nil {
				old, tables[slot] = append(old, r.exchange(database, slot, table)), nil
			}
		}
	}
	r.flushed(old)
}

// exchange swaps the keys of a database in a slot for those of a staged table, which it returns.
func (r *Runner) exchange(database, slot int, staged *keyspace.Table) *keyspace.Table {
	table := r.executor.Slots.Store.Open(database, slot)
	r.tally.Changes += int64(table.Len())
	r.touchAll(database, slot)
	r.observeLeaving(database, slot)
	r.noteFlush(table, slot)
	table.Swap(staged)
	r.touchAll(database, slot)
	r.observeArrival(plugins.ByLoad, database, slot)
	return staged
}

func (r *Runner) flushed(old []*keyspace.Table) {
	for _, flushed := range r.executor.Hooks.Flushed.List() {
		(*flushed)()
	}
	r.executor.Slots.Discard(old)
}

// touchAll tells the watchers and waiters of each key that a database holds in a slot.
func (r *Runner) touchAll(database, slot int) {
	s := r.executor.Slots.At(slot)
	if s.IsPlain() {
		return
	}
	for key := range s.WatchedKeys() {
		if e := r.seek(database, slot, []byte(key.Name)); key.Database == database && e.Exists() {
			s.ViolateWatches(database, e.Key(), r.expired(e))
		}
		r.opened--
	}
	for queue := range s.WaitQueues() {
		if in, _, _ := queue.Key(); in == database {
			r.markReady(queue, false)
		}
	}
}
