// Package slots holds what lives in the 16384 hash slots: each one's tables of
// keys, its blocked clients, its watchers and its locked keys.
//
// A [Slot] belongs to whoever has the turn of its actor, or holds the gate
// exclusively. It lies outside the actor, so that no restart can lose it, and
// so that a sender can run a turn itself. The package knows nothing of commands.
package slots

import (
	"fmt"
	"sync/atomic"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

// Set is all the slots of a node.
type Set struct {
	// Store holds the slots' tables.
	Store *keyspace.Store
	// Databases is how many there are. It may be set until the first turn.
	Databases int

	slots   *[hashslot.Count]Slot
	views   *cluster.Current
	gate    *commitlog.Gate
	workers *workers.Group
	spawn   func(index int)
	// lastExclusiveWrite is the position of the last write that may have changed
	// any slot, or the functions. It belongs to the exclusive gate.
	lastExclusiveWrite int64

	// condemned marks the slots whose keys are left over from a move.
	condemned [hashslot.Count]atomic.Bool
	unplaced  unplaced
	// pauses holds a channel for each group of paused slots. It belongs to the exclusive gate.
	pauses    []chan struct{}
	fences    fences
	census    census
	blocking  blockingKeys
	discarded discarded
	feedBytes atomic.Int64
}

// New returns empty slots. SetSpawner must come before the first turn.
func New(views *cluster.Current, gate *commitlog.Gate, background *workers.Group) *Set {
	return &Set{
		Store: keyspace.NewStore(), Databases: 1, slots: new([hashslot.Count]Slot), views: views, gate: gate, workers: background,
		fences: fences{bySlot: map[int]chan struct{}{}}, census: census{databases: map[int]*tally{}},
	}
}

// At returns a slot.
func (s *Set) At(index int) *Slot { return &s.slots[index] }

// Table returns a database's keys in a slot, as keyspace.Store.Table does. Its counts may be read outside a turn.
func (s *Set) Table(database, index int) *keyspace.Table { return s.Store.Table(database, index) }

// Len is the number of a slot's keys in all databases. It takes no turn.
func (s *Set) Len(index int) int { return s.Store.Totals(index).Keys }

// CheckDatabase returns an error for an operator if data from elsewhere is in a database that this node lacks.
func (s *Set) CheckDatabase(database int) error {
	if database < s.Databases {
		return nil
	}
	key := "cluster-databases"
	if s.views.View().Standalone() {
		key = "databases"
	}
	return fmt.Errorf("it is in database %d, and this node has %s %d", database, key, s.Databases)
}

// LastWrite is the position that a read of the slot has to wait for.
func (s *Set) LastWrite(index int) int64 { return max(s.slots[index].lastWrite, s.lastExclusiveWrite) }

// WroteAny notes the position of a write that may have changed any slot. It needs the exclusive gate.
func (s *Set) WroteAny(position int64) { s.lastExclusiveWrite = position }

// ResetWrites is for new data, whose stream may have other positions. It needs the exclusive gate.
func (s *Set) ResetWrites(position int64) {
	s.lastExclusiveWrite = position
	for index := range s.slots {
		// Writing to a slot that was never used would make its memory resident.
		if slot := &s.slots[index]; slot.lastWrite != 0 {
			slot.lastWrite = 0
		}
	}
}
