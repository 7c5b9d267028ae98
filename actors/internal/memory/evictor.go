package memory

import (
	"math/rand/v2"
	"time"

	"github.com/troupekv/troupe/actors/internal/engine"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/plugins"
)

// shortlistSize is how many good candidates are remembered between evictions,
// which brings a few samples close to the exact order.
const shortlistSize = 16

type candidate struct {
	key  []byte
	hash uint32
	slot int
	rank int64
}

// evictor chooses and deletes keys, on one goroutine at a time.
type evictor struct {
	engine    *engine.Engine
	runner    *engine.Runner
	policy    policy
	census    census
	refreshed time.Time
	// shortlist has the lowest rank last. Keys' buffers beyond its length are reused.
	shortlist []candidate

	// The turns are bound once and talk through fields, so evicting allocates nothing.
	sampleTurn, removeTurn func(engine.Turn)
	item                   keyspace.Item
	slot, samples          int
	removed                bool
}

func newEvictor(e *engine.Engine) *evictor {
	v := &evictor{
		engine: e, runner: e.NewRunner(engine.Client{}),
		census: census{store: e.Store}, shortlist: make([]candidate, 0, shortlistSize),
	}
	v.sampleTurn, v.removeTurn = v.sampleSlot, v.removeBest
	return v
}

func (v *evictor) begin(p policy) time.Time {
	now := v.runner.Begin()
	if p != v.policy || now.Sub(v.refreshed) > time.Second {
		v.policy, v.census.volatileOnly, v.refreshed = p, p.volatileOnly, now
		v.shortlist = v.shortlist[:0]
		v.census.outdate()
	}
	return now
}

func (v *evictor) end() { _ = v.runner.End() } // It has no replies to hold back.

// evictOne reports whether it found a key that it could evict.
func (v *evictor) evictOne(samples int) bool {
	if v.policy.order == anyKey {
		samples = 1
	}
	// Keys that are being migrated cannot go, and they may be all that there is.
	const attempts = 64
	for range attempts {
		if !v.sample(samples) {
			return false
		}
		for len(v.shortlist) > 0 {
			last := len(v.shortlist) - 1
			v.runner.Visit(v.shortlist[last].slot, v.removeTurn)
			if v.shortlist = v.shortlist[:last]; v.removed {
				return true
			}
		}
	}
	return false
}

func (v *evictor) sample(samples int) (found bool) {
	for ; samples > 0; samples -= v.samples {
		if v.slot, found = v.census.pick(); !found {
			return false
		}
		// A slot with many keys is a fair sample by itself, and saves turns.
		const keysPerSample = 4
		v.samples = min(1+v.census.keysIn(v.slot)/keysPerSample, samples)
		v.runner.Visit(v.slot, v.sampleTurn)
	}
	return true
}

func (v *evictor) sampleSlot(t engine.Turn) {
	for range v.samples {
		if t.MayRemove() && t.Table().Sample(rand.Uint64(), v.policy.volatileOnly, &v.item) {
			v.consider(v.policy.rank(&v.item, &v.engine.Usage, t.Now()))
		}
	}
}

// consider puts the sampled item on the shortlist, if need be in place of the worst.
func (v *evictor) consider(rank int64) {
	list, i := v.shortlist, 0
	if len(list) < shortlistSize {
		i, list = len(list), list[:len(list)+1]
	} else if rank >= list[0].rank {
		return
	}
	list[i] = candidate{key: append(list[i].key[:0], v.item.Key()...), hash: v.item.Hash(), slot: v.slot, rank: rank}
	for ; i > 0 && list[i-1].rank < rank; i-- {
		list[i-1], list[i] = list[i], list[i-1]
	}
	for ; i+1 < len(list) && list[i+1].rank > rank; i++ {
		list[i+1], list[i] = list[i], list[i+1]
	}
	v.shortlist = list
}

// removeBest spares a candidate that was used or lost its expiry since it was sampled.
func (v *evictor) removeBest(t engine.Turn) {
	best, item := &v.shortlist[len(v.shortlist)-1], &v.item
	t.Table().Seek(item, best.key, best.hash)
	v.removed = item.Exists() && (item.ExpiresAt() != 0 || !v.policy.volatileOnly) &&
		v.policy.rank(item, &v.engine.Usage, t.Now()) <= best.rank &&
		t.MayRemove() && t.Remove(item, plugins.EventEvicted, "evicted")
}
