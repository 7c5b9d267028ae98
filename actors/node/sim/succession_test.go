package sim

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

func (s *script) votersOf(n *node) (voters []*node) {
	for _, each := range s.nodes {
		if slices.Contains(s.newestRecord(n.shard).Voters, each.id) {
			voters = append(voters, each)
		}
	}
	return voters
}

// winUnheard has a replica win a manual failover, of which only the witnesses hear.
func (s *script) winUnheard(successor *node, witnesses ...*node) {
	s.t.Helper()
	s.watch(func(p sent) bool {
		return (p.from == successor && p.MasterID == "" || p.Type == bus.Update) && !slices.Contains(witnesses, p.to)
	})
	s.do(successor, msg.Failover{})
	s.within(moment, "a win", successor.isMaster)
	s.isolate(append(witnesses, successor)...)
	s.watch(nil)
}

func TestAShardsVotersFollowTheMastersOneAtATime(t *testing.T) {
	s, n := begin(t, 3, 3)
	require.Equal(t, n[:3], s.votersOf(n[2]))
	n[0].kill()
	s.within(moment, "new voters", func() bool { return slices.Equal(s.votersOf(n[2]), n[1:4]) })

	var sizes []int
	for _, p := range s.sent {
		if g := p.Extensions.Registers; p.from == n[2] && len(g) > 0 && g[0].Shard == n[2].shard {
			sizes = append(sizes, len(g[0].Record.Voters))
		}
	}
	require.Subset(t, sizes, []int{2, 3})
	s.advance(moment)
	n[2].kill()
	s.within(moment, "a failover that needs the new voter", n[5].writable)
}

func TestAShardThatLosesTwoOfThreeVotersSaysWhomItAwaits(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.watch(func(p sent) bool {
		return p.from == n[2] && slices.ContainsFunc(p.Extensions.Registers, func(g bus.Register) bool {
			return g.Shard == n[2].shard && len(g.Record.Voters) < 3
		})
	})
	n[0].kill()
	s.within(moment, "a failover", n[3].writable)
	require.Contains(t, n[2].view().Promise().Voters, n[0].id, "only a saved record counts")
	n[2].kill()
	s.watch(nil)
	s.never(5*timeout, "a failover", n[5].isMaster)
	require.ElementsMatch(t, []string{n[0].id, n[2].id}, n[5].view().Promise().WaitingFor)
	n[0].start()
	s.within(5*timeout, "a failover", n[5].writable)
}

func TestNoShardHasTwoMastersAfterAWinThatOneSideOfAPartitionMissed(t *testing.T) {
	for _, restart := range []bool{false, true} {
		s, n := begin(t, 3, 3)
		s.winUnheard(n[3], n[1], n[5])
		if restart {
			n[0].restart()
			n[2].restart()
		}
		s.never(10*timeout, "work by the replaced master", n[0].writable)
		s.heal()
		s.converge()
		require.True(t, n[0].follows(n[3]))
	}
}

func TestAManualFailoverCostsNoOtherMasterItsLease(t *testing.T) {
	s, n := begin(t, 3, 1)
	s.cut(n[1], n[2])
	s.advance(2 * timeout)
	s.do(n[3], msg.Failover{})
	s.never(2*timeout, "a refused write", func() bool { return !n[1].writable() || !n[2].writable() })
	require.True(t, n[3].writable())
}

func TestAMasterThatHandsOverRefusesNoClient(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.do(n[3], msg.Failover{})
	s.never(timeout, "CLUSTERDOWN", func() bool { return !n[0].view().Up() })
	require.True(t, n[3].writable())
}

func TestAMasterOutbidsACandidateThatDied(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.watch(func(p sent) bool { return p.Type == bus.AuthAck })
	s.do(n[3], msg.Failover{})
	s.within(moment, "the votes", func() bool { return len(s.packetsOf(bus.AuthAck)) == 3 })
	n[3].kill()
	s.watch(nil)
	s.within(convergenceBound, "the end of the pause", n[0].writable)
	n[1].kill()
	s.within(moment, "a failover that needs its vote", n[4].writable)
}

func TestACandidateThatRestartsAfterTakingTheRecordFinishesItsFailover(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.watch(func(p sent) bool { return p.to == n[3] && s.newestRecord(n[3].shard).Master == n[3].id })
	s.do(n[3], msg.Failover{Force: true})
	s.within(moment, "the master's retreat", func() bool { return n[0].view().Recovering() })
	n[3].restart()
	s.watch(nil)
	s.within(2*timeout, "the failover", n[3].writable)
	s.converge()
}

func TestAPausedMasterTakesNoEpochThatWouldBeatItsSuccessor(t *testing.T) {
	s, n := begin(t, 3, 1)
	s.openMove(moved+5461, n[1], n[0])
	s.winUnheard(n[3], n[2])
	result := s.try(n[0], msg.SetSlot{Slot: moved + 5461, Action: msg.Assign, Node: n[0].id})
	require.ErrorContains(t, result.Err, "may have been replaced")
	s.heal()
	s.converge()
	require.True(t, n[0].follows(n[3]))
}

func TestAReplacedMasterStaysReplacedWhateverItsEpoch(t *testing.T) {
	s, n := begin(t, 5, 1, func(c *msg.Config) { c.RequireFullCoverage = false })
	old, successor := n[0], n[5]
	s.isolate(old, n[1])
	for range 4 {
		for _, master := range []*node{n[1], old} {
			s.do(master, msg.BumpEpoch{})
			s.advance(moment / 10)
		}
	}
	s.within(timeout+moment, "a failover", successor.writable)
	require.Greater(t, old.me().ConfigEpoch, successor.me().ConfigEpoch)
	s.advance(moment)
	s.heal()
	s.converge()
	require.True(t, old.follows(successor))
}

func TestAMasterStaysReplacedThoughItsSuccessorIsOutOfReach(t *testing.T) {
	s, n := begin(t, 3, 3)
	old, successor := n[0], n[3]
	s.watch(func(p sent) bool { return p.from == successor && p.MasterID == "" })
	old.freeze()
	s.within(2*timeout, "a win", successor.isMaster)
	s.isolate(successor)
	s.watch(nil)
	old.thaw()
	s.never(3*timeout, "a reply from the old master", func() bool { return old.serves(false) })
	require.Equal(t, []string{successor.id}, old.view().Promise().WaitingFor)
	s.heal()
	s.converge()
}

func TestAWinnerOwesNothingToAMasterThatWasReplacedLongAgo(t *testing.T) {
	s, n := begin(t, 3, 4)
	n[6].reconfigure(noFailover)
	n[0].freeze()
	s.within(2*timeout, "the first failover", n[3].writable)
	n[6].reconfigure(func(c *msg.Config) { c.NoFailover = false })
	s.advance(2 * timeout)
	n[1].freeze()
	s.within(2*timeout, "the second failover", n[4].writable)
	s.advance(moment)
	n[3].kill()
	s.within(moment, "a failover that needs the second winner's vote", n[6].writable)
}

func TestAShardGoesOnWhenAnOperatorHasReplacedMostOfItsVoters(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.overruled = true
	for _, lost := range []*node{n[0], n[1], n[5]} {
		lost.powerOff()
	}
	s.advance(2 * timeout)
	s.do(n[3], msg.Failover{Takeover: true})
	s.do(n[4], msg.Failover{Takeover: true})
	s.within(timeout, "the surviving master", n[2].writable)
}

func TestTwoMastersOfOneShardWithOneEpochSettleOnOne(t *testing.T) {
	// The lower id takes the next epoch, so the shards try both orders.
	for shard := range 4 {
		s, n := begin(t, 4, 4, noFailover)
		s.reckless, s.overruled = true, true
		old, usurper, source := n[shard], n[4+shard], n[(shard+1)%4]
		s.isolate(old, source, n[(shard+2)%4])
		s.do(usurper, msg.Failover{Takeover: true})
		slots := new(cluster.SlotSet)
		slots.Add(s.anchors[(shard+1)%4] + 1)
		s.do(old, msg.ClaimSlots{Slots: slots, From: source.id})
		require.Equal(t, usurper.view().Myself().ConfigEpoch, old.view().Myself().ConfigEpoch)
		s.advance(moment)
		s.isolate(old)
		s.advance(2 * timeout)
		s.heal()
		s.converge()
		require.Len(t, s.writers(s.anchors[shard]), 1)
	}
}
