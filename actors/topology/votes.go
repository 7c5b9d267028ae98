package topology

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// voteRequest is a request that may yet be granted.
type voteRequest struct {
	link      *link
	candidate *member
	packet    *bus.Message
	expires   time.Time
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
	master.votedAt, master.votedFor = m.now, r.candidate.ID
	r.candidate.votedAt, r.candidate.promised = time.Time{}, m.now.Add(m.timeout())
	m.nameOtherOwners(r, master)
	m.send(r.link, m.packet(bus.AuthAck))
	m.env.Log.Info("granted a vote", "candidate", r.candidate.ID, "epoch", m.currentEpoch)
	return true
}

// nameOtherOwners tells a candidate, ahead of the vote, who holds slots that it
// would inherit. If its master let them go, their owner's epoch may be the older.
func (m *Machine) nameOtherOwners(r *voteRequest, master *member) {
	for _, q := range m.members {
		if q != master && q != r.candidate && q.Votes() && q.held().Overlaps((*cluster.SlotSet)(r.packet.Slots)) {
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
	case slices.ContainsFunc(m.correct(r.link, master, r.packet), func(owner *member) bool { return !m.replacedBy(owner, master) }):
		return "a slot that it claims has a newer owner"
	case m.now.Sub(master.votedAt) < 2*m.timeout() && master.votedFor != r.candidate.ID:
		return "this node has just voted for another replica of its master"
	}
	return ""
}

// replacedBy reports whether p's own shard has gone to the master. Within a shard the record decides, not the epoch.
func (m *Machine) replacedBy(p, master *member) bool {
	record := m.guardingRecord(master)
	return p.ShardID == master.ShardID && record != nil && record.Master == master.ID
}

func (m *Machine) delay(r *voteRequest, master *member) string {
	switch record := m.guardingRecord(master); {
	case r.packet.ForceAck:
		return ""
	case record != nil && !quorum.Names(record, r.candidate.ID):
		return "it is not in the in-sync set"
	case master == m.me && m.recovery != nil && m.recovery.yielding:
		return ""
	case !master.Is(cluster.Failed):
		return "its master has not failed"
	case m.now.Before(master.promised):
		m.out.WakeBy(master.promised)
		return "its master may still hold a lease"
	}
	return ""
}
