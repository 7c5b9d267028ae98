package topology

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/vote"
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
	m.heldRequests = slices.DeleteFunc(m.heldRequests, func(r *voteRequest) bool { return r.candidate == candidate })
	if r := (&voteRequest{l, candidate, in, m.now.Add(m.timeout())}); !m.decide(r) {
		m.heldRequests = append(m.heldRequests, r)
	}
}

func (m *Machine) reviewHeldRequests() { m.heldRequests = slices.DeleteFunc(m.heldRequests, m.decide) }

// decide grants or refuses a vote, or reports false if it is too early to say.
func (m *Machine) decide(r *voteRequest) bool {
	master := m.known(r.packet.MasterID)
	switch verdict := m.judge(r, master); {
	case verdict.Outcome == vote.Grant:
		m.grant(r, master)
	case verdict.Outcome == vote.Hold && m.now.Before(r.expires):
		if !verdict.Until.IsZero() {
			m.out.WakeBy(verdict.Until)
		}
		return false
	default:
		m.env.Log.Info("refused a vote", "candidate", r.candidate.ID, "epoch", r.packet.CurrentEpoch, "reason", verdict.Reason)
	}
	return true
}

// judge puts what the table says of a request before the rules of package vote.
func (m *Machine) judge(r *voteRequest, master *member) vote.Verdict {
	if m.links[r.link.id] == nil {
		return vote.Verdict{Outcome: vote.Refuse, Reason: "its link has closed"}
	}
	voter := vote.Voter{
		OwnsSlots: m.me.Votes(), CurrentEpoch: m.currentEpoch, LastVoteEpoch: m.lastVoteEpoch, NodeTimeout: m.timeout(),
		EpochTaken: slices.ContainsFunc(m.members, func(p *member) bool { return p.Is(cluster.Master) && p.ConfigEpoch == m.currentEpoch }),
	}
	request := vote.Request{Candidate: r.candidate.ID, Epoch: r.packet.CurrentEpoch, Manual: r.packet.ForceAck}
	if master == nil {
		return voter.Decide(m.now, request, nil)
	}
	return voter.Decide(m.now, request, &vote.Master{
		Failed: master.Is(cluster.Failed), Yields: master == m.me && m.recovery != nil && m.recovery.yielding,
		LeasedUntil: master.promised, LastVote: master.lastVote, Record: m.guardingRecord(master),
		LostSlots: func() bool {
			newerOwners := m.correct(r.link, master, r.packet)
			return slices.ContainsFunc(newerOwners, func(owner *member) bool { return !m.replacedBy(owner, master, r.candidate) })
		},
	})
}

func (m *Machine) grant(r *voteRequest, master *member) {
	m.lastVoteEpoch, m.unsaved = m.currentEpoch, true
	master.lastVote = vote.Cast{Candidate: r.candidate.ID, At: m.now}
	// The vote is also this node's first part in the winner's lease.
	r.candidate.lastVote.At, r.candidate.promised = time.Time{}, m.now.Add(m.timeout())
	m.nameOtherOwners(r, master)
	m.send(r.link, m.packet(bus.AuthAck))
	m.env.Log.Info("granted a vote", "candidate", r.candidate.ID, "epoch", m.currentEpoch)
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

func (m *Machine) votedAgainst(p *member) bool { return p.lastVote.MayBackLease(m.now, m.timeout()) }

// sweepVotes drops old votes from nodes.conf, where a restart would renew them.
func (m *Machine) sweepVotes() {
	for _, p := range m.members {
		if p.lastVote.Candidate != "" && !p.lastVote.Binds(m.now, m.timeout()) {
			p.lastVote, m.unsaved = vote.Cast{}, true
		}
	}
}

// replacedBy reports whether p's own shard has gone to the master, or on to the candidate.
// Within a shard the record decides, not the epoch.
func (m *Machine) replacedBy(p, master, candidate *member) bool {
	record := m.guardingRecord(master)
	return p.ShardID == master.ShardID && record != nil && (record.Master == master.ID || record.Master == candidate.ID)
}
