package engine

import (
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

// blockSlots is how many slots share a subtotal, which shortens the way to the nth key.
const blockSlots = 128

// census counts the keys that DBSIZE and its like see. It looks again only at
// the slots that have changed since it was last asked.
type census struct {
	mu             sync.Mutex
	view           *cluster.View
	keys, volatile int64
	slots          *[hashslot.Count]slotCount
	blocks         [hashslot.Count / blockSlots]int64
	// busy lists the slots that were counted during a turn, whose changes may not be in the stream yet.
	busy []int
}

type slotCount struct{ keys, volatile uint32 }

// shown is the number of a slot's keys that DBSIZE, SCAN and their like see.
func (e *Engine) shown(slot int) int {
	if keys := e.Store.Table(slot).Len(); keys > 0 && !IsForeign(e.View(), slot) {
		return keys
	}
	return 0
}

// CountShown is Count without the keys of foreign slots.
func (e *Engine) CountShown() (keys, volatile int64) {
	e.withCensus(func(c *census) { keys, volatile = c.keys, c.volatile })
	return keys, volatile
}

// randomSlot picks a slot with a chance in proportion to its keys.
func (e *Engine) randomSlot() (slot int, ok bool) {
	e.withCensus(func(c *census) {
		if ok = c.keys > 0; !ok {
			return
		}
		n := rand.Int64N(c.keys)
		for ; n >= c.blocks[slot/blockSlots]; slot += blockSlots {
			n -= c.blocks[slot/blockSlots]
		}
		for ; n >= int64(c.slots[slot].keys); slot++ {
			n -= int64(c.slots[slot].keys)
		}
	})
	return slot, ok
}

// withCensus brings the census up to date for read.
func (e *Engine) withCensus(read func(*census)) {
	c := &e.census
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slots == nil {
		c.slots = new([hashslot.Count]slotCount)
	}
	if view := e.View(); view != c.view {
		c.view = view
		for slot := range hashslot.Count {
			e.recount(slot)
		}
	}
	e.Store.TakeCountChanges(e.recount)
	c.busy = slices.DeleteFunc(c.busy, func(slot int) bool { return e.slots[slot].mailbox.Idle() })
	read(c)
}

func (e *Engine) recount(slot int) {
	c, table := &e.census, e.Store.Table(slot)
	was, now := c.slots[slot], slotCount{uint32(table.Len()), uint32(table.Volatile())}
	if now.keys > 0 && IsForeign(c.view, slot) {
		now = slotCount{}
	}
	// An equal count may be news too: the turn may have undone an earlier change.
	if !e.slots[slot].mailbox.Idle() && !slices.Contains(c.busy, slot) {
		c.busy = append(c.busy, slot)
	}
	if now == was {
		return
	}
	added := int64(now.keys) - int64(was.keys)
	c.keys, c.volatile = c.keys+added, c.volatile+int64(now.volatile)-int64(was.volatile)
	c.blocks[slot/blockSlots] += added
	c.slots[slot] = now
}
