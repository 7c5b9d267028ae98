package topology

import (
	"errors"
	"fmt"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
)

var errReplaceable = errors.New("CLUSTERDOWN This node cannot take slots while it may have been replaced")

func (m *Machine) setSlot(c msg.SetSlot) error {
	owner, peer := m.owner(c.Slot), m.known(c.Node)
	if m.me.Is(cluster.Replica) && !c.Replicated {
		// A master that loses its last slot may turn replica before the tool
		// that moved the slot tells it so.
		if c.Action == msg.Assign && peer != nil && peer == owner {
			return nil
		}
		return errors.New("ERR Please use SETSLOT only with masters.")
	}
	mine := owner == m.shardMaster(m.me)
	switch {
	case c.Action == msg.Stable:
		if !m.imported(m.moves[c.Slot]) {
			delete(m.moves, c.Slot)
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
		m.moves[c.Slot] = cluster.Move{Slot: c.Slot, Importing: c.Action == msg.Importing, Peer: peer.ID}
		m.withdrawAssignment(c.Slot)
	case owner == m.me && peer != m.me && c.HasKeys:
		return fmt.Errorf("ERR Can't assign hashslot %d to a different node while I still hold keys for this hash slot.", c.Slot)
	case peer == m.me && !mine && m.moves[c.Slot].Importing && !m.mayBump() && len(m.replicasOf(m.me)) > 0:
		return errReplaceable
	default:
		m.assign(c, owner, peer)
	}
	m.changed()
	m.announce(myShard)
	return nil
}

func (m *Machine) assign(c msg.SetSlot, owner, to *member) {
	move, open := m.moves[c.Slot]
	if open && (m.imported(move) && owner != to || !move.Importing && !c.HasKeys) {
		delete(m.moves, c.Slot)
	}
	if owner == to {
		return
	}
	m.give(oneSlot(c.Slot), to)
	m.withdrawAssignment(c.Slot)
	if owner == m.me {
		m.noteAssignment(to, oneSlot(c.Slot))
	}
	switch {
	case to == m.me && move.Importing:
		m.bump(fmt.Sprintf("slot %d has been imported", c.Slot))
	case to == m.me:
		m.announce(everyone)
	case owner == m.shardMaster(m.me):
		m.lostSlots(owner, to, false)
	}
}

// defendImports returns wanted without the slots just imported from the
// claimant's shard. A source that takes a newer epoch before it hears of the
// handover would otherwise win back a slot whose keys it has given away.
func (m *Machine) defendImports(claimant *member, wanted *cluster.SlotSet) *cluster.SlotSet {
	disputed := new(cluster.SlotSet)
	for slot, move := range m.moves {
		if wanted.Has(slot) && m.imported(move) && m.inShard(move.Peer, claimant.ShardID) {
			disputed.Add(slot)
		}
	}
	// The dispute itself costs this node its lease, so recent answers must do:
	// they would have told it of a successor.
	if disputed.Len() > 0 && !m.unsettled() && m.now.Sub(m.majority(func(p *member) time.Time { return p.informed })) < m.timeout()/2 {
		m.bump("the source of an imported slot claims it still")
	}
	return wanted.Minus(disputed)
}

// leaveImports is for a replaced master, which must not defend what it has imported: its successor may have
// newer keys of those slots, or have moved them on. An in-sync successor knows of the imports and
// ends them itself, so it is left the slots too. Any other might never claim them.
func (m *Machine) leaveImports(successor *member) {
	record, claimed := m.ownRecord(), successor.claimed
	wasInSync := quorum.Guards(record) && record.Ballot.Generation == m.past.generation
	for slot, move := range m.moves {
		if !move.Importing || m.inShard(move.Peer, m.me.ShardID) {
			continue
		}
		if delete(m.moves, slot); wasInSync && m.me.slots.Has(slot) {
			m.give(oneSlot(slot), successor)
		}
	}
	successor.claimed = claimed
}

// noteReleased ends the imports of slots that their source has ceased to claim.
func (m *Machine) noteReleased(p *member) {
	if len(m.moves) == 0 || m.me.Is(cluster.Replica) {
		return
	}
	taken := new(cluster.SlotSet)
	for slot, move := range m.moves {
		switch owner := m.owner(slot); {
		case !move.Importing || p.claimed.Has(slot):
		case m.imported(move):
			if m.inShard(move.Peer, p.ShardID) {
				delete(m.moves, slot)
			}
		case move.Peer != p.ID || owner == nil || !m.isUpToDateWith(p):
		case owner == p || owner.ShardID == m.me.ShardID: // The latter is the master that this one has replaced.
			taken.Add(slot)
		case owner.ShardID != p.ShardID:
			delete(m.moves, slot) // It has gone to a third shard.
			m.changed()
		}
	}
	if taken.Len() > 0 && m.mayBump() {
		m.give(taken, m.me)
		m.bump("the source of an import has let its slot go")
	}
}

// isUpToDateWith reports whether an import's source has answered since the import began, and otherwise
// asks it. A heartbeat from before then may also be from before the source got the slot.
func (m *Machine) isUpToDateWith(source *member) bool {
	if m.noticeOwnChanges(); source.informed.Before(m.ownChange.at) {
		m.pingAfter(source, m.ownChange.seq)
		return false
	}
	return true
}

func (m *Machine) claimSlots(c msg.ClaimSlots) error {
	from := m.peer(c.From)
	switch {
	case !m.me.Is(cluster.Master):
		return errors.New("ERR This node is no longer a master")
	case from == nil || !sameSlots(from.slots.Intersect(c.Slots), c.Slots):
		return fmt.Errorf("ERR The slots no longer belong to node %s", c.From)
	case !m.mayBump():
		return errReplaceable
	case c.EpochLimit != 0 && m.currentEpoch > c.EpochLimit:
		return errors.New("ERR The source may have made a bid to keep the slots")
	}
	m.give(c.Slots, m.me)
	m.bump("slots have been moved here from " + c.From)
	return nil
}
