package slots

import (
	"sync"

	"github.com/troupekv/troupe/actors/internal/cluster"
)

// unplaced holds the slots whose keys came from a backup, and have not been served by this shard since.
// Unlike what a move leaves behind, such keys may have no other copy.
type unplaced struct {
	mu    sync.Mutex
	slots cluster.SlotSet
}

// SetUnplaced says which slots of the present data hold keys that must not be deleted as strays.
func (s *Set) SetUnplaced(slots *cluster.SlotSet) {
	s.unplaced.mu.Lock()
	defer s.unplaced.mu.Unlock()
	s.unplaced.slots = *slots
}

// Unplaced returns the slots of SetUnplaced that this shard has neither served nor emptied since. It takes no turn.
func (s *Set) Unplaced() *cluster.SlotSet {
	s.unplaced.mu.Lock()
	defer s.unplaced.mu.Unlock()
	view, slots := s.views.View(), &s.unplaced.slots
	for slot := range slots.All() {
		if view.ShardOwns(slot) || s.Len(slot) == 0 {
			slots.Remove(slot)
		}
	}
	return new(*slots)
}

// Condemn marks a slot's keys as left over from a move, to be deleted, and returns their number.
func (s *Set) Condemn(index int) int {
	s.condemned[index].Store(true)
	return s.Len(index)
}

// IsCondemned reports whether Condemn has marked a slot.
func (s *Set) IsCondemned(index int) bool { return s.condemned[index].Load() }

// Spare takes the mark of Condemn from a slot that is empty or in use again.
func (s *Set) Spare(index int) { s.condemned[index].Store(false) }
