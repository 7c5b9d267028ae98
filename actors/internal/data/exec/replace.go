package exec

import (
	"errors"

	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/hashslot"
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
		r.replaceAll(&staged.Tables)
		if then != nil {
			then()
		}
		e.Slots.ResetWrites(e.Stream.Offset())
		r.conclude()
	})
	return err
}

// replaceAll swaps every table for one of next, or for an empty one. The runner holds the gate exclusively.
func (r *Runner) replaceAll(next *[hashslot.Count]*keyspace.Table) {
	e := r.executor
	e.Snapshots.Abort()
	var old []*keyspace.Table
	for index := range hashslot.Count {
		table := e.Slots.Table(index)
		var other *keyspace.Table
		if next != nil {
			other, next[index] = next[index], nil
		}
		if other == nil && table.Len() == 0 {
			continue
		}
		if other == nil {
			other = e.Slots.Store.Stage()
		}
		r.tally.Changes += int64(table.Len())
		r.touchAll(index)
		table.Swap(other)
		r.touchAll(index)
		old = append(old, other)
	}
	for _, flushed := range e.Hooks.Flushed.List() {
		(*flushed)()
	}
	e.Slots.Discard(old)
}

// touchAll tells the slot's watchers and waiters of each key that it holds.
func (r *Runner) touchAll(slot int) {
	s := r.executor.Slots.At(slot)
	if s.IsPlain() {
		return
	}
	for key := range s.WatchedKeys() {
		if e := r.seek(slot, []byte(key)); e.Exists() {
			s.ViolateWatches([]byte(key), r.expired(e))
		}
		r.opened--
	}
	for queue := range s.WaitQueues() {
		r.markReady(queue, false)
	}
}
