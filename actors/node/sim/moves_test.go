package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/transport/bus"
)

const moved = 7

func (s *script) setSlot(on *node, slot int, action msg.SlotAction, peer *node) {
	s.t.Helper()
	s.do(on, msg.SetSlot{Slot: slot, Action: action, Node: peer.id})
	s.do(on, msg.AwaitReplicas{Timeout: time.Second})
}

func (s *script) openMove(slot int, source, target *node) {
	s.t.Helper()
	s.setSlot(target, slot, msg.Importing, source)
	s.setSlot(source, slot, msg.Migrating, target)
}

func (s *script) settledOn(owner *node) {
	s.t.Helper()
	s.advance(moment)
	s.converge()
	for _, n := range s.nodes {
		if n.running() {
			require.Equal(s.t, owner.id, n.view().Owner(moved).ID, n.name)
			require.Empty(s.t, n.view().Moves(), n.name)
		}
	}
}

func TestFinishingAnImportTakesANewHighestEpoch(t *testing.T) {
	s, n := begin(t, 3, 3)
	epoch := n[0].view().CurrentEpoch()
	s.openMove(moved, n[0], n[1])
	require.Equal(t, n[1].id, n[3].view().MigratingTo(moved).ID, "replicas know of an open move")
	require.Equal(t, n[0].id, n[4].view().ImportingFrom(moved).ID)
	s.setSlot(n[1], moved, msg.Assign, n[1])
	s.settledOn(n[1])
	require.Equal(t, epoch+1, n[2].view().Owner(moved).ConfigEpoch)
}

func TestAMoveThatOnlyTheSourceFinishesIsFinishedByTheTarget(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.openMove(moved, n[0], n[1])
	s.setSlot(n[0], moved, msg.Assign, n[1])
	s.settledOn(n[1])
}

func TestStableClosesAMove(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.openMove(moved, n[0], n[1])
	s.setSlot(n[0], moved, msg.Stable, n[0])
	s.setSlot(n[1], moved, msg.Stable, n[1])
	s.settledOn(n[0])
}

func TestAnOpenMoveSurvivesAFailoverOfBothEndsAndARestart(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.openMove(moved, n[0], n[1])
	for _, old := range n[:2] {
		old.kill()
		s.advance(moment)
		s.converge()
		old.start()
		s.converge()
	}
	s.quiet()
	for _, each := range n {
		each.kill()
	}
	s.restore()
	s.converge()
	source, target := n[3], n[4]
	require.Equal(t, target.id, source.view().MigratingTo(moved).ID)
	require.Equal(t, source.id, target.view().ImportingFrom(moved).ID)
	require.Equal(t, source.view().Moves(), n[0].view().Moves())
	s.setSlot(target, moved, msg.Assign, target)
	s.settledOn(target)
}

func TestASourceWithANewerEpochDoesNotWinTheSlotBack(t *testing.T) {
	s, n := begin(t, 3, 0)
	s.openMove(moved, n[0], n[1])
	s.watch(func(p sent) bool { return p.from == n[1] || p.from == n[0] && p.to == n[1] })
	s.do(n[1], msg.SetSlot{Slot: moved, Action: msg.Assign, Node: n[1].id})
	for slot := range 3 {
		s.do(n[0], msg.ClaimSlots{Slots: slotSet(16383 - slot), From: n[2].id})
	}
	s.watch(nil)
	s.never(timeout, "the target loses the slot", func() bool { return !n[1].view().Serves(moved) })
	s.settledOn(n[1])
}

func TestAMasterThatBumpedUnheardDoesNotTakeItsShardBack(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.isolate(n[0])
	s.do(n[0], msg.ClaimSlots{Slots: slotSet(16383), From: n[2].id})
	s.within(timeout+moment, "a failover", n[3].writable)
	require.ErrorContains(t, s.try(n[0], msg.ClaimSlots{Slots: slotSet(16382), From: n[2].id}).Err, "CLUSTERDOWN")
	s.heal()
	s.converge()
	require.True(t, n[3].view().Serves(0))
}

func TestAMasterThatLosesItsLastSlotStillAgreesToTheMove(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.anchors = nil
	rest := n[0].view().Slots(n[0].id)
	rest.Remove(moved)
	s.do(n[1], msg.ClaimSlots{Slots: &rest, From: n[0].id})
	s.openMove(moved, n[0], n[1])
	s.setSlot(n[1], moved, msg.Assign, n[1])
	s.within(moment, "the emptied shard joins the target's", func() bool { return n[0].follows(n[1]) && n[3].follows(n[1]) })
	s.setSlot(n[0], moved, msg.Assign, n[1])
	s.settledOn(n[1])
	require.Equal(t, hashslot.Count, n[1].me().SlotCount+n[2].me().SlotCount)
}

func TestWaitingForReplicas(t *testing.T) {
	s, n := begin(t, 3, 3)
	s.watch(func(p sent) bool { return p.from == n[3] && p.Type == bus.Pong })
	require.EqualError(t, s.try(n[0], msg.AwaitReplicas{Timeout: moment}).Err, "NOREPLICAS Not enough good replicas to write.")
	n[3].kill()
	s.do(n[0], msg.AwaitReplicas{Timeout: moment})
}

func TestANewMasterHoldsALeaseBeforeItHasSlots(t *testing.T) {
	s, n := begin(t, 5, 0, func(c *msg.Config) { c.NodeTimeout = time.Minute })
	newcomer := s.newNode()
	s.do(newcomer, msg.Meet{Address: n[0].address()})
	s.within(moment, "the cluster is up", func() bool { return newcomer.view().Up() })
	require.True(t, newcomer.clock().Before(newcomer.process.lease.Until))
}

func TestAReplicaKeepsAMoveOnTheSuccessorOfWhomItsMasterHasNotHeard(t *testing.T) {
	s, n := begin(t, 3, 3)
	source, target, replica, successor := n[0], n[1], n[3], n[4]
	s.openMove(moved, source, target)
	s.watch(func(p sent) bool {
		return p.to == source && (p.from == successor && p.MasterID == "" || p.Type == bus.Update)
	})
	target.kill()
	s.within(moment, "news of the win", func() bool { return replica.view().MigratingTo(moved).ID == successor.id })
	s.openMove(moved+1, source, n[2]) // The master then sends all its moves, as it knows them.
	require.Equal(t, target.id, source.view().MigratingTo(moved).ID)
	require.Equal(t, successor.id, replica.view().MigratingTo(moved).ID)
}

func TestAMasterReturnsToItsShardThoughItsSuccessorHasMovedASlotAway(t *testing.T) {
	s, n := begin(t, 3, 3)
	old, successor, target := n[0], n[3], n[1]
	old.kill()
	s.within(moment, "a failover", successor.writable)
	s.advance(moment)
	s.do(target, msg.ClaimSlots{Slots: slotSet(moved), From: successor.id})
	s.advance(moment)
	s.watch(func(p sent) bool { return p.to == old && (p.from == target || p.About == target.id) })
	old.start()
	s.within(timeout, "news of the failover", func() bool { return old.me().SlotCount == 1 })
	s.never(moment, "a reply from the moved slot", func() bool { return old.serves(false) })
	s.watch(nil)
	s.converge()
	require.True(t, old.follows(successor))
}
