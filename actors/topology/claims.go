package topology

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

func (m *Machine) receiveUpdate(from *member, in *bus.Message) {
	if in.About == m.me.ID {
		m.acceptAssignment(from, in)
	} else if p := m.peer(in.About); p != nil {
		m.learnClaimOf(p, in.AboutEpoch, (*cluster.SlotSet)(in.AboutSlots), m.shardMaster(m.me))
	}
}

// learnClaimOf applies what a third node says of p's slots. Unless the epoch is newer,
// it may be out of date, so p only gains those that the concerned member has here.
func (m *Machine) learnClaimOf(p *member, epoch uint64, slots *cluster.SlotSet, concerned *member) {
	former := p.MasterID
	switch {
	case epoch > p.ConfigEpoch:
		m.inferShard(p, slots)
		m.makeMaster(p, epoch)
		m.claim(p, slots, former)
	case epoch == p.ConfigEpoch && p.Is(cluster.Master) && p != concerned:
		m.claim(p, p.claimed.Union(slots.Intersect(concerned.slots)), former)
	}
}

// inferShard is for a replica that others report to be a master now. They name no
// shard, and it may have moved to another since this node last heard from it. Left
// in its old shard, it would pass that on to its replicas, and a failover that an
// operator forces on one of those would overrule the wrong shard.
func (m *Machine) inferShard(p *member, slots *cluster.SlotSet) {
	if !p.Is(cluster.Replica) || m.shardMaster(p).slots.Overlaps(slots) {
		return
	}
	for _, replaced := range m.members {
		if replaced.Votes() && replaced.slots.Minus(slots).Len() == 0 {
			p.ShardID = replaced.ShardID
			return
		}
	}
}

// claim gives a master those of the slots that no equal or newer claim holds.
// former is the master that it replicated until now, if any.
func (m *Machine) claim(p *member, slots *cluster.SlotSet, former string) {
	if sameSlots(p.slots, slots) {
		m.setClaimed(p, p.slots)
		return
	}
	m.setClaimed(p, slots)
	gained := m.defendShard(p, slots.Minus(p.slots).Minus(m.reservedSlots()))
	var losers []*member
	for _, q := range m.members {
		if q == p || !q.Votes() || !q.slots.Overlaps(gained) {
			continue
		}
		if q.ConfigEpoch >= p.ConfigEpoch {
			gained = gained.Minus(q.held())
		} else if q == m.me {
			gained = m.defendImports(p, gained)
		}
		if q.slots.Overlaps(gained) {
			losers = append(losers, q)
		}
	}
	if sameSlots(gained, m.none) {
		return
	}
	m.dropOvertakenImports(p, gained)
	m.give(gained, p)
	if p.claimed = slots; sameSlots(p.slots, slots) {
		p.slots = slots
	}
	for _, q := range losers {
		if q == m.me && !slices.Contains(m.ownChange.newOwners, p) {
			m.ownChange.newOwners = append(m.ownChange.newOwners, p)
		}
		m.lostSlots(q, p, q.ID == former || q.ShardID == p.ShardID)
	}
}

// defendShard returns wanted without the slots of this node's shard, if the
// claimant is of that shard and its record names another master. A replaced
// master can have the newer epoch, but never the newer record.
func (m *Machine) defendShard(claimant *member, wanted *cluster.SlotSet) *cluster.SlotSet {
	master, record := m.shardMaster(m.me), m.ownRecord()
	if claimant.ShardID != m.me.ShardID || claimant.Is(cluster.Foreign) || record == nil || record.Master == claimant.ID || !wanted.Overlaps(master.held()) {
		return wanted
	}
	if master == m.me && claimant.ConfigEpoch >= m.me.ConfigEpoch && m.now.Before(m.unreplacedUntil()) {
		m.bump("a master that this one has replaced claims its slots")
	}
	return wanted.Minus(master.held())
}

// lostSlots follows up on a claim that took slots from loser. It is a failover if the winner is of the loser's shard.
func (m *Machine) lostSlots(loser, winner *member, failover bool) {
	if failover {
		m.redirectMoves(loser, winner)
		m.passOnAssignment(loser, winner)
	}
	if loser != m.shardMaster(m.me) {
		return
	}
	switch {
	case loser.slots.Overlaps(loser.claimed):
		if loser == m.me && failover {
			m.splitFrom(winner)
		}
		m.announce(everyone)
	case failover:
		m.follow(winner, "it has replaced this shard's master")
	case loser == m.me && m.past.successor != nil && m.byID[m.past.successor.ID] == m.past.successor:
		m.follow(m.past.successor, "it has replaced this master, and has moved the other slots away since")
	case m.env.Config.AllowReplicaMigration:
		m.follow(winner, "it has taken this shard's last slot")
	default:
		m.announce(everyone)
	}
}

// correct sends an UPDATE for each newer claim on the slots in a header, and
// returns the masters that hold them.
func (m *Machine) correct(l *link, claimant *member, in *bus.Message) (newer []*member) {
	slots := (*cluster.SlotSet)(in.Slots)
	if in.ConfigEpoch >= claimant.ConfigEpoch && sameSlots(claimant.slots, slots) {
		return nil
	}
	for _, q := range m.members {
		if q.ID == in.Sender || !q.Votes() || q.ConfigEpoch <= in.ConfigEpoch || !q.slots.Overlaps(slots) {
			continue
		}
		if held := q.held(); held.Overlaps(slots) {
			m.sendUpdate(l, q, held)
			newer = append(newer, q)
		}
	}
	return newer
}

func (m *Machine) sendUpdate(l *link, about *member, slots *cluster.SlotSet) {
	update := m.packet(bus.Update)
	update.About, update.AboutEpoch, update.AboutSlots = about.ID, about.ConfigEpoch, (*bus.Slots)(slots)
	m.send(l, update)
}
