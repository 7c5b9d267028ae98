package replication_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

func TestAReplicaWithoutItsShardsDataIsNotOfferedAndRedirectsReads(t *testing.T) {
	t.Parallel()
	slow := slowType{make(chan struct{}, 8), make(chan struct{})}
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Transport: "tcp", Plugins: func() []plugins.Plugin { return []plugins.Plugin{slow} }})
	master, other := c.Nodes()[0], c.Nodes()[1]
	fresh, moved := c.AddNode(nil), c.AddNode(other)
	do(t, other, "SET", "a", 1)
	do(t, master, "SLOW", "b")
	replicas := []*testcluster.Node{fresh, moved}
	for _, replica := range replicas {
		do(t, replica, "CLUSTER", "REPLICATE", master.ID())
	}
	<-slow.saving

	for _, replica := range replicas {
		for _, n := range c.Nodes() {
			eventually(t, "the replica is known, and not offered", func() bool {
				known := strings.Contains(fmt.Sprint(do(t, n, "CLUSTER", "REPLICAS", master.ID())), replica.ID())
				return known && !strings.Contains(fmt.Sprint(do(t, n, "CLUSTER", "SLOTS")), replica.ID())
			})
		}
		reader := dial(t, replica)
		reader.ask("READONLY")
		redirect := fmt.Sprintf("-MOVED %d %s", testcluster.Slot("b"), master.Addr())
		require.Equal(t, redirect, reader.ask("EXISTS b"))
		require.Equal(t, redirect, reader.ask(`EVAL_RO "return 1" 1 b`))
	}
	require.Equal(t, 2, strings.Count(fmt.Sprint(do(t, other, "CLUSTER", "SHARDS")), "loading"))

	close(slow.proceed)
	c.Settle()
	for _, replica := range replicas {
		require.Contains(t, fmt.Sprint(do(t, other, "CLUSTER", "SLOTS")), replica.ID())
		reader := dial(t, replica)
		reader.ask("READONLY")
		require.Equal(t, ":1", reader.ask("EXISTS b"))
	}
}
