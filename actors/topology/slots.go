package topology

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
)

// setSlots gives the member exactly these slots.
func (t *table) setSlots(p *member, slots *cluster.SlotSet) {
	t.ranges = nil
	if p.slots, p.SlotCount = slots, slots.Len(); p.SlotCount == 0 {
		p.slots = t.none
	}
	if p == t.me {
		p.claimed = p.slots
	}
	t.changed()
}

// give moves slots from whoever owns them to the member, or to nobody if it is nil.
func (t *table) give(slots *cluster.SlotSet, to *member) {
	for _, p := range t.members {
		if p != to && p.OwnsSlots() && p.slots.Overlaps(slots) {
			t.setSlots(p, p.slots.Minus(slots))
		}
	}
	if to != nil {
		to.claimed = to.claimed.Union(slots)
		t.setSlots(to, to.slots.Union(slots))
	}
}

// setClaimed notes what the member says that it owns. Which of its slots it has
// let go is saved, or after a restart this node would vouch for a claim on them.
func (t *table) setClaimed(p *member, claimed *cluster.SlotSet) {
	if !sameSlots(p.claimed, claimed) && !sameSlots(p.slots.Minus(p.claimed), p.slots.Minus(claimed)) {
		t.unsaved = true
	}
	p.claimed = claimed
}

func (t *table) owner(slot int) *member {
	for _, p := range t.members {
		if p.slots.Has(slot) {
			return p
		}
	}
	return nil
}

func (t *table) owned() *cluster.SlotSet {
	all := t.none
	for _, p := range t.members {
		if p.OwnsSlots() {
			all = all.Union(p.slots)
		}
	}
	return all
}

func (t *table) sortedRanges() []cluster.Range {
	if t.ranges != nil {
		return t.ranges
	}
	for _, p := range t.members {
		if p.OwnsSlots() {
			for first, last := range p.slots.Runs() {
				t.ranges = append(t.ranges, cluster.Range{First: first, Last: last, Owner: p.ID})
			}
		}
	}
	slices.SortFunc(t.ranges, func(a, b cluster.Range) int { return a.First - b.First })
	return t.ranges
}

func oneSlot(slot int) *cluster.SlotSet {
	set := new(cluster.SlotSet)
	set.Add(slot)
	return set
}

func sameSlots(a, b *cluster.SlotSet) bool { return a == b || *a == *b }
