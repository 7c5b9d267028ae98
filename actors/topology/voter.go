package topology

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/vote"
	"github.com/troupekv/troupe/transport/bus"
)

// voter answers requests for votes, by the rules of package vote.
type voter struct {
	*table
	network *network
	records *records
	role    *role
	sender  *sender

	lastEpoch uint64
	held      []*voteRequest
}

// voteRequest is a request that may yet be granted.
type voteRequest struct {
	link      *link
	candidate *member
	packet    *bus.Message
	expires   time.Time
}

func (v *voter) receive(l *link, candidate *member, in *bus.Message) {
	if !v.me.Votes() {
		return
	}
	v.held = slices.DeleteFunc(v.held, func(r *voteRequest) bool { return r.candidate == candidate })
	if r := (&voteRequest{l, candidate, in, v.now.Add(v.timeout())}); !v.decide(r) {
		v.held = append(v.held, r)
	}
}

func (v *voter) review() { v.held = slices.DeleteFunc(v.held, v.decide) }

// decide grants or refuses a vote, or reports false if it is too early to say.
func (v *voter) decide(r *voteRequest) bool {
	master := v.known(r.packet.MasterID)
	switch verdict := v.judge(r, master); {
	case verdict.Outcome == vote.Grant:
		v.grant(r, master)
	case verdict.Outcome == vote.Hold && v.now.Before(r.expires):
		if !verdict.Until.IsZero() {
			v.out.WakeBy(verdict.Until)
		}
		return false
	default:
		v.env.Log.Info("refused a vote", "candidate", r.candidate.ID, "epoch", r.packet.CurrentEpoch, "reason", verdict.Reason)
	}
	return true
}

// judge puts what the table says of a request before the rules of package vote.
func (v *voter) judge(r *voteRequest, master *member) vote.Verdict {
	if v.network.links[r.link.id] == nil {
		return vote.Verdict{Outcome: vote.Refuse, Reason: "its link has closed"}
	}
	voter := vote.Voter{
		Votes: v.me.Votes(), CurrentEpoch: v.currentEpoch, LastVoteEpoch: v.lastVoteEpoch(), NodeTimeout: v.timeout(),
		EpochTaken: slices.ContainsFunc(v.members, func(p *member) bool { return p.Is(cluster.Master) && p.ConfigEpoch == v.currentEpoch }),
	}
	request := vote.Request{Candidate: r.candidate.ID, Epoch: r.packet.CurrentEpoch, Manual: r.packet.ForceAck}
	if master == nil {
		return voter.Decide(v.now, request, nil)
	}
	return voter.Decide(v.now, request, &vote.Master{
		Failed: master.Is(cluster.Failed), Yields: master == v.me && v.role.recovery != nil && v.role.recovery.yielding,
		LeasedUntil: master.promised, LastVote: master.lastVote, Record: v.records.guarding(master),
		LostSlots: func() bool {
			newerOwners := v.sender.correct(r.link, master, r.packet)
			return slices.ContainsFunc(newerOwners, func(owner *member) bool { return !v.replacedBy(owner, master, r.candidate) })
		},
	})
}

// lastVoteEpoch counts a campaign as a vote, which a replica that votes casts for itself.
func (v *voter) lastVoteEpoch() uint64 {
	if own := v.role.candidacy; own != nil {
		return max(v.lastEpoch, own.epoch)
	}
	return v.lastEpoch
}

func (v *voter) grant(r *voteRequest, master *member) {
	v.lastEpoch, v.unsaved = v.currentEpoch, true
	master.lastVote = vote.Cast{Candidate: r.candidate.ID, At: v.now}
	// The vote is also this node's first part in the winner's lease.
	r.candidate.lastVote.At, r.candidate.promised = time.Time{}, v.now.Add(v.timeout())
	v.nameOtherOwners(r, master)
	v.network.send(r.link, v.sender.packet(bus.AuthAck))
	v.env.Log.Info("granted a vote", "candidate", r.candidate.ID, "epoch", v.currentEpoch)
}

// nameOtherOwners tells a candidate, ahead of the vote, who holds slots that it
// would inherit. If its master let them go, their owner's epoch may be the older.
func (v *voter) nameOtherOwners(r *voteRequest, master *member) {
	for _, q := range v.members {
		if q != master && q != r.candidate && q.OwnsSlots() && q.held().Overlaps((*cluster.SlotSet)(r.packet.Slots)) {
			v.sender.sendUpdate(r.link, q, q.held())
		}
	}
}

// sweep drops old votes from nodes.conf, where a restart would renew them.
func (v *voter) sweep() {
	for _, p := range v.members {
		if p.lastVote.Candidate != "" && !p.lastVote.Binds(v.now, v.timeout()) {
			p.lastVote, v.unsaved = vote.Cast{}, true
		}
	}
}

// replacedBy reports whether p's own shard has gone to the master, or on to the candidate.
// Within a shard the record decides, not the epoch.
func (v *voter) replacedBy(p, master, candidate *member) bool {
	record := v.records.guarding(master)
	return p.ShardID == master.ShardID && record != nil && (record.Master == master.ID || record.Master == candidate.ID)
}
