package topology

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// An operator may send SETSLOT NODE to a slot's owner alone. The new owner would
// not know, and each would redirect clients to the other for ever. So the old
// owner remembers the assignment, and repeats it until the new one claims the slot.

// assignment holds slots that this node has assigned from itself to a member.
type assignment struct {
	slots *cluster.SlotSet
	at    time.Time
}

func (m *Machine) noteAssignment(to *member, slots *cluster.SlotSet) {
	if to.assignment != nil {
		slots = slots.Union(to.assignment.slots)
	}
	to.assignment = &assignment{slots: slots, at: m.now}
}

// offerAssignment sends a master an UPDATE about itself while it does not claim what it was given.
func (m *Machine) offerAssignment(p *member) {
	if p.assignment == nil {
		return
	}
	switch open := p.assignment.slots.Intersect(p.slots).Minus(p.claimed); {
	case sameSlots(open, m.none) || !p.Is(cluster.Troupe):
		// The member may still drop its claim, for a heartbeat that this node sent before the assignment.
		if p.informed.Sub(p.assignment.at) > m.timeout() {
			p.assignment = nil
		}
	case p.out != nil:
		m.sendUpdate(p.out, p, open)
	}
}

// acceptAssignment takes those of the offered slots that the source owns and has ceased to claim.
func (m *Machine) acceptAssignment(source *member, in *bus.Message) {
	slots := source.slots.Minus(source.claimed).Intersect((*cluster.SlotSet)(in.AboutSlots))
	if source.Is(cluster.Troupe) && !sameSlots(slots, m.none) && m.mayBump() {
		m.give(slots, m.me)
		m.bump("slots have been assigned to it by " + source.ID)
	}
}

// passOnAssignment passes what a replaced master never claimed on to its successor.
func (m *Machine) passOnAssignment(from, successor *member) {
	if from.assignment == nil {
		return
	}
	slots, claimed := from.assignment.slots.Intersect(from.slots), successor.claimed
	m.give(slots, successor)
	m.noteAssignment(successor, slots)
	from.assignment, successor.claimed = nil, claimed
}

// withdrawAssignment forgets the assignment of a slot that an operator moves anew.
func (m *Machine) withdrawAssignment(slot int) {
	for _, p := range m.members {
		if p.assignment != nil {
			p.assignment.slots = p.assignment.slots.Minus(oneSlot(slot))
		}
	}
}
