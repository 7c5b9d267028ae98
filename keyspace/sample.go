package keyspace

import (
	"math/bits"

	"github.com/troupekv/troupe/keyspace/internal/slab"
)

// Sample points it at a key chosen by random, and reports whether there is one.
// Keys are about equally likely.
func (t *Table) Sample(random uint64, volatileOnly bool, it *Item) bool {
	var one [1]entry
	if len(t.draw(random, volatileOnly, one[:])) == 0 {
		return false
	}
	it.pointAt(t, one[0].hash(), one[0].ref())
	return true
}

// SampleSeveral is Sample for up to len(items) different keys, at most 64, and
// returns the items that it set. It is much quicker than sampling one by one.
func (t *Table) SampleSeveral(random uint64, volatileOnly bool, items []Item) []Item {
	var room [64]entry
	drawn := t.draw(random, volatileOnly, room[:min(len(items), len(room))])
	for _, e := range drawn {
		slab.Prefetch(t.heap.Address(e.ref()))
	}
	for i, e := range drawn {
		items[i].pointAt(t, e.hash(), e.ref())
	}
	return items[:len(drawn)]
}

// draw fills as much of drawn as it can with neighbours, which have nothing in
// common but the start of their hashes.
func (t *Table) draw(random uint64, volatileOnly bool, drawn []entry) []entry {
	if t.Len() == 0 || volatileOnly && t.Volatile() == 0 {
		return nil
	}
	random *= 0x9e3779b97f4a7c15 // spreads a random number of few bits over all 64
	for hash := uint32(random % HashSpace); ; hash %= HashSpace {
		s := t.segmentFor(hash)
		candidates, mask := s.count, uint64(refMask)
		if volatileOnly {
			candidates, mask = s.volatile, volatileBit
		}
		if candidates > 0 {
			skip, _ := bits.Mul64(random, uint64(candidates))
			drawn = drawn[:min(len(drawn), int(candidates))]
			s.open(t.heap).collect(mask, int(skip), drawn)
			return drawn
		}
		_, hash = s.place().span(hash)
	}
}

// collect fills out with entries that have a bit of mask, after skipping some, and wraps around.
func (r run) collect(mask uint64, skip int, out []entry) {
	i := 0
	for ; skip > 0; i++ {
		if r.cells[i]&mask != 0 {
			skip--
		}
	}
	for ; len(out) > 0; i++ {
		if i == len(r.cells) {
			i = 0
		}
		if r.cells[i]&mask != 0 {
			out[0], out = r.at(i), out[1:]
		}
	}
}
