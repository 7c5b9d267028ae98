package topology

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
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
	m.offerAssignment(p)
	if m.me.Is(cluster.Master) && p.ConfigEpoch == m.me.ConfigEpoch && m.me.ID < p.ID {
		m.collision = p
	}
}

func (m *Machine) makeMaster(p *member, epoch uint64) {
	p.demotedAt = time.Time{}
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
	p.demotedAt, p.lastVote.At = time.Time{}, time.Time{}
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
	if p.Votes() && !m.learnDemotion(p, in) {
		return
	}
	if p.MasterID != in.MasterID {
		m.env.Log.Info("a node follows another master", "node", p.ID, "master", in.MasterID)
		m.makeReplica(p, in.MasterID)
	}
}

// learnDemotion handles an owner of slots that calls itself a replica, and reports
// whether it may be listed as one. It keeps the slots until their new owner is
// heard of, so that they are never without an owner.
func (m *Machine) learnDemotion(p *member, in *bus.Message) bool {
	master := m.peer(in.MasterID)
	if m.inShard(in.MasterID, p.ShardID) && in.ConfigEpoch < p.ConfigEpoch {
		return false // sent before its promotion
	}
	m.setClaimed(p, m.none)
	if master != nil {
		m.learnClaimOf(master, in.ConfigEpoch, (*cluster.SlotSet)(in.Slots), p)
	}
	if p.demotedAt.IsZero() {
		p.demotedAt = m.now
	}
	// They have no new owner only if every node has had time to claim them.
	return !p.Votes() || !slices.ContainsFunc(m.members, func(q *member) bool {
		return q != m.me && q.informed.Sub(p.demotedAt) < m.timeout()
	})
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
	m.leadership, m.past.successor = leadership{}, nil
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
