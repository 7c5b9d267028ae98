package slots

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
	// busy lists the slots that were counted during a turn.
	busy []int
}

type slotCount struct{ keys, volatile uint32 }

// Shown is the number of a slot's keys that DBSIZE, SCAN and their like see.
func (s *Set) Shown(slot int) int {
	if keys := s.Table(slot).Len(); keys > 0 && !s.views.View().IsForeign(slot) {
		return keys
	}
	return 0
}

// Count returns the number of keys, and of those with an expiry. It takes no turn.
func (s *Set) Count() (keys, volatile int64) {
	for index := range hashslot.Count {
		table := s.Table(index)
		keys += int64(table.Len())
		volatile += int64(table.Volatile())
	}
	return keys, volatile
}

// CountShown is Count without the keys of foreign slots. midTurn tells that
// a slot was counted during its turn, whose changes may not be in the stream yet.
func (s *Set) CountShown() (keys, volatile int64, midTurn bool) {
	s.withCensus(func(c *census) { keys, volatile, midTurn = c.keys, c.volatile, len(c.busy) > 0 })
	return keys, volatile, midTurn
}

// RandomSlot picks a slot with a chance in proportion to its keys.
func (s *Set) RandomSlot() (slot int, ok bool) {
	s.withCensus(func(c *census) {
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
func (s *Set) withCensus(read func(*census)) {
	c := &s.census
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slots == nil {
		c.slots = new([hashslot.Count]slotCount)
	}
	if view := s.views.View(); view != c.view {
		c.view = view
		for slot := range hashslot.Count {
			s.recount(slot)
		}
	}
	s.Store.TakeCountChanges(s.recount)
	c.busy = slices.DeleteFunc(c.busy, func(slot int) bool { return s.slots[slot].Mailbox.Idle() })
	read(c)
}

func (s *Set) recount(slot int) {
	c, table := &s.census, s.Table(slot)
	was, now := c.slots[slot], slotCount{uint32(table.Len()), uint32(table.Volatile())}
	if now.keys > 0 && c.view.IsForeign(slot) {
		now = slotCount{}
	}
	// An equal count may be news too: the turn may have undone an earlier change.
	if !s.slots[slot].Mailbox.Idle() && !slices.Contains(c.busy, slot) {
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
