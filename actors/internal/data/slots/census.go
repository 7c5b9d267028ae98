package slots

import (
	"maps"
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
	mu        sync.Mutex
	view      *cluster.View
	databases map[int]*tally
	// busy holds the slots that were counted during a turn.
	busy cluster.SlotSet
}

// tally counts one database.
type tally struct {
	keys, volatile, timed int64
	slots                 [hashslot.Count]slotCount
	blocks                [hashslot.Count / blockSlots]int64
}

type slotCount struct{ keys, volatile, timed uint32 }

// DatabaseCount is a database's number of keys, of those with an expiry, and of those with a part that has one.
type DatabaseCount struct {
	Database              int
	Keys, Volatile, Timed int64
}

// Shown is the number of a database's keys in a slot that DBSIZE, SCAN and their like see.
func (s *Set) Shown(database, slot int) int {
	if keys := s.Table(database, slot).Len(); keys > 0 && !s.views.View().IsForeign(slot) {
		return keys
	}
	return 0
}

// Count returns the number of keys in all databases. It takes no turn.
func (s *Set) Count() (keys int64) {
	for index := range hashslot.Count {
		keys += int64(s.Len(index))
	}
	return keys
}

// CountShown lists the databases that have keys outside foreign slots, in order. midTurn tells
// that a slot was counted during its turn, whose changes may not be in the stream yet.
func (s *Set) CountShown() (counts []DatabaseCount, midTurn bool) {
	s.withCensus(func(c *census) {
		for _, database := range slices.Sorted(maps.Keys(c.databases)) {
			if t := c.databases[database]; t.keys > 0 {
				counts = append(counts, DatabaseCount{database, t.keys, t.volatile, t.timed})
			}
		}
		midTurn = c.busy != cluster.SlotSet{}
	})
	return counts, midTurn
}

// RandomSlot picks a slot with a chance in proportion to its keys in a database.
func (s *Set) RandomSlot(database int) (slot int, ok bool) {
	s.withCensus(func(c *census) {
		t := c.databases[database]
		if ok = t != nil && t.keys > 0; !ok {
			return
		}
		n := rand.Int64N(t.keys)
		for ; n >= t.blocks[slot/blockSlots]; slot += blockSlots {
			n -= t.blocks[slot/blockSlots]
		}
		for ; n >= int64(t.slots[slot].keys); slot++ {
			n -= int64(t.slots[slot].keys)
		}
	})
	return slot, ok
}

// withCensus brings the census up to date for read.
func (s *Set) withCensus(read func(*census)) {
	c := &s.census
	c.mu.Lock()
	defer c.mu.Unlock()
	if view := s.views.View(); view != c.view {
		c.view = view
		for slot := range hashslot.Count {
			s.recount(slot)
		}
	}
	s.Store.TakeCountChanges(s.recount)
	for slot := range c.busy.All() {
		if s.slots[slot].Mailbox.Idle() {
			c.busy.Remove(slot)
		}
	}
	read(c)
}

func (s *Set) recount(slot int) {
	c := &s.census
	for database, table := range s.Store.Tables(slot) {
		now := slotCount{uint32(table.Len()), uint32(table.Volatile()), uint32(table.Timed())}
		if now.keys > 0 && c.view.IsForeign(slot) {
			now = slotCount{}
		}
		if c.databases[database] == nil && now.keys > 0 {
			c.databases[database] = new(tally)
		}
		if t := c.databases[database]; t != nil {
			t.set(slot, now)
		}
	}
	// An equal count may be news too: the turn may have undone an earlier change.
	if !s.slots[slot].Mailbox.Idle() {
		c.busy.Add(slot)
	}
}

func (t *tally) set(slot int, now slotCount) {
	if was := t.slots[slot]; now != was {
		added := int64(now.keys) - int64(was.keys)
		t.keys, t.volatile = t.keys+added, t.volatile+int64(now.volatile)-int64(was.volatile)
		t.timed += int64(now.timed) - int64(was.timed)
		t.blocks[slot/blockSlots] += added
		t.slots[slot] = now
	}
}
