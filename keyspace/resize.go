package keyspace

import (
	"math/bits"
	"sync/atomic"

	"github.com/troupekv/troupe/keyspace/internal/slab"
)

const (
	// splitCount is how many keys a segment takes before it splits. It bounds
	// the work of any resize to a few microseconds.
	splitCount = 700
	mergeCount = splitCount / 2
	minCells   = 4
)

// directory finds a segment by the leading bits of a hash. A segment that is
// shallower than the directory fills several neighbouring positions.
type directory struct {
	shift    uint
	segments []atomic.Pointer[segment]
}

// segmentFor is safe outside the slot's turn, where its answer may be stale.
func (t *Table) segmentFor(hash uint32) *segment {
	if dir := t.directory.Load(); dir != nil {
		return dir.segments[hash>>dir.shift].Load()
	}
	return &t.root
}

// segments yields each segment once.
func (t *Table) segments(yield func(*segment) bool) {
	for hash := uint32(0); hash < HashSpace; {
		s := t.segmentFor(hash)
		_, hash = s.place().span(hash)
		if !yield(s) {
			return
		}
	}
}

// cellsFor returns a capacity that count entries fill to between 2/3 and 5/6.
// There are only four to each doubling, since every size in use costs a page.
func cellsFor(count int) int {
	if count == 0 {
		return 0
	}
	cells := max(count*6/5+1, minCells)
	step := 1 << (bits.Len(uint(cells)) - 3)
	return slab.Round((cells+step-1)/step*step*entrySize) / entrySize
}

// Reserve spares a small table the first steps of its growth to count keys.
func (t *Table) Reserve(count int) {
	cells := cellsFor(min(count, splitCount))
	if t.directory.Load() == nil && cells > t.root.place().capacity() {
		t.resize(&t.root, cells)
		t.version++
	}
}

// makeRoom returns the segment for a new key, with a cell to spare.
func (t *Table) makeRoom(hash uint32) *segment {
	s := t.segmentFor(hash)
	for s.count >= splitCount && s.place().depth() < hashBits {
		t.split(s, hash)
		s = t.segmentFor(hash)
	}
	switch count := int(s.count) + 1; {
	case count*8 > s.place().capacity()*7:
		t.resize(s, cellsFor(count))
	case count%4 == 0:
		// All slots grow in step, and the last to leave a size class would
		// otherwise pin its pages.
		t.relocate(s)
	}
	return s
}

// shrink gives back the room that deletions left around hash.
func (t *Table) shrink(s *segment, hash uint32) {
	if count := int(s.count); count*8 < s.place().capacity()*3 && cellsFor(count) < s.place().capacity() {
		t.resize(s, cellsFor(count))
		for t.merge(hash) {
		}
	}
}

func (t *Table) resize(s *segment, capacity int) {
	old := s.open(t.heap)
	t.build(s, old.depth(), capacity, int(s.count), old.cells)
	t.freeCells(old.place)
}

func (t *Table) relocate(s *segment) {
	if p := s.place(); p.capacity() > 0 {
		if ref := t.heap.Relocate(p.ref()); ref != p.ref() {
			s.where.Store(uint64(makePlace(ref, p.capacity(), p.depth())))
		}
	}
}

// build gives s new cells that hold the count entries of sources.
func (t *Table) build(s *segment, depth uint, capacity, count int, sources ...[]uint64) {
	var ref slab.Ref
	if capacity > 0 {
		ref = t.heap.Alloc(t.shard.index, capacity*entrySize)
		t.account(capacity * entrySize)
	}
	s.where.Store(uint64(makePlace(ref, capacity, depth)))
	s.count = int32(count)
	s.volatile = s.open(t.heap).fill(count, sources...)
}

func (t *Table) freeCells(p place) {
	if p.capacity() > 0 {
		t.heap.Free(p.ref())
		t.account(-p.capacity() * entrySize)
	}
}

// split replaces the segment that holds hash with one for each half of its range.
func (t *Table) split(s *segment, hash uint32) {
	old := s.open(t.heap)
	first, end := old.span(hash)
	middle := (first + end) / 2
	t.deepen(old.depth() + 1)
	cut := old.search(middle)
	for i, cells := range [][]uint64{old.cells[:cut], old.cells[cut:]} {
		count := 0
		for _, cell := range cells {
			if cell != 0 {
				count++
			}
		}
		half := &segment{nextExpiry: s.nextExpiry}
		t.build(half, old.depth()+1, cellsFor(count), count, cells)
		t.install(half, first+uint32(i)*(middle-first))
	}
	t.freeCells(old.place)
}

// merge joins the segment that holds hash with its other half, if both are small.
func (t *Table) merge(hash uint32) bool {
	depth := t.segmentFor(hash).place().depth()
	if depth == 0 {
		return false
	}
	bit := uint32(HashSpace) >> depth
	low, high := t.segmentFor(hash&^bit), t.segmentFor(hash|bit)
	left, right := low.open(t.heap), high.open(t.heap)
	count := int(low.count + high.count)
	if left.depth() != right.depth() || count > mergeCount {
		return false
	}
	joined := &segment{nextExpiry: min(low.nextExpiry, high.nextExpiry)}
	t.build(joined, depth-1, cellsFor(count), count, left.cells, right.cells)
	if depth == 1 {
		t.root.become(joined)
		t.directory.Store(nil)
	} else {
		t.install(joined, hash)
	}
	t.freeCells(left.place)
	t.freeCells(right.place)
	return true
}

// deepen makes the directory tell apart segments of the given depth.
func (t *Table) deepen(depth uint) {
	shift := hashBits - depth
	if dir := t.directory.Load(); dir != nil && dir.shift <= shift {
		return
	}
	dir := &directory{shift: shift, segments: make([]atomic.Pointer[segment], 1<<depth)}
	for i := range dir.segments {
		dir.segments[i].Store(t.segmentFor(uint32(i) << shift))
	}
	t.directory.Store(dir)
}

// install points the directory at s, whose range holds hash.
func (t *Table) install(s *segment, hash uint32) {
	dir := t.directory.Load()
	first, end := s.place().span(hash)
	for i := first >> dir.shift; i < end>>dir.shift; i++ {
		dir.segments[i].Store(s)
	}
}
