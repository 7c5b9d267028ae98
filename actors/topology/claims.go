package topology

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// learnRole applies what a heartbeat says of its sender's role and slots.
func (m *Machine) learnRole(p *member, in *bus.Message) {
	if in.CurrentEpoch < p.ConfigEpoch {
		return // sent before an epoch of which this node has heard from others
	}
	if in.MasterID != "" {
		m.learnReplica(p, in)
		return
	}
	slots, former := (*cluster.SlotSet)(in.Slots), p.MasterID
	if shard := in.Extensions.ShardID; shard != "" && shard != p.ShardID {
		p.ShardID = shard
		m.changed()
	}
	m.makeMaster(p, in.ConfigEpoch)
	m.claim(p, slots, former)
	m.noteReleased(p)
	m.offerGift(p)
	if m.me.Is(cluster.Master) && p.ConfigEpoch == m.me.ConfigEpoch && m.me.ID < p.ID {
		m.collision = p
	}
}

func (m *Machine) makeMaster(p *member, epoch uint64) {
	p.abdicated = time.Time{}
	if p.Is(cluster.Master) && p.ConfigEpoch == epoch {
		return
	}
	if p.Is(cluster.Replica) {
		m.env.Log.Info("a replica became a master", "node", p.ID, "epoch", epoch)
		p.Flags |= cluster.Replicated
	}
	p.Flags = p.Flags&^cluster.Replica | cluster.Master
	p.MasterID, p.ConfigEpoch = "", epoch
	m.currentEpoch = max(m.currentEpoch, epoch)
	m.changed()
}

func (m *Machine) makeReplica(p *member, masterID string) {
	if p.MasterID == masterID {
		return
	}
	m.setSlots(p, m.none)
	p.Flags = p.Flags&^(cluster.Master|cluster.Replicated) | cluster.Replica
	p.MasterID, p.claimed = masterID, m.none
	p.abdicated, p.votedAt = time.Time{}, time.Time{}
	if masterID == m.me.ID {
		// What it promised or was told, it was not as this node's replica.
		p.adoptedAt = m.seq
		m.voidShare(p)
	}
}

func (m *Machine) learnReplica(p *member, in *bus.Message) {
	if in.MasterID == p.ID {
		return
	}
	if p.Votes() && !m.abdicate(p, in) {
		return
	}
	if p.MasterID != in.MasterID {
		m.env.Log.Info("a node follows another master", "node", p.ID, "master", in.MasterID)
		m.makeReplica(p, in.MasterID)
	}
}

// abdicate handles an owner of slots that calls itself a replica, and reports
// whether it is rid of them. They stay with it until their new owner is heard
// of, so that they are never without one.
func (m *Machine) abdicate(p *member, in *bus.Message) bool {
	master := m.peer(in.MasterID)
	if m.inShard(in.MasterID, p.ShardID) && in.ConfigEpoch < p.ConfigEpoch {
		return false // sent before its promotion
	}
	m.setClaimed(p, m.none)
	if master != nil {
		m.hearsay(master, in.ConfigEpoch, (*cluster.SlotSet)(in.Slots), p)
	}
	if p.abdicated.IsZero() {
		p.abdicated = m.now
	}
	// They have no new owner only if every node has had time to claim them.
	return !p.Votes() || !slices.ContainsFunc(m.members, func(q *member) bool {
		return q != m.me && q.informed.Sub(p.abdicated) < m.timeout()
	})
}

func (m *Machine) inShard(id, shard string) bool {
	master := m.known(id)
	return master != nil && master.ShardID == shard
}

func (m *Machine) receiveUpdate(from *member, in *bus.Message) {
	if in.About == m.me.ID {
		m.acceptGift(from, in)
	} else if p := m.peer(in.About); p != nil {
		m.hearsay(p, in.AboutEpoch, (*cluster.SlotSet)(in.AboutSlots), m.shardMaster(m.me))
	}
}

// hearsay applies a third party's account of a master's slots. If its epoch is
// no news, it settles only the slots of the member that it concerns.
func (m *Machine) hearsay(p *member, epoch uint64, slots *cluster.SlotSet, concerned *member) {
	former := p.MasterID
	switch {
	case epoch > p.ConfigEpoch:
		m.makeMaster(p, epoch)
		m.claim(p, slots, former)
	case epoch == p.ConfigEpoch && p.Is(cluster.Master) && p != concerned:
		m.claim(p, p.claimed.Union(slots.Intersect(concerned.slots)), former)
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
	m.give(gained, p)
	if p.claimed = slots; sameSlots(p.slots, slots) {
		p.slots = slots
	}
	for _, q := range losers {
		if q == m.me && !slices.Contains(m.briefing.takers, p) {
			m.briefing.takers = append(m.briefing.takers, p)
		}
		m.lostSlots(q, p, q.ID == former || q.ShardID == p.ShardID)
	}
	m.dropOvertakenImports(p, gained)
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

// lostSlots follows up on a claim that took slots from loser. An heir is a
// winner from the loser's own shard: a failover.
func (m *Machine) lostSlots(loser, winner *member, heir bool) {
	if heir {
		m.redirectMoves(loser, winner)
		m.bequeathGift(loser, winner)
	}
	if loser != m.shardMaster(m.me) {
		return
	}
	switch {
	case loser.slots.Overlaps(loser.claimed):
		if loser == m.me && heir {
			m.splitFrom(winner)
		}
		m.announce(everyone)
	case heir:
		m.follow(winner, "it has replaced this shard's master")
	case loser == m.me && m.successor != nil && m.byID[m.successor.ID] == m.successor:
		m.follow(m.successor, "it has replaced this master, and has moved the other slots away since")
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

// follow makes this node a replica of master.
func (m *Machine) follow(master *member, reason string) {
	m.env.Log.Info("this node now replicates another", "master", master.ID, "reason", reason)
	if master.ShardID != m.me.ShardID {
		clear(m.moves)
	}
	// Writes that a manual failover drained have reached the new master, so
	// their replies may still leave.
	m.graceful = m.pause != nil && m.pause.drained && m.pause.replica == master
	m.makeReplica(m.me, master.ID)
	m.me.ShardID, m.candidacy, m.recovery = master.ShardID, nil, nil
	m.leadership, m.successor = leadership{}, nil
	m.followShard()
	m.resume()
	m.announce(everyone)
}

// followGrandmaster keeps this node from replicating a replica.
func (m *Machine) followGrandmaster() {
	master := m.shardMaster(m.me)
	if top := m.shardMaster(master); top != master && top != m.me && top.Is(cluster.Master) {
		m.follow(top, "the former master replicates it")
	}
}

func (m *Machine) inheritShards() {
	for _, p := range m.members {
		if master := m.shardMaster(p); master != p {
			p.ShardID = master.ShardID
			master.Flags |= cluster.Replicated
		}
	}
}

// bump takes a new highest epoch without an election.
func (m *Machine) bump(reason string) {
	m.currentEpoch++
	m.takeEpoch(reason)
}

func (m *Machine) takeEpoch(reason string) {
	m.me.ConfigEpoch = m.currentEpoch
	m.env.Log.Info("took a new config epoch", "epoch", m.currentEpoch, "reason", reason)
	m.changed()
	m.announce(everyone)
}

// mayBump reports whether this master can be sure that it has not been
// replaced. If it has, a new epoch would take its slots back from its heir.
func (m *Machine) mayBump() bool {
	return m.me.Is(cluster.Master) && !m.unsettled() && (!m.me.Votes() || m.now.Before(m.leaseEnd()))
}

// unsettled reports whether a replica may be taking this master's place, lease or no lease.
func (m *Machine) unsettled() bool { return m.recovery != nil || m.pause != nil }

// breakCollision parts two masters with one epoch: the lower id takes a new one.
func (m *Machine) breakCollision() {
	p := m.collision
	switch {
	case p == nil:
	case !p.Is(cluster.Master) || p.ConfigEpoch != m.me.ConfigEpoch || !m.me.Is(cluster.Master):
		m.collision = nil
	case m.mayBump():
		m.collision = nil
		m.bump("its epoch equals that of " + p.ID)
	}
}
