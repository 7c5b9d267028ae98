package keyspace

import (
	"math"
	"sync/atomic"

	"github.com/troupekv/troupe/keyspace/internal/slab"
)

const (
	entrySize   = 8
	refMask     = 1<<slab.RefBits - 1
	volatileBit = 1 << slab.RefBits
	hashShift   = 64 - hashBits

	never = math.MaxInt64
)

// entry is a key's hash, whether it expires, and where its record is. Entries
// order by hash, and zero is an empty cell.
type entry uint64

func makeEntry(hash uint32, volatile bool, ref slab.Ref) entry {
	e := entry(hash)<<hashShift | entry(ref)
	if volatile {
		e |= volatileBit
	}
	return e
}

func (e entry) hash() uint32   { return uint32(e >> hashShift) }
func (e entry) volatile() bool { return e&volatileBit != 0 }
func (e entry) ref() slab.Ref  { return slab.Ref(e & refMask) }

// place says where a segment's cells are, how many, and how many leading hash
// bits its keys share. It is one word, so that prefetching reads it whole.
type place uint64

func makePlace(ref slab.Ref, capacity int, depth uint) place {
	return place(depth)<<56 | place(capacity)<<40 | place(ref)
}

func (p place) ref() slab.Ref { return slab.Ref(p & refMask) }
func (p place) capacity() int { return int(uint16(p >> 40)) }
func (p place) depth() uint   { return uint(p>>56) & 31 }

// home returns the cell where a hash belongs. It grows with the hash.
func (p place) home(hash uint32) int {
	fraction := hash << (32 - hashBits) << p.depth()
	return int(uint64(fraction) * uint64(p.capacity()) >> 32)
}

// span returns the range of hashes of the segment that holds hash.
func (p place) span(hash uint32) (first, end uint32) {
	width := uint32(HashSpace) >> p.depth()
	first = hash &^ (width - 1)
	return first, first + width
}

// segment holds the entries of one range of hashes.
type segment struct {
	where      atomic.Uint64
	nextExpiry int64 // a lower bound
	count      int32
	volatile   int32
}

func (s *segment) place() place { return place(s.where.Load()) }

func (s *segment) open(heap *slab.Heap) run {
	p := s.place()
	if p.capacity() == 0 {
		return run{place: p}
	}
	return run{place: p, cells: heap.Words(p.ref(), p.capacity())}
}

// become makes s a copy of other.
func (s *segment) become(other *segment) {
	s.where.Store(other.where.Load())
	s.nextExpiry, s.count, s.volatile = other.nextExpiry, other.count, other.volatile
}

// run is a view of a segment's cells. Entries are sorted by hash, and no empty
// cell lies between an entry and its home, which may be to its left or right.
// The order keeps probes short in a nearly full segment, and lets a hash serve
// as a scan's cursor.
type run struct {
	place
	cells []uint64
}

func (r run) at(i int) entry { return entry(r.cells[i]) }

// search returns the index that divides smaller hashes from the rest. Entries
// with this very hash start there.
func (r run) search(hash uint32) int {
	least := uint64(makeEntry(hash, false, 1))
	i := r.home(hash)
	for i < len(r.cells) && r.cells[i] != 0 && r.cells[i] < least {
		i++
	}
	for i > 0 && r.cells[i-1] >= least {
		i--
	}
	return i
}

// indexOf returns the cell of a record that is in the run.
func (r run) indexOf(hash uint32, ref slab.Ref) int {
	i := r.search(hash)
	for r.at(i).ref() != ref {
		i++
	}
	return i
}

// insert adds an entry, pushing its neighbours toward the nearest empty cell.
func (r run) insert(e entry) {
	if home := r.home(e.hash()); r.cells[home] == 0 {
		r.cells[home] = uint64(e)
		return
	}
	i := r.search(e.hash())
	for left, right := i-1, i; ; left, right = left-1, right+1 {
		if right < len(r.cells) && r.cells[right] == 0 {
			copy(r.cells[i+1:], r.cells[i:right])
			r.cells[i] = uint64(e)
			return
		}
		if left >= 0 && r.cells[left] == 0 {
			copy(r.cells[left:], r.cells[left+1:i])
			r.cells[i-1] = uint64(e)
			return
		}
	}
}

// remove empties a cell, and pulls displaced neighbours toward their homes.
func (r run) remove(i int) {
	hole := i
	for hole+1 < len(r.cells) && r.cells[hole+1] != 0 && r.home(r.at(hole+1).hash()) <= hole {
		r.cells[hole] = r.cells[hole+1]
		hole++
	}
	if hole == i {
		for hole > 0 && r.cells[hole-1] != 0 && r.home(r.at(hole-1).hash()) >= hole {
			r.cells[hole] = r.cells[hole-1]
			hole--
		}
	}
	r.cells[hole] = 0
}

// fill lays out the count entries that sources hold, which are in order, and
// returns how many are volatile.
func (r run) fill(count int, sources ...[]uint64) (volatile int32) {
	clear(r.cells)
	next := 0
	for _, source := range sources {
		for _, cell := range source {
			if cell == 0 {
				continue
			}
			i := min(max(next, r.home(entry(cell).hash())), len(r.cells)-count)
			r.cells[i] = cell
			next, count = i+1, count-1
			volatile += int32(cell >> slab.RefBits & 1)
		}
	}
	return volatile
}
