package topology

import (
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// SETSLOT NODE may give a slot to a master that is not importing it. Each would
// then redirect to the other for ever, so the giver tells the receiver.

// gift holds slots that this node has assigned from itself to a member.
type gift struct {
	slots *cluster.SlotSet
	at    time.Time
}

func (m *Machine) noteGift(to *member, slots *cluster.SlotSet) {
	if to.gift != nil {
		slots = slots.Union(to.gift.slots)
	}
	to.gift = &gift{slots: slots, at: m.now}
}

// offerGift sends a master an UPDATE about itself while it does not claim what it was given.
func (m *Machine) offerGift(p *member) {
	if p.gift == nil {
		return
	}
	switch open := p.gift.slots.Intersect(p.slots).Minus(p.claimed); {
	case sameSlots(open, m.none) || !p.Is(cluster.Troupe):
		// An early claim may yet yield to one of this node's that is still on its way.
		if p.informed.Sub(p.gift.at) > m.timeout() {
			p.gift = nil
		}
	case p.out != nil:
		m.sendUpdate(p.out, p, open)
	}
}

// acceptGift takes those of the offered slots that the giver owns and has ceased to claim.
func (m *Machine) acceptGift(giver *member, in *bus.Message) {
	slots := giver.slots.Minus(giver.claimed).Intersect((*cluster.SlotSet)(in.AboutSlots))
	if giver.Is(cluster.Troupe) && !sameSlots(slots, m.none) && m.mayBump() {
		m.give(slots, m.me)
		m.bump("slots have been assigned to it by " + giver.ID)
	}
}

// bequeathGift passes what a replaced master never claimed on to its heir.
func (m *Machine) bequeathGift(from, heir *member) {
	if from.gift == nil {
		return
	}
	slots, claimed := from.gift.slots.Intersect(from.slots), heir.claimed
	m.give(slots, heir)
	m.noteGift(heir, slots)
	from.gift, heir.claimed = nil, claimed
}

// withdrawGift forgets the gift of a slot that an operator moves anew.
func (m *Machine) withdrawGift(slot int) {
	for _, p := range m.members {
		if p.gift != nil {
			p.gift.slots = p.gift.slots.Minus(oneSlot(slot))
		}
	}
}
