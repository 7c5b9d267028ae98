package vote_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster/vote"
	"github.com/troupekv/troupe/transport/bus"
)

// scene is a voter at epoch 5 with a node timeout of 10 s, and a failed master whose replicas a and b are in sync.
type scene struct {
	t      *testing.T
	now    time.Time
	voter  vote.Voter
	master *vote.Master
	manual bool
}

func newScene(t *testing.T) *scene {
	return &scene{
		t: t, now: time.Unix(1_700_000_000, 0),
		voter: vote.Voter{Votes: true, CurrentEpoch: 5, NodeTimeout: 10 * time.Second},
		master: &vote.Master{
			Failed: true, LostSlots: func() bool { return false },
			Record: &bus.Record{Members: []bus.Member{{Node: "a"}, {Node: "b"}}},
		},
	}
}

// asks checks the verdict on a request, and remembers a vote as topology does.
func (s *scene) asks(candidate string, epoch uint64, want string) vote.Verdict {
	s.t.Helper()
	s.voter.CurrentEpoch = max(s.voter.CurrentEpoch, epoch)
	verdict := s.voter.Decide(s.now, vote.Request{Candidate: candidate, Epoch: epoch, Manual: s.manual}, s.master)
	require.Equal(s.t, want, strings.TrimSuffix(string(verdict.Outcome)+": "+verdict.Reason, ": "))
	if verdict.Outcome == vote.Grant {
		s.voter.LastVoteEpoch, s.master.LastVote = epoch, vote.Cast{Candidate: candidate, At: s.now}
	}
	return verdict
}

func TestOneVoteAnEpochAndOneCandidateAtATime(t *testing.T) {
	s := newScene(t)
	s.asks("a", 4, "refuse: its epoch is out of date")
	s.asks("a", 6, "grant")
	s.asks("a", 6, "refuse: this node has voted in that epoch")
	s.asks("b", 7, "refuse: this node has just voted for another replica of its master")
	s.asks("a", 8, "grant")
	s.now = s.now.Add(20*time.Second - 1)
	s.asks("b", 9, "refuse: this node has just voted for another replica of its master")
	s.now = s.now.Add(1)
	s.asks("b", 9, "grant")
}

func TestAnEarlyRequestIsHeldUntilTheMasterHasFailedAndItsLeaseIsOver(t *testing.T) {
	s := newScene(t)
	s.master.Failed, s.master.LeasedUntil = false, s.now.Add(time.Second)
	s.asks("a", 6, "hold: its master has not failed")
	s.master.Failed = true
	s.now = s.asks("a", 6, "hold: its master may still hold a lease").Until
	s.asks("a", 6, "grant")
}

func TestOnlyAnInSyncReplicaGetsAVoteUnlessThereIsNoSuchSet(t *testing.T) {
	s := newScene(t)
	s.asks("c", 6, "hold: it is not in the in-sync set")
	s.master.Failed, s.master.Yields = false, true
	s.asks("c", 6, "hold: it is not in the in-sync set")
	s.master.Record = nil
	s.asks("c", 6, "grant")
}

func TestAManualFailoverIsNeverHeldButMayBeRefused(t *testing.T) {
	s := newScene(t)
	s.manual, s.master.Failed, s.master.LeasedUntil = true, false, s.now.Add(time.Second)
	s.asks("c", 6, "grant")
	s.master.LostSlots = func() bool { return true }
	s.asks("c", 7, "refuse: a slot that it claims has a newer owner")
	s.master = nil
	s.asks("c", 7, "refuse: it is not a replica of a known master")
	s.voter.EpochTaken = true
	s.asks("c", 7, "refuse: a master holds that epoch already")
	s.voter.Votes = false
	s.asks("c", 7, "refuse: this node is no voter")
}
