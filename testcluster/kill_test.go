package testcluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

// A node whose work outlives the actors that it needs never stops, and Kill then hangs.
func TestANodeCanBeKilledInTheMiddleOfAnyWork(t *testing.T) {
	const keys = 3000
	for name, begin := range map[string]func(c *testcluster.Cluster) (command []any){
		"snapshot": func(*testcluster.Cluster) []any { return []any{"BGSAVE"} },
		"rewrite":  func(*testcluster.Cluster) []any { return []any{"CONFIG", "SET", "appendonly", "yes"} },
		"flush":    func(*testcluster.Cluster) []any { return []any{"FLUSHALL", "ASYNC"} },
		"eviction": func(*testcluster.Cluster) []any {
			return []any{"CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", "1"}
		},
		"slot move": func(c *testcluster.Cluster) []any {
			return []any{"CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 0, 16000, "NODE", c.AddNode(nil).ID()}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Options{Transport: "tcp"})
			n := c.Nodes()[0]
			for _, command := range [][]any{{"DEBUG", "POPULATE", keys}, begin(c)} {
				_, err := n.Do(command...)
				require.NoError(t, err)
			}
			n.Kill()
			n.Restart()
			pong, err := n.Do("PING")
			require.NoError(t, err)
			require.Equal(t, "PONG", pong)
		})
	}
}

func TestBothEndsOfAFullSyncCanBeKilled(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Replicas: 1, Transport: "tcp"})
	master, replica := c.Nodes()[0], c.Nodes()[1]
	replica.Kill()
	_, err := master.Do("DEBUG", "POPULATE", 3000)
	require.NoError(t, err)
	replica.Restart()
	require.Eventually(t, func() bool { return master.Info("sync_full") == "2" }, time.Minute, time.Millisecond)
	master.Kill()
	replica.Kill()
	master.Restart()
	replica.Restart()
	c.Settle()
}
