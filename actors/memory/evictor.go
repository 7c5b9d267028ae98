package memory

import (
	"math/rand/v2"
	"time"

	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/plugins"
)

// shortlistSize is how many good candidates are remembered between evictions,
// which brings a few samples close to the exact order.
const shortlistSize = 16

type candidate struct {
	key            []byte
	hash           uint32
	database, slot int
	rank           int64
}

// evictor chooses and deletes keys, on one goroutine at a time.
type evictor struct {
	data      *data.Plane
	overLimit func() bool
	runner    *exec.Runner
	policy    policy
	census    census
	refreshed time.Time
	// shortlist has the lowest rank last. Keys' buffers beyond its length are reused.
	shortlist []candidate

	// The turns are bound once and talk through fields, so evicting allocates nothing.
	sampleTurn, removeTurn func(exec.Turn)
	items                  []keyspace.Item
	slot, sampled          int
	removed                bool
}

func newEvictor(e *data.Plane, overLimit func() bool) *evictor {
	v := &evictor{
		data: e, overLimit: overLimit, runner: e.Exec.NewRunner(exec.Client{}),
		census: census{store: e.Slots.Store}, shortlist: make([]candidate, 0, shortlistSize),
	}
	v.sampleTurn, v.removeTurn = v.sampleSlot, v.removeBest
	return v
}

func (v *evictor) begin(p policy, samples int) time.Time {
	if p.order == anyKey {
		samples = 1
	}
	now := v.runner.Begin()
	if p != v.policy || samples != len(v.items) || now.Sub(v.refreshed) > time.Second {
		v.policy, v.census.volatileOnly, v.refreshed = p, p.volatileOnly, now
		v.items, v.census.handful = make([]keyspace.Item, samples), samples
		v.shortlist = v.shortlist[:0]
		v.census.outdate()
	}
	return now
}

func (v *evictor) end() { _ = v.runner.End() } // It has no replies to hold back.

// evictOne reports whether it found a key that it could evict, or none had to go any more; removed tells which.
func (v *evictor) evictOne() bool {
	// Keys that are being migrated cannot go, and they may be all that there is.
	const attempts = 64
	for range attempts {
		if !v.sample() {
			return false
		}
		for len(v.shortlist) > 0 {
			last := len(v.shortlist) - 1
			v.runner.Visit(v.shortlist[last].slot, v.removeTurn)
			if v.shortlist = v.shortlist[:last]; v.removed || !v.overLimit() {
				return true
			}
		}
	}
	return false
}

func (v *evictor) sample() (found bool) {
	for v.sampled = 0; v.sampled < len(v.items); {
		if v.slot, found = v.census.pick(); !found {
			return false
		}
		v.runner.Visit(v.slot, v.sampleTurn)
	}
	return true
}

func (v *evictor) sampleSlot(t exec.Turn) {
	var items []keyspace.Item
	if t = v.census.pickDatabase(t); t.MayRemove() {
		items = t.Table().SampleSeveral(rand.Uint64(), v.policy.volatileOnly, v.items)
	}
	for i := range items {
		v.consider(t.Database(), &items[i], v.policy.rank(&items[i], v.data.Usage, t.Now()))
	}
	v.sampled += max(len(items), 1)
}

// consider puts an item on the shortlist, if need be in place of the worst.
func (v *evictor) consider(database int, item *keyspace.Item, rank int64) {
	list, i := v.shortlist, 0
	if len(list) < shortlistSize {
		i, list = len(list), list[:len(list)+1]
	} else if rank >= list[0].rank {
		return
	}
	list[i] = candidate{key: append(list[i].key[:0], item.Key()...), hash: item.Hash(), database: database, slot: v.slot, rank: rank}
	for ; i > 0 && list[i-1].rank < rank; i-- {
		list[i-1], list[i] = list[i], list[i-1]
	}
	for ; i+1 < len(list) && list[i+1].rank > rank; i++ {
		list[i+1], list[i] = list[i], list[i+1]
	}
	v.shortlist = list
}

// removeBest spares a candidate that was used or lost its expiry since it was sampled.
func (v *evictor) removeBest(t exec.Turn) {
	best, item := &v.shortlist[len(v.shortlist)-1], &v.items[0]
	t = t.In(best.database)
	t.Table().Seek(item, best.key, best.hash)
	// The limit may have been lifted, or room made, while this turn was waiting.
	v.removed = v.overLimit() && item.Exists() && (item.ExpiresAt() != 0 || !v.policy.volatileOnly) &&
		v.policy.rank(item, v.data.Usage, t.Now()) <= best.rank &&
		t.MayRemove() && t.Remove(item, plugins.EventEvicted, "evicted")
}
