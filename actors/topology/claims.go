package topology

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// claims applies what nodes say of their roles and slots. The newer epoch wins, but within a shard the record does.
type claims struct {
	*table
	records     *records
	role        *role
	ownChange   *ownChange
	lease       *lease
	epochs      *epochs
	imports     *imports
	assignments *assignments
	follower    *follower
}

func (c *claims) receiveUpdate(from *member, in *bus.Message) {
	if in.About == c.me.ID {
		c.assignments.accept(from, in)
	} else if p := c.peer(in.About); p != nil {
		c.learnClaimOf(p, in.AboutEpoch, (*cluster.SlotSet)(in.AboutSlots), c.shardMaster(c.me))
	}
}

// learnClaimOf applies what a third node says of p's slots. Unless the epoch is newer,
// it may be out of date, so p only gains those that the concerned member has here.
func (c *claims) learnClaimOf(p *member, epoch uint64, slots *cluster.SlotSet, concerned *member) {
	former := p.MasterID
	switch {
	case epoch > p.ConfigEpoch:
		c.inferShard(p, slots)
		c.makeMaster(p, epoch)
		c.claim(p, slots, former)
	case epoch == p.ConfigEpoch && p.Is(cluster.Master) && p != concerned:
		c.claim(p, p.claimed.Union(slots.Intersect(concerned.slots)), former)
	}
}

// inferShard is for a replica that others report to be a master now. They name no
// shard, and it may have moved to another since this node last heard from it. Left
// in its old shard, it would pass that on to its replicas, and a failover that an
// operator forces on one of those would overrule the wrong shard.
func (c *claims) inferShard(p *member, slots *cluster.SlotSet) {
	if !p.Is(cluster.Replica) || c.shardMaster(p).slots.Overlaps(slots) {
		return
	}
	for _, replaced := range c.members {
		if replaced.OwnsSlots() && replaced.slots.Minus(slots).Len() == 0 {
			p.ShardID = replaced.ShardID
			return
		}
	}
}

// claim gives a master those of the slots that no equal or newer claim holds.
// former is the master that it replicated until now, if any.
func (c *claims) claim(p *member, slots *cluster.SlotSet, former string) {
	if sameSlots(p.slots, slots) {
		c.setClaimed(p, p.slots)
		return
	}
	c.setClaimed(p, slots)
	gained := c.defendShard(p, slots.Minus(p.slots).Minus(c.reservedSlots()))
	var losers []*member
	for _, q := range c.members {
		if q == p || !q.OwnsSlots() || !q.slots.Overlaps(gained) {
			continue
		}
		if q.ConfigEpoch >= p.ConfigEpoch {
			gained = gained.Minus(q.held())
		} else if q == c.me {
			gained = c.imports.defend(p, gained)
		}
		if q.slots.Overlaps(gained) {
			losers = append(losers, q)
		}
	}
	if sameSlots(gained, c.none) {
		return
	}
	c.dropOvertakenImports(p, gained)
	c.give(gained, p)
	if p.claimed = slots; sameSlots(p.slots, slots) {
		p.slots = slots
	}
	for _, q := range losers {
		if q == c.me && !slices.Contains(c.ownChange.newOwners, p) {
			c.ownChange.newOwners = append(c.ownChange.newOwners, p)
		}
		c.lostSlots(q, p, q.ID == former || q.ShardID == p.ShardID)
	}
}

// defendShard returns wanted without the slots of this node's shard, if the
// claimant is of that shard and its record names another master. A replaced
// master can have the newer epoch, but never the newer record.
func (c *claims) defendShard(claimant *member, wanted *cluster.SlotSet) *cluster.SlotSet {
	master, record := c.shardMaster(c.me), c.records.own()
	if claimant.ShardID != c.me.ShardID || claimant.Is(cluster.Foreign) || record == nil || record.Master == claimant.ID ||
		!wanted.Overlaps(master.held()) {
		return wanted
	}
	if master == c.me && claimant.ConfigEpoch >= c.me.ConfigEpoch && c.now.Before(c.lease.unreplacedUntil()) && !c.epochs.mayOutrankBid() {
		c.epochs.bump("a master that this one has replaced claims its slots")
	}
	return wanted.Minus(master.held())
}

// lostSlots follows up on a claim that took slots from loser. It is a failover if the winner is of the loser's shard.
func (c *claims) lostSlots(loser, winner *member, failover bool) {
	if failover {
		c.redirectMoves(loser, winner)
		c.assignments.passOn(loser, winner)
	}
	if loser != c.shardMaster(c.me) {
		return
	}
	switch {
	case loser.slots.Overlaps(loser.claimed):
		if loser == c.me && failover {
			c.follower.splitFrom(winner)
		}
		c.announce(everyone)
	case failover:
		c.follower.follow(winner, "it has replaced this shard's master")
	case loser == c.me && c.role.past.successor != nil && c.byID[c.role.past.successor.ID] == c.role.past.successor:
		c.follower.follow(c.role.past.successor, "it has replaced this master, and has moved the other slots away since")
	case c.env.Config.AllowReplicaMigration:
		c.follower.follow(winner, "it has taken this shard's last slot")
	default:
		c.announce(everyone)
	}
}

// learnRole applies what a heartbeat says of its sender's role and slots.
func (c *claims) learnRole(p *member, in *bus.Message) {
	if in.CurrentEpoch < p.ConfigEpoch {
		return // sent before an epoch of which this node has heard from others
	}
	if in.MasterID != "" {
		c.learnReplica(p, in)
		return
	}
	slots, former := (*cluster.SlotSet)(in.Slots), p.MasterID
	if shard := in.Extensions.ShardID; shard != "" && shard != p.ShardID {
		p.ShardID = shard
		c.changed()
	}
	c.makeMaster(p, in.ConfigEpoch)
	if in.Troupe.Has(bus.Recovering) && c.hasSuccessor(p) {
		slots = slots.Intersect(p.slots) // It may lack the data of any others, and is about to find out.
	}
	c.claim(p, slots, former)
	c.imports.noteReleased(p)
	c.assignments.offer(p)
	if c.me.Is(cluster.Master) && p.ConfigEpoch == c.me.ConfigEpoch && c.me.ID < p.ID {
		c.epochs.collision = p
	}
}

// hasSuccessor reports whether another master of p's shard has slots under a newer epoch.
func (c *claims) hasSuccessor(p *member) bool {
	return slices.ContainsFunc(c.members, func(q *member) bool { return q.OwnsSlots() && q.ShardID == p.ShardID && q.ConfigEpoch > p.ConfigEpoch })
}

func (c *claims) learnReplica(p *member, in *bus.Message) {
	if in.MasterID == p.ID {
		return
	}
	if p.OwnsSlots() && !c.learnDemotion(p, in) {
		return
	}
	if p.MasterID != in.MasterID {
		c.env.Log.Info("a node follows another master", "node", p.ID, "master", in.MasterID)
		c.follower.makeReplica(p, in.MasterID)
	}
}

// learnDemotion handles an owner of slots that calls itself a replica, and reports
// whether it may be listed as one. It keeps the slots until their new owner is
// heard of, so that they are never without an owner.
func (c *claims) learnDemotion(p *member, in *bus.Message) bool {
	master := c.peer(in.MasterID)
	if c.inShard(in.MasterID, p.ShardID) && in.ConfigEpoch < p.ConfigEpoch {
		return false // sent before its promotion
	}
	c.setClaimed(p, c.none)
	if master != nil {
		c.learnClaimOf(master, in.ConfigEpoch, (*cluster.SlotSet)(in.Slots), p)
	}
	if p.demotedAt.IsZero() {
		p.demotedAt = c.now
	}
	// They have no new owner only if every node has had time to claim them.
	return !p.OwnsSlots() || !slices.ContainsFunc(c.members, func(q *member) bool {
		return q != c.me && q.informed.Sub(p.demotedAt) < c.timeout()
	})
}
