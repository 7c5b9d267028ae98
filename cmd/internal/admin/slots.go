package admin

import (
	"encoding/json"
	"fmt"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/transport/nodelist"
)

// Slots is a list of hash slots in ascending order.
type Slots []int

// SlotRange lists the slots from first to last.
func SlotRange(first, last int) Slots {
	slots := make(Slots, 0, last-first+1)
	for slot := first; slot <= last; slot++ {
		slots = append(slots, slot)
	}
	return slots
}

func (s Slots) String() string { return nodelist.FormatSlots(s, ",") }

// MarshalJSON writes the slots as [first, last] pairs.
func (s Slots) MarshalJSON() ([]byte, error) {
	pairs := [][2]int{}
	for _, r := range nodelist.RangesOf(s) {
		pairs = append(pairs, [2]int{r.First, r.Last})
	}
	return json.Marshal(pairs)
}

// UnmarshalJSON reads such pairs.
func (s *Slots) UnmarshalJSON(text []byte) error {
	var ranges [][2]int
	if err := json.Unmarshal(text, &ranges); err != nil {
		return err
	}
	for _, r := range ranges {
		if r[0] < 0 || r[0] > r[1] || r[1] >= hashslot.Count || len(*s) > 0 && r[0] <= (*s)[len(*s)-1] {
			return fmt.Errorf("%d-%d is no range of slots, or is out of order", r[0], r[1])
		}
		*s = append(*s, SlotRange(r[0], r[1])...)
	}
	return nil
}
