package keyspace

import "github.com/troupekv/troupe/keyspace/internal/slab"

// PrefetchAt asks the processor to load the cache line of a variable.
func PrefetchAt[T any](p *T) { slab.Prefetch(slab.AddressOf(p)) }

// PrefetchAll is PrefetchAt for each cache line of a slice.
func PrefetchAll[T any](all []T) {
	if len(all) == 0 {
		return
	}
	for at, last := slab.AddressOf(&all[0]), slab.AddressOf(&all[len(all)-1]); at <= last|(cacheLine-1); at += cacheLine {
		slab.Prefetch(at)
	}
}

// PrefetchTable is the first of three hints that hide a lookup's cache misses.
// Give each for a whole batch of keys before the next. None needs the slot's turn.
func (s *Store) PrefetchTable(database, slot int, writing bool) {
	table := slab.AddressOf(s.Table(database, slot))
	slab.Prefetch(table)
	if writing {
		slab.Prefetch(table + cacheLine) // the counters, which a new key changes
	}
}

// PrefetchBucket is the second hint: it loads the entries near a hash.
func (s *Store) PrefetchBucket(database, slot int, hash uint32) {
	at := s.Table(database, slot).segmentFor(hash).place()
	if at.capacity() == 0 {
		return
	}
	// An entry lies a few cells to either side of its home.
	const reach = 3 * entrySize
	home := s.heap.Address(at.ref() + slab.Ref(at.home(hash)))
	slab.Prefetch(home - reach)
	slab.Prefetch(home + reach)
}

// PrefetchRecord is the third hint: it loads the record that has this hash.
//
// The slot's owner may be rewriting or even freeing the cells meanwhile. They
// stay mapped, are read a word at a time, and yield nothing but an address to
// prefetch, so the worst outcome is a useless hint.
func (s *Store) PrefetchRecord(database, slot int, hash uint32) {
	run := s.Table(database, slot).segmentFor(hash).open(s.heap)
	i := run.search(hash)
	if i == len(run.cells) {
		return
	}
	if e := run.at(i); e != 0 && e.hash() == hash {
		record := s.heap.Address(e.ref())
		slab.Prefetch(record)
		slab.Prefetch(record + cacheLine - entrySize)
	}
}
