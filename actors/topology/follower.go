package topology

import (
	"errors"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
)

// follower turns nodes into replicas, this one too, and this one back into an empty master.
type follower struct {
	*table
	network     *network
	sender      *sender
	records     *records
	role        *role
	lease       *lease
	pauser      *pauser
	imports     *imports
	assignments *assignments
	proposer    *proposer
	leader      *leader
}

func (f *follower) adopt(in msg.Adopt) {
	orphan := f.peer(in.Orphan)
	if orphan == nil || !orphan.OwnsSlots() || f.me.MasterID != in.From {
		return
	}
	if !slices.ContainsFunc(f.replicasOf(orphan), (*member).healthy) {
		f.follow(orphan, "it has lost its last replica, and this one is spare")
	}
}

func (f *follower) replicate(c msg.Replicate) error {
	master := f.known(c.Master)
	switch {
	case master == nil:
		return unknownNode(c.Master)
	case master == f.me:
		return errors.New("ERR Can't replicate myself")
	case master.Is(cluster.Replica):
		return errors.New("ERR I can only replicate a master, not a replica.")
	case f.me.Is(cluster.Master) && (f.me.OwnsSlots() || c.HasKeys):
		return errors.New("ERR To set a master the node must be empty and without assigned slots.")
	case master.ShardID == f.me.ShardID && quorum.Guards(f.records.own()) && f.records.own().Master != master.ID && f.me.MasterID != master.ID:
		return errors.New("ERR That master has been replaced, and its data is out of date.")
	case f.me.MasterID != master.ID:
		f.follow(master, "CLUSTER REPLICATE")
	}
	return nil
}

// splitFrom makes a shard of its own of the slots that this master's successor never heard of, or has moved away.
// If it has lost their data, it assigns them to that successor, which got what was imported.
func (f *follower) splitFrom(successor *member) {
	if f.imports.leave(successor); f.role.successorWasInSync() && !f.role.keptItsCopy() {
		f.assignments.hand(f.me.slots, successor)
	}
	if !f.me.OwnsSlots() {
		f.follow(successor, "it has replaced this shard's master")
		return
	}
	f.role.past.successor, f.me.ShardID = successor, f.env.RandomID()
	f.changed()
	f.announce(everyone)
}

func (f *follower) makeReplica(p *member, masterID string) {
	if p.MasterID == masterID {
		return
	}
	f.setSlots(p, f.none)
	p.Flags = p.Flags&^(cluster.Master|cluster.Replicated) | cluster.Replica
	p.MasterID, p.claimed = masterID, f.none
	p.demotedAt, p.lastVote.At = time.Time{}, time.Time{}
	if masterID == f.me.ID {
		// What it promised or was told, it was not as this node's replica.
		p.adoptedAt = f.network.seq
		f.lease.voidShare(p)
	}
}

// follow makes this node a replica of master.
func (f *follower) follow(master *member, reason string) {
	f.env.Log.Info("this node now replicates another", "master", master.ID, "reason", reason)
	if master.ShardID != f.me.ShardID {
		clear(f.moves)
	}
	// Writes that a manual failover drained have reached the new master, so
	// their replies may still leave.
	f.role.graceful = f.role.pause != nil && f.role.pause.drained && f.role.pause.replica == master
	// A Redis replica that heard of this demotion before the successor's claim would go on following this node.
	for _, p := range f.replicasOf(f.me) {
		if p.Is(cluster.Foreign) && p.out != nil && master.OwnsSlots() {
			f.sender.sendUpdate(p.out, master, master.held())
		}
	}
	f.makeReplica(f.me, master.ID)
	f.me.ShardID, f.role.candidacy, f.role.recovery = master.ShardID, nil, nil
	f.role.leadership, f.role.past.successor = leadership{}, nil
	f.role.followShard()
	f.pauser.resume()
	f.announce(everyone)
}

// followGrandmaster keeps this node from replicating a replica.
func (f *follower) followGrandmaster() {
	master := f.shardMaster(f.me)
	if top := f.shardMaster(master); top != master && top != f.me && top.Is(cluster.Master) {
		f.follow(top, "the former master replicates it")
	}
}

func (f *follower) release(reason string) {
	if f.me.Is(cluster.Replica) {
		f.env.Log.Info("this node no longer replicates any", "reason", reason)
		f.standAlone()
		f.beginShard("it is a spare")
	}
}

// standAlone makes this node a master without slots, in a shard of its own. beginShard must follow.
func (f *follower) standAlone() {
	f.makeMaster(f.me, f.me.ConfigEpoch)
	f.setSlots(f.me, f.none)
	f.me.Flags &^= cluster.Replicated
	f.me.ShardID = f.env.RandomID()
	f.role.candidacy, f.role.recovery = nil, nil
	clear(f.moves)
	f.pauser.resume()
}

func (f *follower) beginShard(reason string) {
	f.proposer.impose(soleWish(f.records.ownCopy(), false), reason)
	f.leader.lead()
}
