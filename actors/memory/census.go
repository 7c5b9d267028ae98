package memory

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

// census picks slots in proportion to their keys, so that a key under a crowded
// hash tag is as likely to be sampled as one that has a slot to itself.
// Counting takes a look at every slot, so one count serves many picks.
type census struct {
	store        *keyspace.Store
	volatileOnly bool
	// handful is how many keys are sampled in each slot. A slot with fewer weighs
	// as much as one that has so many, or its keys would be sampled less often.
	handful int

	slots []uint16
	// totals[i] is the weight of slots[:i+1].
	totals []int64
	// picks is how many are left before the keys may have changed too much.
	picks int64
}

func (c *census) keysIn(slot int) int {
	totals := c.store.Totals(slot)
	if c.volatileOnly {
		return totals.Volatile
	}
	return totals.Keys
}

// pickDatabase returns the turn for one of a slot's databases, in proportion to their keys.
func (c *census) pickDatabase(t exec.Turn) exec.Turn {
	seen := 0
	for each := range t.Databases() {
		keys := each.Table().Len()
		if c.volatileOnly {
			keys = each.Table().Volatile()
		}
		if seen += keys; keys > 0 && (keys == seen || rand.IntN(seen) < keys) {
			t = each
		}
	}
	return t
}

func (c *census) outdate() { c.picks = 0 }

func (c *census) count() {
	const picksPerKey, mostPicks = 2, 1 << 14
	c.slots, c.totals = c.slots[:0], c.totals[:0]
	var total, weight int64
	for slot := range hashslot.Count {
		if keys := c.keysIn(slot); keys > 0 {
			total, weight = total+int64(keys), weight+int64(max(keys, c.handful))
			c.slots, c.totals = append(c.slots, uint16(slot)), append(c.totals, weight)
		}
	}
	c.picks = min(total*picksPerKey, mostPicks)
}

// pick returns a slot that has keys, if any has.
func (c *census) pick() (slot int, found bool) {
	for {
		if c.picks == 0 {
			if c.count(); c.picks == 0 {
				return 0, false
			}
		}
		c.picks--
		i, _ := slices.BinarySearch(c.totals, 1+rand.Int64N(c.totals[len(c.totals)-1]))
		if slot = int(c.slots[i]); c.keysIn(slot) > 0 {
			return slot, true
		}
	}
}

// surveyor samples keys for INFO, which may not take turns itself.
type surveyor struct {
	runner *exec.Runner
	census census
	last   time.Time
}

// averageTTLs measures at most once a second, and otherwise returns nil. The result is by database.
func (s *surveyor) averageTTLs() (millis map[int]int64) {
	const samples = 64
	if time.Since(s.last) < time.Second {
		return nil
	}
	s.last = s.runner.Begin()
	s.census.count()
	var item keyspace.Item
	millis, counts := map[int]int64{}, map[int]int64{}
	for range min(samples, s.census.picks) {
		slot, found := s.census.pick()
		if !found {
			break
		}
		s.runner.Visit(slot, func(t exec.Turn) {
			if t = s.census.pickDatabase(t); t.Table().Sample(rand.Uint64(), true, &item) && item.ExpiresAt() > t.Now() {
				database := t.Database()
				counts[database]++
				millis[database] += (item.ExpiresAt() - t.Now() - millis[database]) / counts[database]
			}
		})
	}
	_ = s.runner.End() // It has no replies to hold back.
	return millis
}
