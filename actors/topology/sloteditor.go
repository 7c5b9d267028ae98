package topology

import (
	"errors"
	"fmt"
	"maps"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

// slotEditor carries out the commands that change who owns a slot, or open its move.
type slotEditor struct {
	*table
	epochs      *epochs
	assignments *assignments
	claims      *claims
}

func (s *slotEditor) addSlots(slots *cluster.SlotSet) error {
	for slot := range slots.Intersect(s.owned()).All() {
		return fmt.Errorf("ERR Slot %d is already busy", slot)
	}
	if s.me.Is(cluster.Replica) {
		return errors.New("ERR Please use ADDSLOTS only with masters.")
	}
	s.give(slots, s.me)
	s.announce(everyone)
	return nil
}

func (s *slotEditor) delSlots(slots *cluster.SlotSet, inTransaction bool) error {
	if slots == nil {
		slots = s.me.slots
	}
	for slot := range slots.Minus(s.owned()).All() {
		return fmt.Errorf("ERR Slot %d is already unassigned", slot)
	}
	if inTransaction {
		s.reserve(slots)
	}
	if s.me.slots.Overlaps(slots) {
		s.announce(everyone)
	}
	s.give(slots, nil)
	maps.DeleteFunc(s.moves, func(slot int, _ cluster.Move) bool { return slots.Has(slot) })
	return nil
}

func (s *slotEditor) setSlot(c msg.SetSlot) error {
	owner, peer := s.owner(c.Slot), s.known(c.Node)
	if s.me.Is(cluster.Replica) && !c.Replicated {
		// A master that loses its last slot may turn replica before the tool
		// that moved the slot tells it so.
		if c.Action == msg.Assign && peer != nil && peer == owner {
			return nil
		}
		return errors.New("ERR Please use SETSLOT only with masters.")
	}
	mine := owner == s.shardMaster(s.me)
	switch {
	case c.Action == msg.Stable:
		if !s.imported(s.moves[c.Slot]) {
			delete(s.moves, c.Slot)
		}
	case c.Action == msg.Migrating && !mine:
		return fmt.Errorf("ERR I'm not the owner of hash slot %d", c.Slot)
	case c.Action == msg.Importing && mine:
		return fmt.Errorf("ERR I'm already the owner of hash slot %d", c.Slot)
	case peer == nil && c.Action == msg.Assign:
		return fmt.Errorf("ERR Unknown node %s", c.Node)
	case peer == nil:
		return fmt.Errorf("ERR I don't know about node %s", c.Node)
	case peer.Is(cluster.Replica):
		return errors.New("ERR Target node is not a master")
	case c.Action != msg.Assign:
		s.moves[c.Slot] = cluster.Move{Slot: c.Slot, Importing: c.Action == msg.Importing, Peer: peer.ID}
		if s.assignments.withdraw(c.Slot); peer == s.me {
			s.epochs.noteHandovers(oneSlot(c.Slot))
		}
	case owner == s.me && peer != s.me && c.HasKeys:
		return fmt.Errorf("ERR Can't assign hashslot %d to a different node while I still hold keys for this hash slot.", c.Slot)
	case peer == s.me && !mine && s.moves[c.Slot].Importing && (s.epochs.mayOutrankBid() || !s.epochs.mayBid() && len(s.replicasOf(s.me)) > 0):
		return errReplaceable
	default:
		s.assign(c, owner, peer)
	}
	s.changed()
	s.announce(myShard)
	return nil
}

func (s *slotEditor) assign(c msg.SetSlot, owner, to *member) {
	move, open := s.moves[c.Slot]
	if open && (s.imported(move) && owner != to || !move.Importing && !c.HasKeys) {
		delete(s.moves, c.Slot)
	}
	if owner == to {
		return
	}
	s.give(oneSlot(c.Slot), to)
	s.assignments.withdraw(c.Slot)
	if owner == s.me {
		s.assignments.note(to, oneSlot(c.Slot))
	}
	switch {
	case to == s.me && move.Importing:
		s.epochs.bump(fmt.Sprintf("slot %d has been imported", c.Slot))
	case to == s.me:
		s.announce(everyone)
	case owner == s.shardMaster(s.me):
		s.claims.lostSlots(owner, to, false)
	}
}

func (s *slotEditor) claimSlots(c msg.ClaimSlots) error {
	from := s.peer(c.From)
	switch {
	case !s.me.Is(cluster.Master):
		return errors.New("ERR This node is no longer a master")
	case from == nil || !sameSlots(from.slots.Intersect(c.Slots), c.Slots):
		return fmt.Errorf("ERR The slots no longer belong to node %s", c.From)
	case !s.epochs.mayBump():
		return errReplaceable
	case c.EpochLimit != 0 && s.currentEpoch > c.EpochLimit:
		return errors.New("ERR The source may have made a bid to keep the slots")
	}
	s.give(c.Slots, s.me)
	s.epochs.noteHandovers(c.Slots)
	s.epochs.bump("slots have been moved here from " + c.From)
	return nil
}
