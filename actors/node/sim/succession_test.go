package sim

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// winUnheard has a replica win a manual failover, of which only the witnesses hear.
func (s *script) winUnheard(heir *node, witnesses ...*node) {
	s.t.Helper()
	s.watch(func(p sent) bool {
		return (p.from == heir && p.MasterID == "" || p.Type == bus.Update) && !slices.Contains(witnesses, p.to)
	})
	s.do(heir, msg.Failover{})
	s.within(moment, "a win", heir.isMaster)
	s.isolate(append(witnesses, heir)...)
	s.watch(nil)
}

func TestOnlyOneSideOfAPartitionWorksAfterAWinThatTheOtherMissed(t *testing.T) {
	for name, restart := range map[string]bool{"running": false, "restarted": true} {
		t.Run(name, func(t *testing.T) {
			s, n := begin(t, 3, 3)
			s.winUnheard(n[3], n[1], n[5])
			if restart {
				n[0].restartWithData()
				n[2].restartWithData()
			}
			s.within(2*timeout, "the failover of a master on the far side", n[5].writable)
			s.never(10*timeout, "work on the side that missed the win", func() bool {
				return n[0].writable() || n[2].writable() || n[4].isMaster()
			})
			s.heal()
			s.converge()
			require.True(t, n[0].follows(n[3]) && n[2].follows(n[5]) && n[4].follows(n[1]))
		})
	}
}

func TestAMasterThatKnowsOfAWinWarnsOneThatStillCountsTheLoser(t *testing.T) {
	s, n := begin(t, 5, 5)
	s.watch(func(p sent) bool { return p.Type == bus.AuthRequest && (p.to == n[0] || p.to == n[1]) })
	s.isolate(n[0], n[1])
	s.do(n[5], msg.Failover{Force: true})
	s.reckless = true
	s.within(moment, "a win", func() bool { return n[2].view().Owner(0).ID == n[5].id })
	s.advance(timeout / 4)
	// n1 is left with two of four other masters: the replaced one, and one that knows better.
	delete(s.cuts, path{n[1], n[2]})
	delete(s.cuts, path{n[2], n[1]})
	for _, replica := range n[6:] {
		replica.kill()
	}
	s.advance(timeout)
	s.never(3*timeout, "a lease that rests on a replaced master", func() bool { return n[1].clock().Before(n[1].process.lease.Until) })
	require.True(t, slices.ContainsFunc(s.sent, func(p sent) bool { return p.from == n[2] && p.to == n[1] && p.Troupe.Promise > 0 }))
}

func TestAManualFailoverCostsNoOtherMasterItsLease(t *testing.T) {
	s, n := begin(t, 3, 1)
	s.cut(n[1], n[2])
	s.advance(2 * timeout)
	s.do(n[3], msg.Failover{})
	s.never(2*timeout, "a refused write", func() bool { return !n[1].writable() || !n[2].writable() })
	require.True(t, n[3].writable())
}

func TestAMasterCountsAgainOnceItHasOutlastedADeadCandidate(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.watch(func(p sent) bool { return p.Type == bus.AuthAck })
	s.do(n[3], msg.Failover{})
	s.within(moment, "the votes", func() bool { return len(s.packetsOf(bus.AuthAck)) == 3 })
	n[3].kill()
	s.watch(nil)
	s.within(convergenceBound, "the end of the pause", n[0].writable)
	s.advance(timeout)
	s.logged("has not been heard from")
	n[1].kill()
	s.within(moment, "a failover that needs its vote", n[4].writable)
	require.NotContains(t, string(n[2].disk), "backed "+n[3].id)
}

func TestAPausedMasterTakesNoEpochThatWouldBeatItsHeir(t *testing.T) {
	s, n := begin(t, 3, 1)
	s.openMove(moved+5461, n[1], n[0])
	s.winUnheard(n[3], n[2])
	result := s.try(n[0], msg.SetSlot{Slot: moved + 5461, Action: msg.Assign, Node: n[0].id})
	require.ErrorContains(t, result.Err, "may have been replaced")
	s.heal()
	s.converge()
	require.True(t, n[0].follows(n[3]))
}

func TestReplicasTakeOverFromMastersThatAllYieldAtOnce(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.advance(timeout)
	for _, master := range n[:3] {
		master.kill()
	}
	for _, master := range n[:3] {
		master.start()
	}
	s.within(timeout, "three failovers", func() bool { return n[3].writable() && n[4].writable() && n[5].writable() })
}

// The voters renew the old master's lease while its heir is out of reach. Then the two change places.
func TestALeaseRenewedInIgnoranceOfAWinIsHonoured(t *testing.T) {
	for name, c := range map[string]struct{ heirDies, votersRestart bool }{
		"by the heir": {}, "by the heir's successor": {heirDies: true},
		"by restarted voters": {votersRestart: true}, "by restarted voters and a successor": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			s, n := begin(t, 3, 4)
			old, heir, next := n[0], n[3], n[6]
			next.reconfigure(noFailover)
			s.watch(func(p sent) bool { return p.from == heir && p.MasterID == "" })
			old.freeze()
			s.within(2*timeout, "a win", heir.isMaster)
			s.isolate(heir)
			s.watch(nil)
			old.thaw()
			s.within(2*timeout, "the old master's lease", old.writable)
			s.advance(timeout / 2)
			s.heal()
			s.isolate(old)
			s.within(timeout/2, "news of the win", func() bool { return next.follows(heir) && n[1].sees(heir, cluster.Master) })
			if c.votersRestart {
				s.within(timeout/2, "news of the win", func() bool { return n[2].sees(heir, cluster.Master) })
				n[1].restartWithData()
				n[2].restartWithData()
				s.advance(moment)
			}
			winner := heir
			if c.heirDies {
				heir.kill()
				next.reconfigure(func(c *msg.Config) { c.NoFailover = false })
				winner = next
			}
			require.True(t, old.writable())
			s.within(3*timeout, "a new writer", winner.writable)
			require.False(t, old.writable())
			s.advance(timeout)
			require.NotContains(t, string(n[1].disk), "overruled")
		})
	}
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

func TestTwoMastersOfOneShardWithOneEpochSettleOnOne(t *testing.T) {
	// The lower id takes the next epoch, so the shards try both orders.
	for shard := range 4 {
		s, n := begin(t, 4, 4, noFailover)
		s.reckless = true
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
