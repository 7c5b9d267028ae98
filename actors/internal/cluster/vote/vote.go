// Package vote is a voter's side of an election: whether it grants a replica's
// request, refuses it, or holds it for later. The candidate's side is the election actor.
//
// It is a library and not an actor, because topology must decide a vote in the same
// step that applies the request's epoch, and save it before the answer leaves.
package vote

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// Request is a replica's request for a vote.
type Request struct {
	Candidate string
	Epoch     uint64
	// Manual marks a CLUSTER FAILOVER, for which the master need not have failed.
	Manual bool
}

// Voter is the node that is asked. Its CurrentEpoch is at least the request's.
type Voter struct {
	Votes                       bool
	CurrentEpoch, LastVoteEpoch uint64
	// EpochTaken tells that some master has CurrentEpoch as its config epoch.
	EpochTaken  bool
	NodeTimeout time.Duration
}

// Master is what the voter knows of the node that the candidate would replace.
type Master struct {
	Failed bool
	// Yields tells that the master is the voter itself, and wants to be replaced.
	Yields bool
	// LeasedUntil is when the voter's part in the master's lease ends.
	LeasedUntil time.Time
	// LastVote is the voter's last vote to replace this master.
	LastVote Cast
	// Record holds the shard's in-sync set. It is nil if any replica may be elected.
	Record *bus.Record
	// LostSlots reports whether a slot that the candidate claims has a newer owner.
	// It is asked last, because the voter then tells the candidate of that owner.
	LostSlots func() bool
}

// Cast is a vote that was granted. The zero value is none.
type Cast struct {
	Candidate string
	At        time.Time
}

// MayBackLease reports whether the vote may still count towards its candidate's
// lease. Meanwhile the voter must promise the old master nothing.
func (c Cast) MayBackLease(now time.Time, nodeTimeout time.Duration) bool {
	return now.Sub(c.At) < nodeTimeout
}

// Binds reports whether the vote still rules out one for another replica of the same master.
func (c Cast) Binds(now time.Time, nodeTimeout time.Duration) bool {
	return now.Sub(c.At) < 2*nodeTimeout
}

// Outcome is what becomes of a request.
type Outcome string

// The outcomes. Holding a request that came early spares the candidate a fixed delay.
const (
	Grant  Outcome = "grant"
	Refuse Outcome = "refuse"
	Hold   Outcome = "hold"
)

// Verdict is an outcome and, unless that is Grant, its reason.
type Verdict struct {
	Outcome Outcome
	Reason  string
	// Until is set if time alone ends a Hold.
	Until time.Time
}

// Decide judges a request. master is nil if the voter does not know the candidate's.
func (v Voter) Decide(now time.Time, r Request, master *Master) Verdict {
	if reason := v.refusal(now, r, master); reason != "" {
		return Verdict{Outcome: Refuse, Reason: reason}
	}
	switch {
	case r.Manual:
	case master.Record != nil && !quorum.Names(master.Record, r.Candidate):
		return Verdict{Outcome: Hold, Reason: "it is not in the in-sync set"}
	case master.Yields:
	case !master.Failed:
		return Verdict{Outcome: Hold, Reason: "its master has not failed"}
	case now.Before(master.LeasedUntil):
		return Verdict{Outcome: Hold, Reason: "its master may still hold a lease", Until: master.LeasedUntil}
	}
	return Verdict{Outcome: Grant}
}

func (v Voter) refusal(now time.Time, r Request, master *Master) string {
	switch {
	case !v.Votes:
		return "this node is no voter"
	case r.Epoch < v.CurrentEpoch:
		return "its epoch is out of date"
	case v.LastVoteEpoch >= v.CurrentEpoch:
		return "this node has voted in that epoch"
	case v.EpochTaken:
		return "a master holds that epoch already"
	case master == nil:
		return "it is not a replica of a known master"
	case master.LostSlots():
		return "a slot that it claims has a newer owner"
	case master.LastVote.Binds(now, v.NodeTimeout) && master.LastVote.Candidate != r.Candidate:
		return "this node has just voted for another replica of its master"
	}
	return ""
}
