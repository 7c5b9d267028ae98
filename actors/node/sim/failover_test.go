package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

func TestSilenceForTheTimeoutMakesANodeSuspectAndAMajorityFailsIt(t *testing.T) {
	s, n := begin(t, 3, 1)
	var lastWord time.Duration
	s.within(timeout, "a packet", func() bool {
		return slices.ContainsFunc(s.sent, func(p sent) bool { lastWord = p.at; return p.from == n[3] && p.to == n[0] })
	})
	n[3].freeze()
	s.never(lastWord+timeout-s.now-moment, "early suspicion", func() bool { return n[0].sees(n[3], cluster.Suspected) })
	s.within(2*moment, "FAIL everywhere", func() bool {
		return n[0].sees(n[3], cluster.Failed) && n[1].sees(n[3], cluster.Failed) && n[2].sees(n[3], cluster.Failed)
	})
	require.Equal(t, n[3].id, s.packetsOf(bus.Fail)[0].About)
	n[3].thaw()
	s.within(moment, "a failed replica is back at once", s.agreed)
}

func TestADeadLinkIsRebuiltBeforeTheTimeout(t *testing.T) {
	s, n := begin(t, 2, 0)
	for _, e := range n[0].process.ends() {
		e.unsent, e.far.unsent = []*bus.Message{{}}, []*bus.Message{{}} // nothing behind these ever leaves
	}
	s.never(3*timeout, "suspicion", func() bool { return n[0].sees(n[1], cluster.Suspected) || n[1].sees(n[0], cluster.Suspected) })
	require.True(t, n[0].writable())
}

func TestOneBrokenPairCausesNoFailover(t *testing.T) {
	for name, fault := range map[string]func(*world, *node, *node){"dropped": (*world).cut, "reset": (*world).refuse} {
		t.Run(name, func(t *testing.T) {
			s, n := begin(t, 3, 3)
			fault(s.world, n[0], n[1])
			fault(s.world, n[1], n[0])
			s.never(4*timeout, "an outage", func() bool { return !n[0].writable() || !n[1].writable() })
			require.True(t, n[0].sees(n[1], cluster.Suspected))
			require.Equal(t, 1, s.do(n[2], msg.CountReports{Node: n[1].id}).Number)
			require.Empty(t, s.packetsOf(bus.Fail))
		})
	}
}

func TestReportsExpire(t *testing.T) {
	s, n := begin(t, 3, 1, slowFailover)
	s.cut(n[1], n[3])
	s.cut(n[3], n[1])
	s.advance(2 * timeout)
	require.Equal(t, 1, s.do(n[0], msg.CountReports{Node: n[3].id}).Number)
	n[1].freeze()
	s.advance(2*timeout + moment)
	require.Zero(t, s.do(n[0], msg.CountReports{Node: n[3].id}).Number)
}

func TestACrashedMasterIsReplacedWhateverTheTimeout(t *testing.T) {
	s, n := begin(t, 3, 6, func(c *msg.Config) { c.NodeTimeout = time.Minute })
	n[0].kill()
	s.within(moment, "a new master", func() bool { return len(s.writers(0)) == 1 })
	successor := s.writers(0)[0]
	s.within(moment, "agreement", s.agreed)
	require.True(t, slices.ContainsFunc(s.packetsOf(bus.Pong), func(p sent) bool {
		return p.from == successor && p.Troupe.Echo == 0 && p.ConfigEpoch == successor.me().ConfigEpoch
	}), "the winner announces its epoch")
	n[0].start()
	s.within(moment, "the old master returns as a replica", func() bool { return n[0].follows(successor) && s.agreed() })
}

func TestWithoutFastFailoverACrashTakesTheTimeout(t *testing.T) {
	s, n := begin(t, 3, 3, slowFailover)
	n[0].kill()
	s.never(timeout/2, "a failover", n[3].isMaster)
	s.within(timeout/2+moment, "a failover", n[3].writable)
}

func TestAFrozenMasterIsReplacedAtTheTimeoutAndAcknowledgesNothingAfterwards(t *testing.T) {
	s, n := begin(t, 3, 3)
	n[0].freeze()
	s.within(timeout+moment, "a failover", n[3].writable)
	n[3].freeze() // so that only the voters can tell the old master
	n[0].thaw()
	s.never(timeout/2, "the old master takes a write", n[0].writable)
	require.True(t, n[0].follows(n[3]))
}

func TestAMasterBehindARejectingFirewallStopsAsItsLinksDrop(t *testing.T) {
	s, n := begin(t, 3, 3)
	for _, other := range n[1:] {
		s.refuse(n[0], other)
		s.refuse(other, n[0])
	}
	s.within(moment, "a failover", n[3].writable)
	require.False(t, n[0].writable())
}

func TestAMinorityIsDownAndElectsNobody(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.isolate(n[0], n[3], n[4])
	s.within(timeout, "writes stop", func() bool { return !n[0].writable() })
	s.never(3*timeout, "a failover in the minority", n[4].isMaster)
	require.False(t, n[0].view().Up())
	require.False(t, n[3].view().Up())
	s.heal()
	s.converge()
}

func TestUncoveredSlotsTakeTheClusterDownUnlessAllowed(t *testing.T) {
	s, n := begin(t, 3, 0)
	n[2].reconfigure(func(c *msg.Config) { c.RequireFullCoverage = false })
	n[0].kill()
	s.advance(moment)
	require.False(t, n[1].view().Up())
	require.True(t, n[2].writable())
	n[0].start()
	s.within(moment, "a master without replicas is back at once", s.agreed)
}

func TestShardsThatFailTogetherRecoverInOneRound(t *testing.T) {
	s, n := begin(t, 7, 7)
	for _, master := range n[:3] {
		master.kill()
	}
	s.within(2*moment, "three failovers", func() bool { return n[7].writable() && n[8].writable() && n[9].writable() })
	require.Len(t, s.asked, 3, "no candidate asks twice")
}

func TestTheFreshestReplicaCampaignsFirst(t *testing.T) {
	for fresh := range 3 {
		s, n := begin(t, 3, 9)
		replicas := []*node{n[3], n[6], n[9]}
		for i, replica := range replicas {
			replica.detached = i != fresh
		}
		s.advance(moment)
		n[0].kill()
		s.within(moment, "a failover", replicas[fresh].writable)
		require.Len(t, s.asked, 1)
	}
}

func TestReplicasThatSplitTheVoteDoNotKeepSplittingIt(t *testing.T) {
	s, n := begin(t, 5, 6)
	a, b := n[5], n[10]
	s.watch(func(p sent) bool { // each believes that it is the freshest, and reaches half of the voters
		return p.from == a && p.to == b || p.from == b && p.to == a ||
			p.Type == bus.AuthRequest && (p.from == a) == (p.to == n[1] || p.to == n[2])
	})
	s.advance(moment)
	n[0].kill()
	s.never(timeout/2, "a winner", func() bool { return a.isMaster() || b.isMaster() })
	require.NotEmpty(t, s.packetsOf(bus.AuthAck))
	s.watch(nil)
	s.within(5*timeout, "a winner", func() bool { return a.isMaster() || b.isMaster() })
}

func TestUnfitReplicasDoNotCampaign(t *testing.T) {
	for reason, spoil := range map[string]func(*script, *node){
		"never finished a sync": func(_ *script, n *node) {
			n.process.synced = false
			n.reconfigure(func(c *msg.Config) { c.ValidityFactor = 0 })
		},
		"cluster-replica-validity-factor": func(s *script, n *node) { n.process.linkedAt = s.now - 10*timeout - timeout - 11*time.Second },
		"cluster-replica-no-failover":     func(_ *script, n *node) { n.reconfigure(noFailover) },
	} {
		s, n := begin(t, 3, 3, ackNone)
		n[3].detached = true
		spoil(s, n[3])
		n[0].kill()
		s.never(2*timeout, "a campaign", func() bool { return len(s.asked) > 0 })
		s.logged(reason)
		s.do(n[3], msg.Failover{Force: true})
		s.within(moment, "a forced failover", n[3].writable)
	}
}

func TestTheRulesOfVoting(t *testing.T) {
	s, n := begin(t, 3, 6, noFailover)
	voter, first, second, foreign := n[1], n[3], n[6], n[5]
	epoch := voter.view().CurrentEpoch() + 10
	granted := func(candidate *node, epoch uint64, change func(*bus.Message)) bool {
		master := candidate.view().MyMaster()
		slots := candidate.view().Slots(master.ID)
		request := &bus.Message{Type: bus.AuthRequest, Header: bus.Header{
			CurrentEpoch: epoch, ConfigEpoch: master.ConfigEpoch, MasterID: master.ID, Slots: (*bus.Slots)(&slots),
		}}
		if change != nil {
			change(request)
		}
		s.watch(func(p sent) bool { return p.Type == bus.AuthAck })
		s.inject(candidate, voter, request)
		acks := s.packetsOf(bus.AuthAck)
		return len(acks) == 1 && acks[0].CurrentEpoch == epoch
	}
	force := func(m *bus.Message) { m.ForceAck = true }

	require.False(t, granted(first, epoch, nil), "the master has not failed")
	require.True(t, granted(foreign, epoch+1, force), "FORCEACK needs no failure")
	n[0].kill()
	s.advance(moment)
	require.False(t, granted(first, epoch, nil), "an old epoch")
	require.False(t, granted(first, epoch+1, nil), "a second vote in one epoch")
	voter.kill()
	voter.start()
	s.advance(timeout + moment)
	require.False(t, granted(first, epoch+1, force), "a second vote in one epoch, after a restart")
	s.do(voter, msg.ClaimSlots{Slots: slotSet(16383), From: n[2].id})
	require.False(t, granted(first, epoch+3, func(m *bus.Message) { (*cluster.SlotSet)(m.Slots).Add(16383) }), "a stale claim")
	require.True(t, granted(first, epoch+4, nil))
	require.False(t, granted(second, epoch+5, nil), "another replica of the same master")
	s.advance(2 * timeout)
	require.True(t, granted(second, epoch+6, nil), "twice the timeout later")
}

func TestAVoterWaitsOutTheLeaseThatItGave(t *testing.T) {
	s, n := begin(t, 3, 3)
	for _, to := range []*node{n[1], n[2], n[3]} { // a false accusation
		s.inject(n[4], to, &bus.Message{Type: bus.Fail, About: n[0].id})
	}
	s.isolate(n[0])
	require.NotEmpty(t, s.asked)
	require.Empty(t, s.packetsOf(bus.AuthAck))
	s.within(timeout, "a failover", n[3].writable)
	require.False(t, n[0].writable())
}

func TestManualFailoversLoseNothing(t *testing.T) {
	s, n := begin(t, 3, 3, func(c *msg.Config) { c.NodeTimeout = 15 * time.Second })
	master, replica := n[0], n[3]
	for range 4 {
		replica.detached = true
		s.advance(moment)
		s.do(replica, msg.Failover{})
		s.never(moment, "promotion before it has caught up", replica.isMaster)
		require.False(t, master.writable())
		paused := master.process.log
		replica.detached = false
		s.within(moment, "the swap", func() bool { return replica.writable() && s.agreed() })
		require.EqualValues(t, len(paused), replica.process.replication().PreviousOffset)
		require.False(t, master.process.paused)
		master, replica = replica, master
	}
}

func TestAManualFailoverThatStallsEndsAndWritesResume(t *testing.T) {
	s, n := begin(t, 3, 3)
	n[3].detached = true
	s.advance(moment)
	s.do(n[3], msg.Failover{})
	s.advance(6 * time.Second)
	n[3].detached = false
	s.within(4*time.Second+moment, "writes resume", n[0].writable)
	require.Empty(t, s.asked)
}

func TestTakeoverNeedsNoMajority(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.reckless = true
	n[0].kill()
	n[1].kill()
	s.advance(moment)
	require.EqualError(t, s.try(n[3], msg.Failover{}).Err, "ERR Master is down or failed, please use CLUSTER FAILOVER FORCE")
	s.do(n[3], msg.Failover{Force: true})
	s.never(timeout, "FORCE without a majority", n[3].isMaster)
	s.do(n[3], msg.Failover{Takeover: true})
	s.do(n[4], msg.Failover{Takeover: true})
	s.within(moment, "agreement", s.agreed)
}

func TestAStoppingMasterHandsOverToItsFreshestReplica(t *testing.T) {
	s, n := begin(t, 3, 4, func(c *msg.Config) { c.NodeTimeout = 15 * time.Second })
	n[3].detached = true
	s.advance(time.Second)
	start := s.now
	s.do(n[0], msg.AwaitReplicas{Timeout: time.Second})
	s.do(n[0], msg.Handover{})
	require.Less(t, s.now-start, moment)
	require.True(t, n[6].writable())
	s.do(n[4], msg.Handover{}) // a replica has nothing to hand over, and will take nothing
	s.advance(moment)
	require.ErrorContains(t, s.try(n[1], msg.Handover{}).Err, "no Troupe replica")
}

func TestASpareReplicaCoversAnyLoss(t *testing.T) {
	for victim := range 7 {
		s, n := begin(t, 3, 4)
		n[victim].kill()
		s.within(3*timeout, "a replica for every master", func() bool {
			covered := map[string]bool{}
			for _, each := range n {
				if each.running() && !each.isMaster() && each.source() != nil {
					covered[each.me().MasterID] = true
				}
			}
			return len(covered) == 3 && s.agreed()
		})
	}
}

func TestASpareReplicaRespectsItsSettings(t *testing.T) {
	for _, tune := range []func(*msg.Config){
		func(c *msg.Config) { c.MigrationBarrier = 2 },
		func(c *msg.Config) { c.AllowReplicaMigration = false },
	} {
		s, n := begin(t, 3, 4, tune)
		n[4].kill()
		s.never(4*timeout, "a move", func() bool { return !n[3].follows(n[0]) || !n[6].follows(n[0]) })
	}
}
