package sim

import (
	"bytes"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/migration/protocol"
	"github.com/troupekv/troupe/transport/bus"
)

func TestARemovedRuleIsCaught(t *testing.T) {
	for rule, c := range map[string]struct {
		sabotage
		verdict string
	}{
		"a vote is saved before it is sent":                  {sabotage{unsyncedVotes: true}, "votes twice"},
		"a reply waits until its position is committed":      {sabotage{unheldReplies: true}, "a reply is undone|a read is stale"},
		"a master waits until the smaller set is saved":      {sabotage{unsavedSets: true}, "a reply is undone|a read is stale"},
		"only a member of the in-sync set is elected":        {sabotage{anyCandidate: true}, "a reply is undone|a read is stale"},
		"a copy that has lost something is no more a member": {sabotage{forgetfulCopies: true}, "a reply is undone|a read is stale"},
		"reads check the lease":                              {sabotage{unleasedReads: true}, "a read is stale"},
	} {
		t.Run(rule, func(t *testing.T) {
			t.Parallel()
			// A lie can also keep the cluster from settling, which is not the point.
			verdict := regexp.MustCompile(c.verdict)
			for seed := range uint64(1000) {
				if _, err := run(Options{Seed: seed}, c.sabotage); err != nil && verdict.MatchString(err.Error()) {
					t.Log(err)
					return
				}
			}
			t.Errorf("no seed ends in %q", c.verdict)
		})
	}
}

func TestARemovedRuleOfMigrationIsCaught(t *testing.T) {
	asks := func(e protocol.Effect, command msg.Command) bool {
		ask, ok := e.(protocol.Ask)
		return ok && reflect.TypeOf(ask.Command) == reflect.TypeOf(command)
	}
	for rule, c := range map[string]struct {
		sabotage
		keyByKey uint64
	}{
		"a source pauses before the claim":          {sabotage{skipped: func(e protocol.Effect) bool { return e == protocol.Pause{} }}, 0},
		"an end that has lost the other bids":       {sabotage{skipped: func(e protocol.Effect) bool { return asks(e, msg.Bid{}) }}, 0},
		"a successor settles a recorded handover":   {sabotage{forgottenHandovers: true}, 0},
		"a target drops the copy of a key in doubt": {sabotage{skipped: func(e protocol.Effect) bool { return e == protocol.DropCopies{} }}, 1},
	} {
		t.Run(rule, func(t *testing.T) {
			t.Parallel()
			for seed := c.keyByKey; seed < 400; seed += 2 {
				if _, err := run(Options{Seed: seed, Moves: true}, c.sabotage); err != nil {
					t.Log(err)
					return
				}
			}
			t.Error("no seed fails")
		})
	}
}

// Of the first shard's voters, only its master and the second shard's save that
// its replica is out of sync. Then the second is replaced, and the first dies.
func TestVotersThatChangeWithoutTheOldOnesConsentAreCaught(t *testing.T) {
	for _, broken := range []bool{false, true} {
		s, n := begin(t, 3, 3)
		master, stale, witness, newVoter := n[0], n[3], n[1], n[4]
		// The record as the stale replica last saw it.
		old := s.newestRecord(master.shard)
		s.tap = func(_, to *node, packet *bus.Message) bool {
			if to == master || to == witness {
				return true
			}
			return !slices.ContainsFunc(packet.Extensions.Registers, func(g bus.Register) bool {
				return g.Shard == master.shard && g.Record.Ballot == old.Ballot && g.Record.Version > old.Version
			})
		}
		stale.detached = true
		s.advance(time.Second)
		s.do(newVoter, msg.Failover{})
		s.within(moment, "a new voter", newVoter.isMaster)
		witness.kill()
		master.kill()
		stale.kill()
		if broken {
			stale.swapVoter(witness, newVoter)
		}
		stale.start()
		s.await(3*timeout, func() bool { return false })
		if err := s.err; broken {
			s.err = nil
			require.ErrorContains(t, err, "a read is stale")
		} else {
			require.False(t, stale.isMaster())
		}
	}
}

// swapVoter has a node that is down count one voter in place of another, though no record says so.
func (n *node) swapVoter(old, next *node) {
	_, register, _ := bytes.Cut(n.disk, []byte(" register "+n.shard))
	n.disk = bytes.Replace(n.disk, register, bytes.Replace(register, []byte(old.id), []byte(next.id), 1), 1)
}
