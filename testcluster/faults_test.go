package testcluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func do(t *testing.T, n *testcluster.Node, args ...any) any {
	t.Helper()
	reply, err := n.Do(args...)
	require.NoError(t, err)
	return reply
}

func TestAReplicaTakesOverAndItsMasterComesBack(t *testing.T) {
	type step = func(*testcluster.Cluster, *testcluster.Node)
	for name, fault := range map[string][2]step{
		"kill": {
			func(_ *testcluster.Cluster, n *testcluster.Node) { n.Kill() },
			func(_ *testcluster.Cluster, n *testcluster.Node) { n.Restart() },
		},
		"freeze": {
			func(_ *testcluster.Cluster, n *testcluster.Node) { n.Freeze() },
			func(_ *testcluster.Cluster, n *testcluster.Node) { n.Thaw() },
		},
		"partition": {
			func(c *testcluster.Cluster, n *testcluster.Node) { c.Partition(n) },
			func(c *testcluster.Cluster, _ *testcluster.Node) { c.Heal() },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Options{Masters: 3, Transport: "tcp"})
			master := c.Owner("k")
			do(t, master, "SET", "k", "before")
			replica := c.AddNode(master)

			fault[0](c, master)
			c.Settle()
			require.Same(t, replica, c.Owner("k"))
			require.Equal(t, "before", do(t, replica, "SET", "k", "after", "GET"))

			fault[1](c, master)
			c.Settle()
			require.Equal(t, []*testcluster.Node{master}, replica.Replicas())
			c.FailOver(master)
			require.Equal(t, "after", do(t, master, "GET", "k"))
		})
	}
}

func TestAHeldSlotAnswersAskAndAnAddedNodeSharesTheClock(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Transport: "tcp", Config: map[string]string{"requirepass": "secret"}})
	source := c.Nodes()[0]
	c.AdvanceClock(24 * time.Hour)
	target := c.AddNode(nil)
	do(t, source, "MSET", "{k}moved", 1, "{k}left", 2)
	do(t, source, "EXPIREAT", "{k}left", time.Now().Add(25*time.Hour).Unix())

	finish := c.HoldSlot(testcluster.Slot("k"), target, "{k}moved")
	_, err := source.Do("GET", "{k}moved")
	require.ErrorContains(t, err, "ASK ")
	require.Equal(t, "2", do(t, source, "GET", "{k}left"))
	finish()
	require.Equal(t, []any{"1", "2"}, do(t, target, "MGET", "{k}moved", "{k}left"))
	require.Greater(t, do(t, target, "EXPIRETIME", "{k}left"), time.Now().Add(24*time.Hour).Unix())

	c.MoveSlot(testcluster.Slot("k"), source)
	c.AdvanceClock(2 * time.Hour)
	require.Equal(t, []any{"1", nil}, do(t, source, "MGET", "{k}moved", "{k}left"))
}

// BenchmarkStart times three masters and three replicas until they are ready, without their clean-up.
func BenchmarkStart(b *testing.B) {
	for _, transport := range []string{"nats", "tcp"} {
		b.Run(transport, func(b *testing.B) {
			for b.Loop() {
				t := new(exampleT)
				testcluster.Start(t, testcluster.Options{Masters: 3, Replicas: 1, Transport: transport})
				b.StopTimer()
				t.end()
				b.StartTimer()
			}
		})
	}
}
