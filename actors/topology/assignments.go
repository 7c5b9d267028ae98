package topology

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// assignments is for an operator who sends SETSLOT NODE to a slot's owner alone. The new owner
// would not know, and each would redirect clients to the other for ever. So the old
// owner remembers the assignment, and repeats it until the new one claims the slot.
type assignments struct {
	*table
	sender *sender
	epochs *epochs
}

// assignment holds slots that this node has assigned from itself to a member.
type assignment struct {
	slots *cluster.SlotSet
	at    time.Time
}

func (a *assignments) note(to *member, slots *cluster.SlotSet) {
	if to.assignment != nil {
		slots = slots.Union(to.assignment.slots)
	}
	to.assignment = &assignment{slots: slots, at: a.now}
}

// offer sends a master an UPDATE about itself while it does not claim what it was given.
func (a *assignments) offer(p *member) {
	if p.assignment == nil {
		return
	}
	switch open := p.assignment.slots.Intersect(p.slots).Minus(p.claimed); {
	case sameSlots(open, a.none) || !p.Is(cluster.Troupe):
		// The member may still drop its claim, for a heartbeat that this node sent before the assignment.
		if p.informed.Sub(p.assignment.at) > a.timeout() {
			p.assignment = nil
		}
	case p.out != nil:
		a.sender.sendOffer(p, open)
	}
}

// accept takes those of the offered slots that the source owns and has ceased to claim. This node may never
// have heard the claim of the master that it replaced, so from that one it also takes what others gave up to it.
func (a *assignments) accept(source *member, in *bus.Message) {
	slots := source.slots.Minus(source.claimed)
	for _, q := range a.members {
		if source.MasterID == a.me.ID && q != a.me && q.OwnsSlots() && q.ConfigEpoch < in.AboutEpoch {
			slots = slots.Union(q.slots.Minus(q.claimed))
		}
	}
	slots = slots.Intersect((*cluster.SlotSet)(in.AboutSlots))
	if source.Is(cluster.Troupe) && !sameSlots(slots, a.none) && a.epochs.mayBump() {
		a.give(slots, a.me)
		a.epochs.bump("slots have been assigned to it by " + source.ID)
	}
}

// passOn passes what a replaced master never claimed on to its successor.
func (a *assignments) passOn(from, successor *member) {
	if from.assignment == nil {
		return
	}
	a.hand(from.assignment.slots.Intersect(from.slots), successor)
	from.assignment = nil
}

// hand assigns slots to a member that has yet to claim them.
func (a *assignments) hand(slots *cluster.SlotSet, to *member) {
	claimed := to.claimed
	a.give(slots, to)
	a.note(to, slots)
	to.claimed = claimed
}

// withdraw forgets the assignment of a slot that an operator moves anew.
func (a *assignments) withdraw(slot int) {
	for _, p := range a.members {
		if p.assignment != nil {
			p.assignment.slots = p.assignment.slots.Minus(oneSlot(slot))
		}
	}
}
