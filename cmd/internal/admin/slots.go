package admin

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/keyspace/hashslot"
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

// ranges returns the first and last slot of each unbroken run.
func (s Slots) ranges() [][2]int {
	ranges := [][2]int{}
	for i, slot := range s {
		if i > 0 && slot == s[i-1]+1 {
			ranges[len(ranges)-1][1] = slot
		} else {
			ranges = append(ranges, [2]int{slot, slot})
		}
	}
	return ranges
}

func (s Slots) String() string {
	var parts []string
	for _, r := range s.ranges() {
		if r[0] == r[1] {
			parts = append(parts, strconv.Itoa(r[0]))
		} else {
			parts = append(parts, fmt.Sprintf("%d-%d", r[0], r[1]))
		}
	}
	return strings.Join(parts, ",")
}

// MarshalJSON writes the slots as [first, last] pairs.
func (s Slots) MarshalJSON() ([]byte, error) { return json.Marshal(s.ranges()) }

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
