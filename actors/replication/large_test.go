package replication_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReplicaKeepsLargeValuesApartFromItsBufferAndItsLog(t *testing.T) {
	cluster, master := shard(t, 1, map[string]string{"repl-backlog-size": "16kb"})
	replica, value := cluster.Nodes()[1], strings.Repeat("0123456789", 1<<19)
	for _, command := range []string{"SET", "APPEND", "RPUSH"} {
		do(t, master, command, command, value)
		do(t, master, "SET", "next", strings.Repeat("y", 1<<20))
	}
	do(t, master, "SETRANGE", "SET", 100, "changed")
	awaitEqual(t, master, replica)
	require.Equal(t, "1", master.Info("sync_full"))
}
