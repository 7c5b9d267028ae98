package persistence_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func do(t *testing.T, n *testcluster.Node, args ...any) any {
	t.Helper()
	reply, err := n.Do(args...)
	require.NoError(t, err, args)
	return reply
}

func await(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 2*time.Millisecond)
}

func awaitCopy(t *testing.T, master, replica *testcluster.Node) {
	t.Helper()
	await(t, func() bool {
		digest, err := replica.Do("debug", "digest")
		return err == nil && replica.Info("master_link_status") == "up" && digest == do(t, master, "debug", "digest")
	})
}

func startShard(t *testing.T, appendOnly string) (c *testcluster.Cluster, master, replica *testcluster.Node) {
	c = testcluster.Start(t, testcluster.Options{Replicas: 1, Transport: "tcp", Config: map[string]string{"appendonly": appendOnly}})
	return c, c.Nodes()[0], c.Nodes()[1]
}

func TestARestartedReplicaResumes(t *testing.T) {
	t.Parallel()
	for _, appendOnly := range []string{"yes", "no"} {
		_, master, replica := startShard(t, appendOnly)
		for round := range 2 {
			do(t, master, "incr", "n")
			do(t, master, "publish", "channel", "in the stream or not")
			awaitCopy(t, master, replica)
			await(t, func() bool { return replica.Info("aof_rewrite_in_progress") == "0" })
			if appendOnly == "no" {
				do(t, replica, "save")
			}
			do(t, master, "incr", "n")
			replica.Kill()
			do(t, master, "incr", "n")
			replica.Restart()
			awaitCopy(t, master, replica)
			assert.Equal(t, "1", master.Info("sync_full"))
			assert.Equal(t, fmt.Sprint(round+1), master.Info("sync_partial_ok"))
		}
	}
}

func TestAReplicasLogFollowsAFullSyncAndAPromotion(t *testing.T) {
	t.Parallel()
	c, master, replica := startShard(t, "yes")
	replica.Kill()
	do(t, master, "set", "synced", 1)
	do(t, master, "debug", "change-repl-id")
	replica.Restart()
	awaitCopy(t, master, replica)

	client := redis.NewClient(&redis.Options{Addr: master.Addr(), PoolSize: 1, ReadTimeout: time.Minute})
	defer client.Close()
	require.NoError(t, client.Set(t.Context(), "streamed", 1, 0).Err())
	assert.Equal(t, []any{int64(1), int64(1)}, client.Do(t.Context(), "waitaof", 1, 1, 0).Val())
	assert.Equal(t, []any{int64(1), int64(1)}, client.Do(t.Context(), "waitaof", 1, 2, 1).Val(), "a timeout tells how many there are")
	_, err := replica.Do("waitaof", 1, 0, 0)
	assert.ErrorContains(t, err, "WAITAOF cannot be used with replica instances")

	c.FailOver(replica)
	master.Kill()
	do(t, replica, "set", "promoted", 1)
	replica.Restart()
	await(t, func() bool { keys, _ := replica.Do("dbsize"); return keys == int64(3) })
}

func TestABackupIsRestoredAsTheManualSays(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Replicas: 1, Transport: "tcp",
		Config: map[string]string{"appendonly": "yes", "cluster-trust-restored-data": "yes"}})
	master, replica := c.Nodes()[0], c.Nodes()[1]
	do(t, master, "set", "k", "backed up")
	do(t, master, "save")
	do(t, master, "set", "k", "a mistake")
	awaitCopy(t, master, replica)
	replica.Kill()
	master.Kill()
	require.NoError(t, os.RemoveAll(filepath.Join(master.Dir(), "appendonlydir")))
	master.Restart()
	replica.Restart()
	c.Settle()
	awaitCopy(t, master, replica)
	assert.Equal(t, "backed up", do(t, master, "get", "k"))
}

func TestKeysThatExpireWhileTheNodeIsDownStayGone(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Transport: "tcp", Config: map[string]string{"appendonly": "yes"}})
	n := c.Nodes()[0]
	do(t, n, "set", "{k}gone", 1, "ex", 100)
	do(t, n, "incr", "{k}gone")
	do(t, n, "set", "{k}kept", 1, "ex", 100)
	do(t, n, "persist", "{k}kept")
	n.Kill()
	c.AdvanceClock(time.Hour)
	n.Restart()
	c.Settle()
	assert.Equal(t, []any{nil, "1"}, do(t, n, "mget", "{k}gone", "{k}kept"))
}

func TestFunctionsCountAsChanges(t *testing.T) {
	t.Parallel()
	n := testcluster.Start(t, testcluster.Options{Transport: "tcp"}).Nodes()[0]
	do(t, n, "function", "load", "#!lua name=l\nredis.register_function('f', function() end)")
	assert.Equal(t, "1", n.Info("rdb_changes_since_last_save"))
}

func TestAShardOnDefaultsOutlivesACrashOfAllItsNodes(t *testing.T) {
	t.Parallel()
	for _, restart := range []func(*testcluster.Node){(*testcluster.Node).Restart, (*testcluster.Node).Reboot} {
		c := testcluster.Start(t, testcluster.Options{Replicas: 1, Transport: "tcp", Config: map[string]string{"save": "3600 1"}})
		for _, n := range c.Nodes() {
			do(t, n, "save")
		}
		do(t, c.Owner("k"), "set", "k", "v")
		for _, n := range c.Nodes() {
			n.Kill()
		}
		for _, n := range c.Nodes() {
			restart(n)
		}
		c.Settle()
		assert.Equal(t, "v", do(t, c.Owner("k"), "get", "k"))
	}
}

func TestASnapshotFromBeforeAFullSyncIsSuperseded(t *testing.T) {
	t.Parallel()
	c, master, replica := startShard(t, "yes")
	do(t, master, "set", "k", "old")
	do(t, replica, "save")
	replica.Kill()
	do(t, master, "set", "k", "new")
	do(t, master, "debug", "change-repl-id")
	replica.Restart()
	c.Settle()
	awaitCopy(t, master, replica)
	await(t, func() bool { return replica.Info("aof_rewrite_in_progress") == "0" })
	replica.Restart()
	awaitCopy(t, master, replica)
	assert.Equal(t, "2", master.Info("sync_full"))
}
