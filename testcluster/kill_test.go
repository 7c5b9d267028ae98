package testcluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

// busyKeys makes work last longer than a node takes to stop.
const busyKeys = 3000

func must(t *testing.T, n *testcluster.Node, args ...any) any {
	t.Helper()
	reply, err := n.Do(args...)
	require.NoError(t, err, args)
	return reply
}

// A node whose work outlives the actors that it needs never stops, and Kill then hangs.
func TestANodeCanBeKilledInTheMiddleOfAnyWork(t *testing.T) {
	for name, begin := range map[string][]any{
		"snapshot": {"BGSAVE"},
		"rewrite":  {"CONFIG", "SET", "appendonly", "yes"},
		"flush":    {"FLUSHALL", "ASYNC"},
		"eviction": {"CONFIG", "SET", "maxmemory-policy", "allkeys-lru", "maxmemory", "1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := testcluster.Start(t, testcluster.Options{Transport: "tcp"}).Nodes()[0]
			must(t, n, "DEBUG", "POPULATE", busyKeys)
			must(t, n, begin...)
			n.Kill()
			n.Restart()
			require.Equal(t, "PONG", must(t, n, "PING"))
		})
	}
}

func TestBothEndsOfAFullSyncCanBeKilled(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Replicas: 1, Transport: "tcp"})
	master, replica := c.Nodes()[0], c.Nodes()[1]
	replica.Kill()
	must(t, master, "DEBUG", "POPULATE", busyKeys)
	replica.Restart()
	require.Eventually(t, func() bool { return master.Info("sync_full") == "2" }, time.Minute, time.Millisecond)
	master.Kill()
	replica.Kill()
	master.Restart()
	replica.Restart()
	c.Settle()
}

func TestBothEndsOfASlotMoveCanBeKilled(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Transport: "tcp"})
	source, target := c.Nodes()[0], c.AddNode(nil)
	must(t, source, "DEBUG", "POPULATE", busyKeys)
	must(t, source, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 0, 16000, "NODE", target.ID())
	require.Eventually(t, func() bool {
		moves, err := source.Do("CLUSTER", "GETSLOTMIGRATIONS")
		return err == nil && !strings.Contains(fmt.Sprint(moves), "connecting")
	}, time.Minute, time.Millisecond)
	source.Kill()
	target.Kill()
	for _, n := range c.Nodes() {
		n.Restart()
		require.Equal(t, "PONG", must(t, n, "PING"))
	}
}
