// Package keyspace stores a node's keys: one Table for each hash slot and database, in
// memory that all of them share.
//
// A key, its expiry and a small value are packed in one record outside the Go
// heap. Large values and Objects live on the Go heap. No operation stalls as a
// table grows, because a table is resized one small segment at a time.
//
// A Store is safe for concurrent use. A Table and its Items belong to whoever
// holds the slot's turn, except where a method says otherwise. The package has
// no clock: an expired key stays until its owner deletes it.
package keyspace

import (
	"hash/maphash"
	"math/bits"
	"runtime"
	"sync/atomic"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/keyspace/internal/slab"
)

const (
	hashBits = 27
	// HashSpace is above every hash and every scan cursor.
	HashSpace = 1 << hashBits

	maxShards = 16
	cacheLine = 64
)

// seed keeps clients from choosing keys that collide. It never changes.
var seed = maphash.MakeSeed()

// Object is a value kept as a Go data structure, such as a large collection.
type Object interface {
	// Size returns the bytes that the value occupies, in constant time.
	Size() int
}

// Store holds the tables of all slots.
type Store struct {
	heap *slab.Heap
	// tables are those of database 0.
	tables  *[hashslot.Count]Table
	shards  []shard
	shelves shelves
	staged  atomic.Uint32
	// countChanged has a bit for each slot.
	countChanged [hashslot.Count / 64]atomic.Uint64
}

// shard is a share of the allocator and of the byte count, so that writers on
// different cores rarely meet.
type shard struct {
	used atomic.Int64
	// nextExpiry is the earliest bound that a table has set since TakeNextExpiry.
	nextExpiry atomic.Int64
	index      int
	_          [cacheLine - 24]byte
}

func (s *shard) noteExpiry(at int64) {
	for next := s.nextExpiry.Load(); at < next && !s.nextExpiry.CompareAndSwap(next, at); {
		next = s.nextExpiry.Load()
	}
}

// NewStore returns an empty store, which the caller must Close.
func NewStore() *Store {
	shards := make([]shard, min(runtime.GOMAXPROCS(0), maxShards))
	for i := range shards {
		shards[i].index = i
		shards[i].nextExpiry.Store(never)
	}
	s := &Store{heap: slab.New(len(shards)), tables: new([hashslot.Count]Table), shards: shards}
	for slot := range s.tables {
		s.assign(&s.tables[slot], slot)
	}
	s.shelves.blank.init(s.heap, &shards[0])
	return s
}

func (s *Store) assign(t *Table, slot int) {
	t.init(s.heap, &s.shards[slot%len(s.shards)])
	t.countChanged, t.bit = &s.countChanged[slot/64], uint8(slot%64)
}

// Close frees the store's memory. Every use of the store, its tables and the
// slices that they returned must be over, prefetching included.
func (s *Store) Close() { s.heap.Close() }

// Hash returns the hash of a key. It is the same in all stores of a process.
func (s *Store) Hash(key []byte) uint32 {
	return uint32(maphash.Bytes(seed, key) >> (64 - hashBits))
}

// Stage returns an empty table that belongs to no slot, to Swap with one that
// does. Its keys count as Used, and only Clear or Close frees them.
func (s *Store) Stage() *Table {
	t := new(Table)
	t.init(s.heap, &s.shards[s.staged.Add(1)%uint32(len(s.shards))])
	return t
}

// Used returns the sum of all tables' Bytes.
func (s *Store) Used() int64 {
	var used int64
	for i := range s.shards {
		used += s.shards[i].used.Load()
	}
	return used
}

// TakeNextExpiry returns the earliest time to which any table's NextExpiry has
// fallen since the last call. It saves a sweeper from looking at every table.
func (s *Store) TakeNextExpiry() int64 {
	next := int64(never)
	for i := range s.shards {
		next = min(next, s.shards[i].nextExpiry.Swap(never))
	}
	return next
}

// TakeCountChanges visits the slots whose Len or Volatile may have changed since
// the last call. It saves a counter of keys from looking at every table.
func (s *Store) TakeCountChanges(visit func(slot int)) {
	for i := range s.countChanged {
		if word := &s.countChanged[i]; word.Load() != 0 {
			for changed := word.Swap(0); changed != 0; changed &= changed - 1 {
				visit(i*64 + bits.TrailingZeros64(changed))
			}
		}
	}
}

// Mapped returns the bytes held outside the Go heap, gaps included.
func (s *Store) Mapped() int64 { return s.heap.Resident() }

// Sparse reports whether calling Compact on every table would free much memory.
// It takes some microseconds.
func (s *Store) Sparse() bool { return s.heap.Sparse() }
