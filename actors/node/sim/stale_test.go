package sim

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

func (n *node) restart() {
	n.kill()
	n.start()
}

func TestARestartedVoterGivesNoLeaseToTheMasterThatItVotedToReplace(t *testing.T) {
	s, n := begin(t, 3, 1)
	s.watch(func(p sent) bool { return p.Type == bus.AuthAck || p.Type == bus.AuthRequest && p.to != n[1] })
	s.do(n[3], msg.Failover{Force: true})
	s.within(moment, "a vote", func() bool { return len(s.packetsOf(bus.AuthAck)) == 1 })
	n[3].kill()
	s.cut(n[2], n[0])
	n[1].restart()
	n[0].config.TrustRestoredData = true
	n[0].restart()
	promised := func() bool {
		return slices.ContainsFunc(s.sent, func(p sent) bool { return p.from == n[1] && p.to == n[0] && p.Troupe.Promise > 0 })
	}
	s.watch(nil)
	s.never(timeout-moment, "a promise", promised)
	s.within(timeout, "a promise", promised)
	s.advance(2 * timeout)
	require.NotContains(t, string(n[1].disk), "votedToReplace")
}

func TestARestartedMasterWaitsOutTheVoteThatItGaveItsReplica(t *testing.T) {
	s, n := begin(t, 3, 1)
	s.watch(func(p sent) bool { return p.Type == bus.AuthAck || p.Type == bus.AuthRequest && p.to != n[0] })
	s.do(n[3], msg.Failover{})
	s.within(moment, "a vote", func() bool { return len(s.packetsOf(bus.AuthAck)) == 1 })
	n[0].restart()
	s.never(timeout-moment, "a write", n[0].writable)
}

func TestARestartedNodeDoesNotVouchForASlotThatItsOwnerLetGo(t *testing.T) {
	s, n := begin(t, 3, 0)
	source, target, witness := n[0], n[1], n[2]
	s.openMove(moved, source, target)
	s.watch(func(p sent) bool { return p.from == target && p.to == witness })
	s.setSlot(target, moved, msg.Assign, target)
	s.advance(moment)
	s.do(source, msg.BumpEpoch{})
	s.advance(moment)
	source.freeze()
	witness.restart()
	s.watch(nil)
	s.never(timeout/2, "the target loses the slot", func() bool { return !target.view().Serves(moved) })
	source.thaw()
	s.settledOn(target)
}

func TestASuccessorDoesNotInheritASlotThatHasMovedOn(t *testing.T) {
	s, n := begin(t, 5, 1)
	source, target, successor := n[0], n[1], n[5]
	s.openMove(moved, source, target)
	s.watch(func(p sent) bool {
		return p.to == successor && (p.from == target && p.Type.Heartbeat() || p.from == source && p.Type == bus.Update)
	})
	s.setSlot(target, moved, msg.Assign, target)
	s.advance(moment)
	s.do(source, msg.BumpEpoch{})
	s.advance(timeout / 2)
	require.Equal(t, source.id, successor.view().Owner(moved).ID)
	for _, p := range s.sent {
		if p.from == successor && p.ConfigEpoch == source.me().ConfigEpoch {
			require.False(t, (*cluster.SlotSet)(p.Slots).Has(moved), "a replica passes on a claim that its master never made")
		}
	}
	source.kill()
	s.within(moment, "a failover", successor.writable)
	s.watch(nil)
	s.settledOn(target)
}

func TestASlotThatIsAssignedOnlyOnItsOwnerReachesTheOtherNode(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.setSlot(n[0], moved, msg.Assign, n[1])
	s.settledOn(n[1])
}

func TestASlotThatIsAssignedToADeadMasterReachesItsSuccessor(t *testing.T) {
	s, n := begin(t, 3, 3, slowFailover)
	n[1].kill()
	s.setSlot(n[0], moved, msg.Assign, n[1])
	s.settledOn(n[4])
}

func TestAReplicaDoesNotCountOnAPauseThatItsMasterForgotInARestart(t *testing.T) {
	s, n := begin(t, 3, 1)
	s.watch(func(p sent) bool { return p.Type == bus.AuthRequest })
	s.do(n[3], msg.Failover{})
	s.within(moment, "a campaign", func() bool { return len(s.packetsOf(bus.AuthRequest)) > 0 })
	s.watch(func(p sent) bool { return p.from == n[0] && p.to == n[3] })
	n[0].restart()
	s.never(3*timeout, "two writers", func() bool { return n[0].writable() && n[3].writable() })
	s.watch(nil)
	s.converge()
}

func TestATakeoverLeavesAloneTheShardThatItsMasterCameFrom(t *testing.T) {
	s, n := begin(t, 3, 2)
	origin, replaced, mover, usurper := n[0], n[1], n[3], n[4]
	s.watch(func(p sent) bool { return p.from == mover && p.to == usurper })
	s.do(mover, msg.Replicate{Master: replaced.id})
	s.within(4*timeout, "a member", func() bool { return replaced.sees(mover, cluster.InSync) })
	s.do(mover, msg.Failover{Force: true})
	s.within(4*timeout, "the news from others", func() bool { return usurper.follows(mover) })
	require.Equal(t, mover.me().ShardID, usurper.me().ShardID)

	s.reckless, s.overruled = true, true
	s.do(usurper, msg.Failover{Takeover: true})
	require.Equal(t, usurper.id, usurper.view().Owner(s.anchors[1]).ID)
	require.Equal(t, origin.id, usurper.view().Owner(s.anchors[0]).ID)
}
