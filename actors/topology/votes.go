package topology

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// electionLead is how many epochs an automatic election skips. A master that
// is cut off may have taken a few unheard, by importing slots, and with a newer
// epoch than its heir's it would take the shard back.
const electionLead = 4

// voteRequest is a request that may yet be granted.
type voteRequest struct {
	link      *link
	candidate *member
	packet    *bus.Message
	expires   time.Time
}

// slots returns all that the candidate would inherit.
func (r *voteRequest) slots() *cluster.SlotSet { return (*cluster.SlotSet)(r.packet.Slots) }

// candidacy is this replica's last request for votes.
type candidacy struct {
	epoch  uint64
	master *member
	// asked is when the request left, and until when it may be won.
	asked, until time.Time
}

func (m *Machine) receiveVoteRequest(l *link, candidate *member, in *bus.Message) {
	if !m.me.Votes() {
		return
	}
	m.held = slices.DeleteFunc(m.held, func(r *voteRequest) bool { return r.candidate == candidate })
	if r := (&voteRequest{l, candidate, in, m.now.Add(m.timeout())}); !m.decide(r) {
		m.held = append(m.held, r)
	}
}

func (m *Machine) reviewHeldRequests() { m.held = slices.DeleteFunc(m.held, m.decide) }

// decide grants or refuses a vote, or reports false if it is too early to say.
// Holding a request spares the candidate a fixed delay.
func (m *Machine) decide(r *voteRequest) bool {
	master := m.known(r.packet.MasterID)
	reason := m.refusal(r, master)
	if reason == "" {
		if reason = m.delay(r, master); reason != "" && m.now.Before(r.expires) {
			return false
		}
	}
	if reason != "" {
		m.env.Log.Info("refused a vote", "candidate", r.candidate.ID, "epoch", r.packet.CurrentEpoch, "reason", reason)
		return true
	}
	m.lastVoteEpoch, m.unsaved = m.currentEpoch, true
	for _, p := range append(m.rivalsOf(master, r.slots()), master) {
		p.votedAt, p.votedFor = m.now, r.candidate.ID
	}
	r.candidate.votedAt, r.candidate.promised = time.Time{}, m.now.Add(m.timeout())
	m.nameOtherOwners(r, master)
	vote := m.packet(bus.AuthAck)
	vote.Extensions.Successions = m.successionsFor(r.packet)
	m.send(r.link, vote)
	if r.packet.Troupe.Has(bus.Campaigning) {
		r.candidate.backed = &bus.Succession{Shard: master.ShardID, Heir: r.candidate.ID, Epoch: m.currentEpoch}
	}
	m.env.Log.Info("granted a vote", "candidate", r.candidate.ID, "epoch", m.currentEpoch)
	return true
}

// nameOtherOwners tells a candidate, ahead of the vote, who holds slots that it
// would inherit. If its master let them go, their owner's epoch may be the older.
func (m *Machine) nameOtherOwners(r *voteRequest, master *member) {
	for _, q := range m.members {
		if q != master && q != r.candidate && q.Votes() && q.held().Overlaps(r.slots()) {
			m.sendUpdate(r.link, q, q.held())
		}
	}
}

// votedAgainst reports whether a vote to replace the member may still count towards its heir's lease.
func (m *Machine) votedAgainst(p *member) bool { return m.now.Sub(p.votedAt) < m.timeout() }

// sweepVotes drops old votes from nodes.conf, where a restart would renew them.
func (m *Machine) sweepVotes() {
	for _, p := range m.members {
		if p.votedFor != "" && m.now.Sub(p.votedAt) >= 2*m.timeout() {
			p.votedAt, p.votedFor, m.unsaved = time.Time{}, "", true
		}
	}
}

func (m *Machine) refusal(r *voteRequest, master *member) string {
	switch {
	case !m.me.Votes():
		return "this node owns no slots"
	case r.packet.CurrentEpoch < m.currentEpoch:
		return "its epoch is out of date"
	case m.lastVoteEpoch >= m.currentEpoch:
		return "this node has voted in that epoch"
	case slices.ContainsFunc(m.members, func(p *member) bool { return p.Is(cluster.Master) && p.ConfigEpoch == m.currentEpoch }):
		return "a master holds that epoch already"
	case master == nil:
		return "it is not a replica of a known master"
	case m.links[r.link.id] == nil:
		return "its link has closed"
	case m.correct(r.link, master, r.packet):
		return "a slot that it claims has a newer owner"
	case m.now.Sub(master.votedAt) < 2*m.timeout() && master.votedFor != r.candidate.ID:
		return "this node has just voted for another replica of its master"
	}
	return ""
}

func (m *Machine) delay(r *voteRequest, master *member) string {
	switch rivalLease := m.rivalLease(master, r.slots()); {
	case m.now.Before(rivalLease):
		m.out.WakeBy(rivalLease)
		return "an earlier master of its shard may still hold a lease"
	case r.packet.ForceAck || master == m.me && m.recovery != nil && m.recovery.yielding:
		return ""
	case !master.Is(cluster.Failed):
		return "its master has not failed"
	case m.now.Before(master.promised):
		m.out.WakeBy(master.promised)
		return "its master may still hold a lease"
	}
	return ""
}

func (m *Machine) campaign(in msg.Campaign) {
	master := m.known(in.Master)
	if master == nil || m.me.MasterID != in.Master || !master.Votes() || m.leaving || !in.Manual && !master.Is(cluster.Failed) {
		return
	}
	if m.currentEpoch++; !in.Manual {
		m.currentEpoch += electionLead
	}
	m.changed()
	m.candidacy = &candidacy{epoch: m.currentEpoch, master: master, asked: m.now, until: m.now.Add(max(m.timeout(), time.Second))}
	request := m.packet(bus.AuthRequest)
	request.ForceAck, request.Slots = in.Manual, (*bus.Slots)(master.slots) // all that it would inherit
	m.out.Tell(msg.Election, msg.Campaigning{Epoch: m.currentEpoch})
	m.broadcast(request)
	m.env.Log.Info("asks for votes to replace its master", "master", master.ID, "epoch", m.currentEpoch, "manual", in.Manual, "offset", request.Offset)
}

func (m *Machine) win(in msg.Promote) {
	c := m.candidacy
	if !m.campaigning() || c.epoch != in.Epoch || m.me.MasterID != c.master.ID || !c.master.Votes() || c.master.ConfigEpoch >= c.epoch {
		m.env.Log.Info("let a won election go: the cluster has changed since", "epoch", in.Epoch)
		return
	}
	voted := func(p *member) bool { _, found := slices.BinarySearch(in.Voters, p.ID); return found }
	doubts := m.doubts(voted)
	voters := m.countVoters(anyMember)
	if m.countVoters(voted) <= voters/2 || m.countVoters(func(p *member) bool { return voted(p) && !p.doubted(doubts) }) < blocking(voters) {
		m.env.Log.Info("needs more votes: a voter may have been replaced", "epoch", c.epoch, "votes", len(in.Voters))
		// Candidates that cast doubt on each other's voters must not all persist.
		c.until = earliest(c.until, m.now.Add(m.now.Sub(c.asked)))
		return
	}
	m.env.Log.Info("won the election", "epoch", c.epoch, "votes", len(in.Voters))
	m.replaceMaster(c.master, c.epoch)
	m.inheritDuties(doubts)
	// Only the voters are sure to deny the old master from now on.
	m.restartLease()
	for _, id := range in.Voters {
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
