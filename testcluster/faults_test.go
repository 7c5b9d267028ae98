package testcluster_test

import (
	"strings"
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

			client := connect(t, c)
			served := func() bool { return client.Get(t.Context(), "k").Val() == "before" }
			require.Eventually(t, served, time.Minute, 10*time.Millisecond)

			fault[0](c, master)
			c.Settle()
			require.Same(t, replica, c.Owner("k"))
			// With go-redis's defaults this takes a minute.
			require.Eventually(t, served, 45*time.Second, 10*time.Millisecond)
			require.Equal(t, "before", do(t, replica, "SET", "k", "after", "GET"))

			fault[1](c, master)
			c.Settle()
			require.Equal(t, []*testcluster.Node{master}, replica.Replicas())
			c.FailOver(master)
			require.Equal(t, "after", do(t, master, "GET", "k"))
		})
	}
}

func TestASettledClusterSurvivesTheNextKill(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 3, Replicas: 1, Transport: "tcp"})
	for _, victim := range c.Masters() {
		victim.Kill()
		c.Settle()
		for _, master := range c.Masters() {
			if len(master.Replicas()) > 0 {
				voters := strings.Split(master.Info("in_sync_voters"), ",")
				require.Len(t, voters, 3)
				require.NotContains(t, voters, victim.ID())
			}
		}
	}
}

func TestEveryReplicaIsInSyncOnceStarted(t *testing.T) {
	t.Parallel()
	// The timeout keeps a busy machine from dropping a replica before it is looked at.
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Replicas: 1, Transport: "tcp", Config: map[string]string{"replica-ack-timeout": "60000"}})
	c.AddNode(c.AddNode(nil))
	for _, n := range c.Nodes() {
		require.Equal(t, "1", n.Info("in_sync"))
		require.Equal(t, "1", n.Info("in_sync_replicas"))
	}
}

func TestWhatARestartOfAWholeShardKeeps(t *testing.T) {
	for name, c := range map[string]struct {
		config map[string]string
		want   any
	}{
		"by default":       {nil, nil},
		"with appendonly":  {map[string]string{"appendonly": "yes"}, "v"},
		"with promise off": {map[string]string{"replica-ack": "none"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := testcluster.Start(t, testcluster.Options{Replicas: 1, Transport: "tcp", Config: c.config})
			do(t, cluster.Owner("k"), "SET", "k", "v")
			cluster.RestartAll()
			cluster.Settle()
			require.Equal(t, c.want, do(t, cluster.Owner("k"), "GET", "k"))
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
