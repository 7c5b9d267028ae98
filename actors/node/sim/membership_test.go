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

func TestSixNewNodesConvergeWithoutWaitingForAPing(t *testing.T) {
	for seed := range uint64(10) {
		w := newWorld(seed, nil)
		w.config.NodeTimeout = 15 * time.Second
		w.form(3, 3)
		w.await(time.Second, w.agreed)
		require.Less(t, w.now, moment, "seed %d: %s", seed, w.disagreement())
	}
}

func TestAChainOfMeetingsBecomesAFullMesh(t *testing.T) {
	s, _ := begin(t, 1, 0)
	for range 9 {
		s.addNode().start()
	}
	for i, n := range s.nodes[1:] {
		n.order(msg.Meet{Address: s.nodes[i].address()}, nil)
	}
	s.within(2*moment, "agreement", s.agreed)
	for _, n := range s.nodes {
		require.Len(t, s.do(n, msg.Inspect{}).Report.Links, 2*9, "a link each way with every peer")
	}
}

func TestAWholeClusterComesBackFromDisk(t *testing.T) {
	s, n := begin(t, 3, 3)
	id, before := n[0].id, n[0].view()
	for _, each := range n {
		each.kill()
	}
	s.restore()
	s.within(moment, "agreement", s.agreed)
	require.Equal(t, id, n[0].id)
	require.Equal(t, before.Ranges(), n[0].view().Ranges())
	require.Equal(t, before.CurrentEpoch(), n[0].view().CurrentEpoch())
	require.Equal(t, before.Myself().ConfigEpoch, n[0].me().ConfigEpoch)
	require.True(t, n[3].follows(n[0]))
}

func TestGossipToAPeerThatKnowsAllCoversThreeNodesAndEverySuspect(t *testing.T) {
	for _, size := range []int{6, 40} {
		s, n := begin(t, 3, size-3)
		dead := n[size-1]
		dead.kill()
		s.advance(moment)
		s.watch(nil)
		s.advance(timeout / 2)
		require.NotEmpty(t, s.packetsOf(bus.Ping))
		for _, ping := range s.packetsOf(bus.Ping) {
			require.Len(t, ping.Gossip, 3+1)
			require.True(t, slices.ContainsFunc(ping.Gossip, func(g bus.Gossip) bool { return g.ID == dead.id && g.Flags&bus.Suspected != 0 }))
			require.Equal(t, ping.from.me().MasterID, ping.MasterID)
		}
	}
}

func TestAHigherEpochIsAdoptedAndWinsTheSlot(t *testing.T) {
	s, n := begin(t, 3, 0)
	epoch := n[0].view().CurrentEpoch()
	s.do(n[1], msg.ClaimSlots{Slots: slotSet(7), From: n[0].id})
	s.advance(moment)
	for _, each := range n {
		require.Equal(t, epoch+1, each.view().CurrentEpoch())
		require.Equal(t, n[1].id, each.view().Owner(7).ID)
	}
}

func TestAStaleClaimantGetsAnUpdateAheadOfAPongThatRenewsNothing(t *testing.T) {
	s, n := begin(t, 3, 0)
	s.cut(n[1], n[0])
	s.do(n[1], msg.ClaimSlots{Slots: slotSet(7), From: n[0].id})
	s.within(timeout/2, "the old owner lets go", func() bool { return !n[0].view().Serves(7) })
	told := slices.DeleteFunc(s.sent, func(p sent) bool { return p.from != n[2] || p.to != n[0] || p.Type == bus.Ping })
	i := slices.IndexFunc(told, func(p sent) bool { return p.Type == bus.Update })
	require.Equal(t, n[1].id, told[i].About)
	told = told[i:]
	pong := told[slices.IndexFunc(told, func(p sent) bool { return p.Troupe.Echo != 0 })]
	require.Zero(t, pong.Troupe.Promise)
}

func TestEqualEpochsAreBrokenApartByID(t *testing.T) {
	_, n := begin(t, 2, 0)
	lower, higher := n[0], n[1]
	if lower.id > higher.id {
		lower, higher = higher, lower
	}
	require.EqualValues(t, 1, lower.me().ConfigEpoch)
	require.EqualValues(t, 0, higher.me().ConfigEpoch)
}

func TestAStrangersPingIsAnsweredButNotBelieved(t *testing.T) {
	s, n := begin(t, 3, 0)
	s.mayUncover = true
	s.do(n[2], msg.Reset{})
	s.watch(nil)
	s.never(2*timeout, "a reset node learns its old peers", func() bool { return len(n[2].view().Nodes()) > 1 })
	require.True(t, slices.ContainsFunc(s.packetsOf(bus.Pong), func(p sent) bool { return p.from == n[2] }))
}

func TestAHandshakeThatNobodyAnswersIsDropped(t *testing.T) {
	s, n := begin(t, 1, 0)
	s.do(n[0], msg.Meet{Address: cluster.Address{IP: "10.9.9.9", Port: 1, BusPort: 2}})
	require.Contains(t, s.do(n[0], msg.ListNodes{}).Text, " 10.9.9.9:1@2 handshake - ")
	s.do(n[0], msg.Meet{Address: n[0].address()})
	s.within(2*timeout, "both handshakes end", func() bool { return len(n[0].view().Nodes()) == 1 })
}

func TestAForgottenNodeStaysOutForTheWholeBan(t *testing.T) {
	s, n := begin(t, 3, 1, func(c *msg.Config) { c.NodeTimeout = 15 * time.Second })
	s.do(n[0], msg.Forget{Node: n[3].id})
	s.advance(moment)
	s.do(n[1], msg.Forget{Node: n[3].id}) // it has heard already
	s.never(70*time.Second, "it is back", func() bool { return n[0].knows(n[3]) || n[1].knows(n[3]) || n[2].knows(n[3]) })
	require.EqualError(t, s.try(n[0], msg.Forget{Node: n[3].id}).Err, "ERR Unknown node "+n[3].id)
}

func TestABanOutlastsGossipForSixtySeconds(t *testing.T) {
	s, n := begin(t, 3, 2, func(c *msg.Config) { c.NodeTimeout = 15 * time.Second })
	s.mayUncover = true
	s.do(n[1], msg.Forget{Node: n[0].id}) // its replica, n3, keeps it and gossips about it
	s.never(59*time.Second, "it is back", func() bool { return n[1].knows(n[0]) })
	s.within(20*time.Second, "it is back", func() bool { return n[1].knows(n[0]) })
}

func TestAForgottenNodeThatIsResetMayJoinAtOnce(t *testing.T) {
	s, n := begin(t, 3, 1)
	s.mayUncover = true
	s.do(n[0], msg.Forget{Node: n[3].id})
	s.do(n[3], msg.Reset{})
	s.advance(moment)
	s.do(n[3], msg.Meet{Address: n[1].address()})
	s.within(moment, "agreement", s.agreed)
	s.never(2*timeout, "it is dropped again", func() bool { return !s.agreed() })
}

func TestNodesWhoseAddressesAllChangedReuniteThroughASeed(t *testing.T) {
	for _, seeded := range []bool{false, true} {
		s, n := begin(t, 3, 3)
		for _, each := range n {
			each.kill()
			each.relocate()
			each.seeds, each.config.HasSeeds = n[4:5], seeded
		}
		s.restore()
		if seeded {
			s.within(timeout, "agreement", s.agreed)
		} else {
			s.never(3*timeout, "agreement", s.agreed)
		}
	}
}

func TestNodesThatSwapAddressesFindEachOther(t *testing.T) {
	s, n := begin(t, 3, 2)
	a, b := n[3], n[4]
	a.kill()
	b.kill()
	a.ip, b.ip = b.ip, a.ip
	s.byAddr[a.address().BusAddr()], s.byAddr[b.address().BusAddr()] = a, b
	s.restore()
	s.within(timeout, "agreement", s.agreed)
}

func TestAnnouncedNamesAndPortsSpreadAtOnce(t *testing.T) {
	s, n := begin(t, 2, 0)
	n[0].reconfigure(func(c *msg.Config) { c.Announce.Hostname, c.Announce.Port = "a.example", 7777 })
	n[1].reconfigure(func(c *msg.Config) { c.Endpoint = "hostname" })
	s.advance(moment)
	require.Equal(t, "a.example:7777", n[1].view().Owner(0).Redirect(false, false))
	require.Equal(t, "?:6379", n[1].me().Redirect(false, false))
}

func TestRefusedCommands(t *testing.T) {
	s, n := begin(t, 2, 1)
	master, other, replica := n[0], n[1], n[2]
	for _, c := range []struct {
		on      *node
		command msg.Command
		want    string
	}{
		{master, msg.Forget{Node: master.id}, "ERR I tried hard but I can't forget myself..."},
		{replica, msg.Forget{Node: master.id}, "ERR Can't forget my master!"},
		{master, msg.Replicate{Master: "x"}, "ERR Unknown node x"},
		{master, msg.Replicate{Master: master.id}, "ERR Can't replicate myself"},
		{other, msg.Replicate{Master: replica.id}, "ERR I can only replicate a master, not a replica."},
		{master, msg.Replicate{Master: other.id}, "ERR To set a master the node must be empty and without assigned slots."},
		{master, msg.Reset{HasKeys: true}, "ERR CLUSTER RESET can't be called with master nodes containing keys"},
		{master, msg.AddSlots{Slots: slotSet(9000)}, "ERR Slot 9000 is already busy"},
		{master, msg.SetConfigEpoch{Epoch: 9}, "ERR The user can assign a config epoch only when the node does not know any other node."},
		{master, msg.Failover{}, "ERR You should send CLUSTER FAILOVER to a replica"},
		{master, msg.ListNodes{Master: replica.id}, "ERR The specified node is not a master"},
		{replica, msg.SetSlot{Action: msg.Stable}, "ERR Please use SETSLOT only with masters."},
		{other, msg.SetSlot{Action: msg.Migrating, Node: master.id}, "ERR I'm not the owner of hash slot 0"},
		{master, msg.SetSlot{Action: msg.Importing, Node: other.id}, "ERR I'm already the owner of hash slot 0"},
		{master, msg.SetSlot{Action: msg.Migrating, Node: "x"}, "ERR I don't know about node x"},
		{master, msg.SetSlot{Action: msg.Migrating, Node: replica.id}, "ERR Target node is not a master"},
		{master, msg.SetSlot{Action: msg.Assign, Node: other.id, HasKeys: true}, "ERR Can't assign hashslot 0 to a different node while I still hold keys for this hash slot."},
		{other, msg.ClaimSlots{Slots: slotSet(0, 9000), From: master.id}, "ERR The slots no longer belong to node " + master.id},
	} {
		require.EqualError(t, s.try(c.on, c.command).Err, c.want)
	}
	require.Empty(t, s.disagreement())
}

func TestAHardResetTakesANewIdentity(t *testing.T) {
	s, n := begin(t, 3, 1)
	s.mayUncover = true
	s.do(n[3], msg.Reset{Hard: true})
	require.NotEqual(t, n[3].id, n[3].me().ID)
	require.True(t, n[3].isMaster())
	require.Zero(t, n[3].view().CurrentEpoch())
	s.within(2*timeout, "the old identity fails", func() bool { return n[0].sees(n[3], cluster.NoAddress) && n[0].sees(n[3], cluster.Failed) })
}
