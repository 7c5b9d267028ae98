package topology

import (
	"errors"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// candidate has this replica replace its master, in two steps. Redis's election gives it
// an epoch, and settles which replica goes ahead. Then it writes itself into the
// shard's record, which only an in-sync copy can do. Safety rests on the second.
type candidate struct {
	*table
	network  *network
	records  *records
	role     *role
	sender   *sender
	lease    *lease
	proposer *proposer
	fence    *fence
	leader   *leader
	epochs   *epochs
}

// electionLead is how many epochs an automatic election skips. A master that
// is cut off may have taken a few unheard, by importing slots, and other nodes
// would send clients back to it if its epoch were the newer.
const electionLead = 4

// candidacy is this replica's last request for votes.
type candidacy struct {
	epoch  uint64
	master *member
	// forced tells that an operator has ordered it, whatever the master and the record say.
	forced bool
	// asked is when the request left, and until when it may be won.
	asked, until time.Time
	// voters is set once a majority has voted.
	voters []string
}

func (ca *candidate) campaign(in msg.Campaign) {
	master := ca.known(in.Master)
	if master == nil || ca.me.MasterID != in.Master || !master.OwnsSlots() || ca.role.leaving || !in.Manual && !master.Is(cluster.Failed) {
		return
	}
	if ca.role.campaigning() && ca.role.candidacy.voters != nil && ca.role.candidacy.forced == in.Forced {
		return // It has the votes already.
	}
	if ca.currentEpoch++; !in.Manual {
		ca.currentEpoch += electionLead
	}
	ca.changed()
	ca.role.candidacy = &candidacy{
		epoch: ca.currentEpoch, master: master, forced: in.Forced, asked: ca.now,
		until: ca.now.Add(max(ca.timeout(), time.Second)),
	}
	if ca.review(); ca.role.candidacy == nil {
		return
	}
	request := ca.sender.packet(bus.AuthRequest)
	request.ForceAck, request.Slots = in.Manual, (*bus.Slots)(master.slots) // all that it would inherit
	ca.out.Tell(msg.Election, msg.Campaigning{Epoch: ca.currentEpoch})
	ca.network.broadcast(request)
	ca.env.Log.Info("asks for votes to replace its master", "master", master.ID, "epoch", ca.currentEpoch, "manual", in.Manual, "offset", request.Offset)
}

func (ca *candidate) win(in msg.Promote) {
	voted := func(p *member) bool { _, found := slices.BinarySearch(in.Voters, p.ID); return found }
	if c := ca.role.candidacy; ca.role.campaigning() && c.epoch == in.Epoch && ca.countVoters(voted) > ca.countVoters(anyMember)/2 {
		c.voters = in.Voters
	}
}

func (ca *candidate) review() {
	ca.role.followShard()
	if c := ca.role.candidacy; ca.role.campaigning() {
		if ca.me.MasterID != c.master.ID || !c.master.OwnsSlots() || c.master.ConfigEpoch >= c.epoch {
			ca.env.Log.Info("lets an election go: the cluster has changed since", "epoch", c.epoch)
			ca.role.candidacy = nil
		} else {
			ca.out.WakeBy(c.until)
			ca.claimRecord(c)
		}
	}
}

// claimRecord promotes this replica once it has the votes and the record names it.
func (ca *candidate) claimRecord(c *candidacy) {
	record, wish := ca.records.own(), soleWish(ca.records.ownCopy(), ca.env.Config.AckNone)
	admitted := quorum.Admits(record, ca.records.ownCopy())
	switch {
	case record == nil || ca.foreignVoter() != nil || c.forced && !admitted:
		if c.voters != nil {
			ca.promote(c)
			ca.proposer.impose(wish, "an operator has forced a failover, or the cluster has masters that keep no records")
			ca.leader.lead()
		}
	case !admitted:
		ca.env.Log.Warn("gives up an election: this replica is not in the in-sync set", "epoch", c.epoch)
		ca.role.candidacy = nil
	case c.voters == nil || !ca.fence.complete:
		ca.proposer.takeBallot()
		ca.proposer.askVoters()
	case ca.now.Before(c.master.promised) && !c.forced:
		ca.out.WakeBy(c.master.promised) // Until then the master may serve reads.
	case ca.proposer.pursue(wish):
		ca.promote(c)
		ca.leader.lead()
	}
}

func (ca *candidate) promote(c *candidacy) {
	ca.env.Log.Info("won the election", "epoch", c.epoch, "votes", len(c.voters))
	ca.replaceMaster(c.master, c.epoch)
	// The former master may have made promises, which its successor must keep.
	for _, p := range ca.members {
		if retired := p.Is(cluster.Master) && p.Is(cluster.Failed) && !p.OwnsSlots(); !retired && !p.gone && p.marks&bus.Yielding == 0 {
			p.promised = ca.now.Add(ca.timeout())
		}
	}
	// Only the voters are sure to deny the old master from now on.
	ca.lease.restart()
	for _, id := range c.voters {
		if voter := ca.peer(id); voter != nil {
			ca.setShare(voter, shareEnd(c.asked, ca.timeout()))
		}
	}
}

func (ca *candidate) replaceMaster(master *member, epoch uint64) {
	ca.makeMaster(ca.me, epoch)
	ca.give(master.slots, ca.me)
	ca.role.candidacy = nil
	ca.announce(everyone)
}

func (ca *candidate) failover(c msg.Failover) error {
	master := ca.known(ca.me.MasterID)
	switch {
	case c.Takeover && ca.me.Is(cluster.Master) && (ca.role.recovery != nil || ca.role.leadership.stalled):
		ca.takeOver()
		return nil
	case ca.me.Is(cluster.Master):
		return errors.New("ERR You should send CLUSTER FAILOVER to a replica")
	case master == nil:
		return errors.New("ERR I'm a replica but my master is unknown to me")
	case c.Takeover:
		ca.takeOver()
		return nil
	case !c.Force && (master.Is(cluster.Failed) || master.out == nil):
		return errors.New("ERR Master is down or failed, please use CLUSTER FAILOVER FORCE")
	case !c.Force:
		ca.network.send(master.out, ca.sender.packet(bus.ManualStart))
	}
	ca.env.Log.Info("began a manual failover", "master", master.ID, "forced", c.Force)
	ca.out.Tell(msg.Election, msg.StartManual{Force: c.Force})
	return nil
}

// takeOver makes this node its shard's master on an operator's word alone.
func (ca *candidate) takeOver() {
	ca.epochs.bump(cluster.AcceptLoss)
	// The master that it follows may have been replaced already.
	for _, p := range ca.members {
		if p.ShardID == ca.me.ShardID {
			ca.replaceMaster(p, ca.currentEpoch)
		}
	}
	ca.proposer.impose(soleWish(ca.records.ownCopy(), ca.env.Config.AckNone), cluster.AcceptLoss)
	ca.leader.lead()
	ca.lease.restart()
}
