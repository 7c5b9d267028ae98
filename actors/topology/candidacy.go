package topology

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// A replica replaces its master in two steps. Redis's election gives it an
// epoch, and settles which replica goes ahead. Then it writes itself into the
// shard's record, which only an in-sync copy can do. Safety rests on the second.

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

// campaigning reports whether this replica may yet win its last election.
func (m *Machine) campaigning() bool {
	return m.candidacy != nil && m.now.Before(m.candidacy.until)
}

func (m *Machine) campaign(in msg.Campaign) {
	master := m.known(in.Master)
	if master == nil || m.me.MasterID != in.Master || !master.Votes() || m.leaving || !in.Manual && !master.Is(cluster.Failed) {
		return
	}
	if m.campaigning() && m.candidacy.voters != nil && m.candidacy.forced == in.Forced {
		return // It has the votes already.
	}
	if m.currentEpoch++; !in.Manual {
		m.currentEpoch += electionLead
	}
	m.changed()
	m.candidacy = &candidacy{epoch: m.currentEpoch, master: master, forced: in.Forced, asked: m.now, until: m.now.Add(max(m.timeout(), time.Second))}
	if m.reviewCandidacy(); m.candidacy == nil {
		return
	}
	request := m.packet(bus.AuthRequest)
	request.ForceAck, request.Slots = in.Manual, (*bus.Slots)(master.slots) // all that it would inherit
	m.out.Tell(msg.Election, msg.Campaigning{Epoch: m.currentEpoch})
	m.broadcast(request)
	m.env.Log.Info("asks for votes to replace its master", "master", master.ID, "epoch", m.currentEpoch, "manual", in.Manual, "offset", request.Offset)
}

func (m *Machine) win(in msg.Promote) {
	voted := func(p *member) bool { _, found := slices.BinarySearch(in.Voters, p.ID); return found }
	if c := m.candidacy; m.campaigning() && c.epoch == in.Epoch && m.countVoters(voted) > m.countVoters(anyMember)/2 {
		c.voters = in.Voters
	}
}

func (m *Machine) reviewCandidacy() {
	m.followShard()
	if c := m.candidacy; m.campaigning() {
		if m.me.MasterID != c.master.ID || !c.master.Votes() || c.master.ConfigEpoch >= c.epoch {
			m.env.Log.Info("lets an election go: the cluster has changed since", "epoch", c.epoch)
			m.candidacy = nil
		} else {
			m.out.WakeBy(c.until)
			m.claimRecord(c)
		}
	}
}

// claimRecord promotes this replica once it has the votes and the record names it.
func (m *Machine) claimRecord(c *candidacy) {
	record, wish := m.ownRecord(), soleWish(m.ownCopy(), m.env.Config.AckNone)
	admitted := quorum.Admits(record, m.ownCopy())
	switch {
	case record == nil || m.foreignVoter() != nil || c.forced && !admitted:
		if c.voters != nil {
			m.promote(c)
			m.impose(wish, "an operator has forced a failover, or the cluster has masters that keep no records")
			m.lead()
		}
	case !admitted:
		m.env.Log.Warn("gives up an election: this replica is not in the in-sync set", "epoch", c.epoch)
		m.candidacy = nil
	case c.voters == nil || !m.fence.complete:
		m.takeBallot()
		m.askVoters()
	case m.now.Before(c.master.promised) && !c.forced:
		m.out.WakeBy(c.master.promised) // Until then the master may serve reads.
	case m.pursue(wish):
		m.promote(c)
		m.lead()
	}
}

func (m *Machine) promote(c *candidacy) {
	m.env.Log.Info("won the election", "epoch", c.epoch, "votes", len(c.voters))
	m.replaceMaster(c.master, c.epoch)
	// The former master may have made promises, which its successor must keep.
	for _, p := range m.members {
		if retired := p.Is(cluster.Master) && p.Is(cluster.Failed) && !p.Votes(); !retired && !p.gone && p.marks&bus.Yielding == 0 {
			p.promised = m.now.Add(m.timeout())
		}
	}
	// Only the voters are sure to deny the old master from now on.
	m.restartLease()
	for _, id := range c.voters {
		if voter := m.peer(id); voter != nil {
			m.setShare(voter, shareEnd(c.asked, m.timeout()))
		}
	}
}

func (m *Machine) replaceMaster(master *member, epoch uint64) {
	m.makeMaster(m.me, epoch)
	m.give(master.slots, m.me)
	m.candidacy = nil
	m.announce(everyone)
}

func (m *Machine) adopt(in msg.Adopt) {
	orphan := m.peer(in.Orphan)
	if orphan == nil || !orphan.Votes() || m.me.MasterID != in.From {
		return
	}
	if !slices.ContainsFunc(m.replicasOf(orphan), (*member).healthy) {
		m.follow(orphan, "it has lost its last replica, and this one is spare")
	}
}
