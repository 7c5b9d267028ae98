// Package snapshot saves a node's data as it was at one offset of the stream,
// without a fork, and reads such a file back. It knows nothing of where the bytes go.
//
// The cut notes the offset while no turn runs. A sweep then saves each slot's
// keys in hash order. A key that the sweep has yet to reach is saved just before
// its first write, and marked; a new key is only marked. The sweep skips marked
// keys and clears their marks. A large value is not saved but frozen, and the
// sweep then encodes it in steps.
package snapshot

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/datatype"
	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/actors/internal/data/usage"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/keyspace"
)

// lanes is how many snapshots can run at once: each takes one mark bit of every key.
const lanes = 4

// Source is the data that snapshots are taken of.
type Source struct {
	Slots   *slots.Set
	Gate    *commitlog.Gate
	Stream  *commitlog.Stream
	Types   *datatype.Table
	Usage   *usage.Policy
	Workers *workers.Group

	// Now is the time by which keys expire, in Unix milliseconds.
	Now func() int64
	// Damaged reports whether a value may be half changed.
	Damaged func() bool
	// Delayed is told of each cut, since clients wait for it.
	Delayed func(began time.Time)
}

// Taker takes a node's snapshots. Writers tell it of their changes to the slots that one has yet to finish.
type Taker struct {
	Source
	running [lanes]atomic.Pointer[Snapshot]
}

// NewTaker returns a taker with no snapshot running.
func NewTaker(source Source) *Taker { return &Taker{Source: source} }

// behind returns the lanes of the snapshots that have yet to reach a key.
func (t *Taker) behind(database, slot int, item *keyspace.Item) (behind uint8) {
	for lane := range lanes {
		if t.Slots.At(slot).Snapshots&(1<<lane) != 0 && placeOf(database, item.Hash()) >= t.running[lane].Load().cursors[slot] {
			behind |= 1 << lane
		}
	}
	return behind
}

// Created keeps a new key out of the snapshots that are older than it.
func (t *Taker) Created(database, slot int, item *keyspace.Item) {
	item.SetMarks(t.behind(database, slot, item))
}

// Preserve saves a key that is about to change, for the snapshots that still need its present value.
func (t *Taker) Preserve(database, slot int, item *keyspace.Item, scratch *Scratch) {
	if !item.Exists() {
		return
	}
	needed := t.behind(database, slot, item) &^ item.Marks()
	item.SetMarks(item.Marks() | needed)
	for lane := range lanes {
		if s := t.running[lane].Load(); needed&(1<<lane) != 0 && s.records.open() {
			scratch.begin(s.version, database)
			s.save(scratch, slot, item)
			scratch.moveTo(s.records)
		}
	}
}

// PreserveTable is Preserve for all keys of a table. It takes time in proportion to them, if a snapshot has yet to finish the slot.
func (t *Taker) PreserveTable(database, slot int, scratch *Scratch) {
	t.eachUnswept(database, slot, func(item *keyspace.Item) { t.Preserve(database, slot, item, scratch) })
}

// CreatedTable is Created for all keys of a table.
func (t *Taker) CreatedTable(database, slot int) {
	t.eachUnswept(database, slot, func(item *keyspace.Item) { t.Created(database, slot, item) })
}

func (t *Taker) eachUnswept(database, slot int, visit func(*keyspace.Item)) {
	if t.Slots.At(slot).Snapshots != 0 {
		t.Slots.Table(database, slot).Scan(0, math.MaxInt, visit)
	}
}

// ValueChangedSlots tells that a frozen value may no longer be in the slot where it was frozen.
func (t *Taker) ValueChangedSlots() {
	t.eachRunning(func(s *Snapshot) { s.strayed.Store(true) })
}

// Abort fails the running snapshots, because all data is about to be replaced.
func (t *Taker) Abort() {
	t.eachRunning(func(s *Snapshot) { s.records.fail(ErrDataReplaced) })
}

func (t *Taker) eachRunning(visit func(*Snapshot)) {
	for lane := range t.running {
		if s := t.running[lane].Load(); s != nil {
			visit(s)
		}
	}
}
