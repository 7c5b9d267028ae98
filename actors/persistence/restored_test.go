package persistence_test

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/node"
	"github.com/troupekv/troupe/plugins/standard"
	"github.com/troupekv/troupe/testcluster"
)

// Of two shards, the first has the key "b" and the second "a".
func startTwoShards(t *testing.T, replicas int, appendOnly string) (c *testcluster.Cluster, first, second *testcluster.Node) {
	c = testcluster.Start(t, testcluster.Options{Masters: 2, Replicas: replicas, Transport: "tcp", Config: map[string]string{"appendonly": appendOnly}})
	return c, c.Nodes()[0], c.Nodes()[1]
}

func backUp(t *testing.T, n *testcluster.Node) []byte {
	do(t, n, "save")
	backup, err := os.ReadFile(filepath.Join(n.Dir(), "dump.rdb"))
	require.NoError(t, err)
	return backup
}

func backupOfAllSlots(t *testing.T) []byte {
	n := testcluster.Start(t, testcluster.Options{Transport: "tcp"}).Nodes()[0]
	for _, key := range []string{"a", "{a}2", "b"} {
		do(t, n, "set", key, "restored")
	}
	return backUp(t, n)
}

func restore(t *testing.T, n *testcluster.Node, backup []byte) {
	n.Kill()
	require.NoError(t, os.RemoveAll(filepath.Join(n.Dir(), "appendonlydir")))
	require.NoError(t, os.WriteFile(filepath.Join(n.Dir(), "dump.rdb"), backup, 0o600))
}

// tryStart reports whether a node starts on the dir of one that is not running.
func tryStart(t *testing.T, n *testcluster.Node, flags ...string) error {
	listen := func() net.Listener {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		return listener
	}
	running, err := node.Start(node.Options{
		Args: append([]string{"--dir", n.Dir(), "--cluster-transport", "tcp"}, flags...), Plugins: standard.Plugins(),
		Log: io.Discard, Listener: listen(), BusListener: listen(),
	})
	if err == nil {
		running.Close()
	}
	return err
}

// awaitDropped waits through errors too, since a master that has just started may have no lease yet.
func awaitDropped(t *testing.T, n *testcluster.Node, key string) {
	t.Helper()
	await(t, func() bool {
		count, err := n.Do("cluster", "countkeysinslot", testcluster.Slot(key))
		return err == nil && count == int64(0)
	})
}

func TestABackupWithKeysOfOtherShardsStopsTheStart(t *testing.T) {
	t.Parallel()
	_, first, _ := startTwoShards(t, 0, "yes")
	backup := backupOfAllSlots(t)
	restore(t, first, backup)
	for range 2 {
		err := tryStart(t, first)
		require.ErrorContains(t, err, "dump.rdb holds 2 keys of other shards")
		require.ErrorContains(t, err, "restore it to a master that owns the slots")
		require.NoDirExists(t, filepath.Join(first.Dir(), "appendonlydir"))
	}
	require.NoError(t, tryStart(t, first, "--cluster-drop-other-shards-keys", "yes"))
}

func TestANodesOwnBackupFromBeforeAMoveStopsTheStart(t *testing.T) {
	t.Parallel()
	for _, appendOnly := range []string{"yes", "no"} {
		c, first, second := startTwoShards(t, 0, appendOnly)
		do(t, first, "set", "b", 1)
		backup := backUp(t, first)
		c.MoveSlot(testcluster.Slot("b"), second)
		if appendOnly == "no" {
			first.Kill()
			require.ErrorContains(t, tryStart(t, first, "--cluster-trust-restored-data", "yes"), "keys of other shards")
			first.Restart()
			do(t, first, "debug", "change-repl-id")
			backUp(t, first)
		}
		restore(t, first, backup)
		require.ErrorContains(t, tryStart(t, first), "keys of other shards", appendOnly)
	}
}

func TestANodeThatCrashedAfterAMoveStartsOnItsLastSnapshot(t *testing.T) {
	t.Parallel()
	c, first, second := startTwoShards(t, 0, "no")
	do(t, first, "set", "b", 1)
	do(t, first, "save")
	c.MoveSlot(testcluster.Slot("b"), second)
	first.Reboot()
	awaitDropped(t, first, "b")
	assert.Equal(t, "1", do(t, second, "get", "b"))
}

func TestRestoredKeysOutliveTheirSlotsGoingToAnotherShard(t *testing.T) {
	t.Parallel()
	c, first, second := startTwoShards(t, 1, "yes")
	successor, slot := c.Nodes()[2], testcluster.Slot("a")
	for _, n := range []*testcluster.Node{second, c.Nodes()[3], first, successor} {
		_, _ = n.Do("cluster", "delslots", slot) // A replica may have heard of it.
	}
	successor.Kill()
	require.NoError(t, os.RemoveAll(filepath.Join(successor.Dir(), "appendonlydir")))
	restore(t, first, backupOfAllSlots(t))
	first.Restart()
	successor.Restart()
	do(t, second, "cluster", "addslots", slot)
	c.Settle()

	const kept = "keeping restored keys"
	first.Restart()
	await(t, func() bool { return strings.Contains(first.Log(), kept) })
	c.Settle()
	c.FailOver(successor)
	await(t, func() bool { return strings.Contains(successor.Log(), kept) })
	do(t, second, "cluster", "migrateslots", "slotsrange", slot, slot, "node", successor.ID())
	await(t, func() bool { return strings.Contains(second.Log(), "the target holds restored keys") })
	c.MoveSlot(slot, successor)
	assert.Equal(t, []any{"restored", "restored"}, do(t, successor, "mget", "a", "{a}2"))
}

func TestRestoredKeysAreDeletedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Transport: "tcp"})
	owner, spare := c.Nodes()[0], c.AddNode(nil)
	for _, n := range c.Nodes() {
		do(t, n, "cluster", "flushslots")
	}
	_, _ = spare.Do("cluster", "delslotsrange", 0, 16383) // It may have heard of that.
	restore(t, spare, backupOfAllSlots(t))
	spare.Restart()
	do(t, owner, "cluster", "addslotsrange", 0, 16383)
	c.Settle()
	_, err := spare.Do("cluster", "replicate", owner.ID())
	require.ErrorContains(t, err, "the node must be empty")
	do(t, spare, "config", "set", "cluster-drop-other-shards-keys", "yes")
	awaitDropped(t, spare, "a")
}
