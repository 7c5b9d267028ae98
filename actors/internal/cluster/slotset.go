package cluster

import (
	"encoding/base64"
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/troupekv/troupe/keyspace/hashslot"
)

// SlotSet is a set of slots. The zero value is empty, and sets compare with ==.
type SlotSet [hashslot.Count / 64]uint64

// AllSlots returns a set with every slot.
func AllSlots() *SlotSet {
	all := new(SlotSet)
	all.AddRange(0, hashslot.Count-1)
	return all
}

// Has reports whether the slot is in the set.
func (s *SlotSet) Has(slot int) bool { return s[slot>>6]&(1<<(slot&63)) != 0 }

// Add puts a slot into the set.
func (s *SlotSet) Add(slot int) { s[slot>>6] |= 1 << (slot & 63) }

// Remove takes a slot out of the set.
func (s *SlotSet) Remove(slot int) { s[slot>>6] &^= 1 << (slot & 63) }

// AddRange puts the slots from first to last, inclusive, into the set.
func (s *SlotSet) AddRange(first, last int) {
	for first <= last {
		n := min(64-first&63, last-first+1)
		s[first>>6] |= (^uint64(0) >> (64 - n)) << (first & 63)
		first += n
	}
}

// Len returns the number of slots in the set.
func (s *SlotSet) Len() int {
	n := 0
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// All yields the slots in order.
func (s *SlotSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for first, last := range s.Runs() {
			for slot := first; slot <= last; slot++ {
				if !yield(slot) {
					return
				}
			}
		}
	}
}

// Runs yields the first and last slot of each unbroken run, in order.
func (s *SlotSet) Runs() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for first := s.next(0, 0); first < hashslot.Count; {
			end := s.next(first, ^uint64(0))
			if !yield(first, end-1) {
				return
			}
			first = s.next(end, 0)
		}
	}
}

// next returns the first slot from the given one whose bit differs from skip's.
func (s *SlotSet) next(from int, skip uint64) int {
	if from >= hashslot.Count {
		return hashslot.Count
	}
	if word := (s[from>>6] ^ skip) >> (from & 63); word != 0 {
		return from + bits.TrailingZeros64(word)
	}
	for i := from>>6 + 1; i < len(s); i++ {
		if word := s[i] ^ skip; word != 0 {
			return i<<6 + bits.TrailingZeros64(word)
		}
	}
	return hashslot.Count
}

// Union returns a new set of the slots in either.
func (s *SlotSet) Union(t *SlotSet) *SlotSet {
	u := *s
	for i := range u {
		u[i] |= t[i]
	}
	return &u
}

// Intersect returns a new set of the slots in both.
func (s *SlotSet) Intersect(t *SlotSet) *SlotSet {
	u := *s
	for i := range u {
		u[i] &= t[i]
	}
	return &u
}

// Minus returns a new set of the slots that are not in t.
func (s *SlotSet) Minus(t *SlotSet) *SlotSet {
	u := *s
	for i := range u {
		u[i] &^= t[i]
	}
	return &u
}

// Overlaps reports whether any slot is in both sets.
func (s *SlotSet) Overlaps(t *SlotSet) bool {
	for i := range s {
		if s[i]&t[i] != 0 {
			return true
		}
	}
	return false
}

// Pack returns the set as text of a bounded length, which is "" for the empty set.
func (s *SlotSet) Pack() string {
	if *s == (SlotSet{}) {
		return ""
	}
	raw, _ := binary.Append(nil, binary.LittleEndian, s[:]) // Its size is fixed.
	return base64.StdEncoding.EncodeToString(raw)
}

// UnpackSlots reverses Pack. Any other text is the empty set.
func UnpackSlots(text string) *SlotSet {
	s := new(SlotSet)
	if raw, err := base64.StdEncoding.DecodeString(text); err == nil {
		_, _ = binary.Decode(raw, binary.LittleEndian, s[:]) // It leaves s alone if raw is short.
	}
	return s
}
