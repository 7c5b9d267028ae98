package keyspace

import (
	"bytes"
	"sync/atomic"

	"github.com/troupekv/troupe/keyspace/internal/slab"
)

// Table holds the keys of one database in one slot. Len, Volatile, Bytes and NextExpiry may be
// called from any goroutine; all else needs the slot's turn.
type Table struct {
	// The first cache line has all that a lookup reads.
	heap      *slab.Heap
	directory atomic.Pointer[directory] // nil while root is the only segment
	root      segment
	version   uint64 // changes when a record appears, moves or goes, so that items look again
	boxes     *boxes
	shard     *shard

	length        atomic.Int64
	volatile      atomic.Int64
	bytes         atomic.Int64
	nextExpiry    atomic.Int64
	expireCursor  uint32
	compactCursor uint32
	// countChanged is the word of Store.countChanged that has the table's bit. It is nil in a staged table.
	countChanged *atomic.Uint64
	// nextTimer is when the first part of a Timed value expires.
	nextTimer atomic.Int64
	timed     atomic.Int32
	bit       uint8
}

func (t *Table) init(heap *slab.Heap, shard *shard) {
	t.heap, t.shard = heap, shard
	t.root.nextExpiry = never
	t.nextTimer.Store(never)
	t.nextExpiry.Store(never)
}

// Len returns the number of keys, expired or not.
func (t *Table) Len() int { return int(t.length.Load()) }

// Volatile returns the number of keys that have an expiry.
func (t *Table) Volatile() int { return int(t.volatile.Load()) }

// Bytes returns the memory that the keys, their values and their index occupy.
func (t *Table) Bytes() int64 { return t.bytes.Load() }

// NextExpiry returns a time, in Unix milliseconds, before which no key expires, nor any part
// of a Timed value. It is math.MaxInt64 when nothing has an expiry.
func (t *Table) NextExpiry() int64 { return min(t.nextExpiry.Load(), t.nextTimer.Load()) }

// Seek points it at a key, which need not exist. hash is Store.Hash(key). The
// item keeps key, so the caller must leave it unchanged while using the item.
func (t *Table) Seek(it *Item, key []byte, hash uint32) {
	it.table, it.key, it.hash = t, key, hash
	it.find()
}

func (t *Table) lookup(key []byte, hash uint32) (slab.Ref, record) {
	run := t.segmentFor(hash).open(t.heap)
	for i := run.search(hash); i < len(run.cells); i++ {
		e := run.at(i)
		if e == 0 || e.hash() != hash {
			break
		}
		if r := record(t.heap.At(e.ref())); bytes.Equal(t.keyOf(r), key) {
			return e.ref(), r
		}
	}
	return 0, nil
}

// Swap exchanges the contents of two tables of one store, in constant time.
func (t *Table) Swap(other *Table) {
	var root segment
	root.become(&t.root)
	t.root.become(&other.root)
	other.root.become(&root)
	t.directory.Store(other.directory.Swap(t.directory.Load()))
	t.boxes, other.boxes = other.boxes, t.boxes
	t.length.Store(other.length.Swap(t.length.Load()))
	t.volatile.Store(other.volatile.Swap(t.volatile.Load()))
	t.bytes.Store(other.bytes.Swap(t.bytes.Load()))
	t.nextExpiry.Store(other.nextExpiry.Swap(t.nextExpiry.Load()))
	t.nextTimer.Store(other.nextTimer.Swap(t.nextTimer.Load()))
	t.timed.Store(other.timed.Swap(t.timed.Load()))
	t.restart()
	other.restart()
}

// Clear deletes every key, in time proportional to their number. To keep a
// turn short, Swap with a staged table and clear that one elsewhere.
func (t *Table) Clear() {
	for s := range t.segments {
		run := s.open(t.heap)
		for _, cell := range run.cells {
			if cell != 0 {
				t.heap.Free(entry(cell).ref())
			}
		}
		t.freeCells(run.place)
	}
	t.root.become(&segment{nextExpiry: never})
	t.directory.Store(nil)
	t.boxes = nil
	t.nextTimer.Store(never)
	t.length.Store(0)
	t.volatile.Store(0)
	t.timed.Store(0)
	t.nextExpiry.Store(never)
	t.shard.used.Add(-t.bytes.Swap(0))
	t.restart()
}

func (t *Table) restart() {
	t.noteCount()
	t.version++
	t.shard.noteExpiry(t.NextExpiry())
	t.expireCursor, t.compactCursor = 0, 0
}

// noteCount follows a change of Len, Volatile or Timed. While nobody takes the bit, writers only read it.
func (t *Table) noteCount() {
	if t.countChanged != nil && t.countChanged.Load()>>t.bit&1 == 0 {
		t.countChanged.Or(1 << t.bit)
	}
}

func (t *Table) account(delta int) {
	if delta != 0 {
		t.bytes.Add(int64(delta))
		t.shard.used.Add(int64(delta))
	}
}

// link adds the entry of a new key.
func (t *Table) link(e entry) {
	s := t.makeRoom(e.hash())
	s.open(t.heap).insert(e)
	s.count++
	t.length.Add(1)
	t.countVolatile(s, 0, e)
	t.noteCount()
	t.version++
}

// relink replaces the entry of the record at old.
func (t *Table) relink(old slab.Ref, e entry) {
	s := t.segmentFor(e.hash())
	run := s.open(t.heap)
	i := run.indexOf(e.hash(), old)
	t.countVolatile(s, run.at(i), e)
	t.noteCount()
	run.cells[i] = uint64(e)
	t.version++
}

// unlink removes the entry of the record at ref.
func (t *Table) unlink(hash uint32, ref slab.Ref) {
	s := t.segmentFor(hash)
	run := s.open(t.heap)
	i := run.indexOf(hash, ref)
	t.countVolatile(s, run.at(i), 0)
	run.remove(i)
	s.count--
	t.length.Add(-1)
	t.noteCount()
	t.shrink(s, hash)
	t.version++
}

func (t *Table) countVolatile(s *segment, before, after entry) {
	switch {
	case after.volatile() && !before.volatile():
		s.volatile++
		t.volatile.Add(1)
	case before.volatile() && !after.volatile():
		if s.volatile--; s.volatile == 0 {
			s.nextExpiry = never
		}
		if t.volatile.Add(-1) == 0 {
			t.nextExpiry.Store(never)
		}
	}
}

// noteExpiry keeps the bounds on the next expiry true.
func (t *Table) noteExpiry(hash uint32, at int64) {
	s := t.segmentFor(hash)
	s.nextExpiry = min(s.nextExpiry, at)
	if at < t.nextExpiry.Load() {
		t.nextExpiry.Store(at)
		t.shard.noteExpiry(at)
	}
}
