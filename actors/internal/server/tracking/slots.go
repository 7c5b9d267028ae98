package tracking

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

// seesWrites reports whether a slot's changes pass through this node.
func seesWrites(view *cluster.View, slot int) bool {
	return view.Standalone() || view.ShardOwns(slot) || view.ImportingFrom(slot) != nil
}

// OnView invalidates the keys of slots that have left, since their new owner does not know who read them. It does not block.
func (t *Table) OnView(old, next *cluster.View) {
	if t.items.Load() == 0 || old.Myself().MasterID == next.Myself().MasterID && slices.Equal(old.Ranges(), next.Ranges()) {
		return
	}
	var lost cluster.SlotSet
	var affected [stripes]bool
	for slot := range hashslot.Count {
		if seesWrites(old, slot) && !seesWrites(next, slot) {
			lost.Add(slot)
			affected[slot%stripes] = true
		}
	}
	if lost.Len() == 0 {
		return
	}
	t.data.Workers.Go("invalidate", func() {
		for i := range t.readers {
			if affected[i] {
				for _, key := range t.readers[i].keysIn(&lost) {
					t.invalidate(key, 0)
				}
			}
		}
	})
}

func (s *stripe) keysIn(slots *cluster.SlotSet) (keys [][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.ids {
		if slots.Has(hashslot.Of([]byte(key))) {
			keys = append(keys, []byte(key))
		}
	}
	return keys
}
