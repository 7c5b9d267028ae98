package engine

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
func (e *Engine) SetUnplaced(slots *cluster.SlotSet) {
	e.unplaced.mu.Lock()
	defer e.unplaced.mu.Unlock()
	e.unplaced.slots = *slots
}

// Unplaced returns the slots of SetUnplaced that this shard has neither served nor emptied since. It takes no turn.
func (e *Engine) Unplaced() *cluster.SlotSet {
	e.unplaced.mu.Lock()
	defer e.unplaced.mu.Unlock()
	view, slots := e.View(), &e.unplaced.slots
	for slot := range slots.All() {
		if view.ShardOwns(slot) || e.Store.Table(slot).Len() == 0 {
			slots.Remove(slot)
		}
	}
	return new(*slots)
}
