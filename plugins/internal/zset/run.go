package zset

import (
	"bytes"
	"slices"

	"github.com/troupekv/troupe/keyspace"
)

// prefetchBytes is as much of a run's members as a processor can be loading at a time.
const prefetchBytes = 1 << 10

// run is a sorted sequence of elements in two arrays without pointers, so that
// a search stays within a few cache lines and the collector has nothing to trace.
type run struct {
	slots   []slot
	members []byte
}

// slot is an element's score, and the offset at which its member ends.
type slot struct {
	score float64
	end   int
}

func (r *run) len() int { return len(r.slots) }

func (r *run) start(i int) int {
	if i == 0 {
		return 0
	}
	return r.slots[i-1].end
}

func (r *run) member(i int) []byte { return r.members[r.start(i):r.slots[i].end] }

func (r *run) at(i int) Element { return Element{r.member(i), r.slots[i].score} }

// prefetch loads the whole run at once. A search and a shift would wait for one cache line after another.
func (r *run) prefetch() {
	keyspace.PrefetchAll(r.slots)
	keyspace.PrefetchAll(r.members[:min(len(r.members), prefetchBytes)])
}

// search counts the elements before e, and e itself if inclusive is set.
func (r *run) search(e Element, inclusive bool) int {
	low, high := 0, len(r.slots)
	for low < high {
		mid := int(uint(low+high) >> 1)
		before := r.slots[mid].score < e.Score
		if r.slots[mid].score == e.Score {
			order := bytes.Compare(r.member(mid), e.Member)
			before = order < 0 || inclusive && order == 0
		}
		if before {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low
}

// place is an inclusive search that first tries the end, where times and counters belong.
func (r *run) place(e Element) int {
	if last := len(r.slots) - 1; last >= 0 && r.slots[last].score < e.Score {
		return last + 1
	}
	return r.search(e, true)
}

func (r *run) insert(i int, e Element) {
	start := r.start(i)
	r.members = slices.Insert(r.members, start, e.Member...)
	r.slots = slices.Insert(r.slots, i, slot{e.Score, start})
	shiftEnds(r.slots[i:], len(e.Member))
}

func (r *run) remove(from, to int) {
	start, end := r.start(from), r.start(to)
	r.members = append(r.members[:start], r.members[end:]...)
	r.slots = append(r.slots[:from], r.slots[to:]...)
	shiftEnds(r.slots[from:], start-end)
	if cap(r.members) > 2*(len(r.members)+maxLeafBytes) {
		r.members = bytes.Clone(r.members) // A long member has left.
	}
}

// extend appends the elements of other from an index on.
func (r *run) extend(other *run, from int) {
	count, shift := len(r.slots), len(r.members)-other.start(from)
	r.members = append(r.members, other.members[other.start(from):]...)
	r.slots = append(r.slots, other.slots[from:]...)
	shiftEnds(r.slots[count:], shift)
}

// splitOff moves the elements from an index on into a new run, which has room
// to grow as large as this one was.
func (r *run) splitOff(from int) run {
	tail := run{make([]slot, 0, len(r.slots)), make([]byte, 0, min(len(r.members), maxLeafBytes))}
	tail.extend(r, from)
	r.remove(from, len(r.slots))
	return tail
}

func shiftEnds(slots []slot, by int) {
	for i := range slots {
		slots[i].end += by
	}
}
