package control_test

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func TestReplicateNoOneMakesAReplicaAnEmptyMasterAndLeavesAMasterAlone(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Replicas: 1, Transport: "tcp"})
	master, replica := c.Nodes()[0], c.Nodes()[1]
	fill(t, master)
	_, err := replica.Do("CLUSTER", "REPLICATE", "no", "two")
	require.ErrorContains(t, err, "wrong number of arguments")
	for _, n := range c.Nodes() {
		do(t, n, "CLUSTER", "REPLICATE", "no", "one")
	}
	awaitReply(t, replica, "^0$", "DBSIZE")
	awaitReply(t, master, replica.ID()+` \S+ master - `, "CLUSTER", "NODES")
	require.NotEqual(t, do(t, master, "CLUSTER", "MYSHARDID"), do(t, replica, "CLUSTER", "MYSHARDID"))
	do(t, master, "SET", key, "x")
	require.EqualValues(t, 1001, do(t, master, "DBSIZE"))
}

func TestReplicateNoOneAnswersOnceTheNodeIsEmpty(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Replicas: 1, Transport: "tcp", Config: patient("appendonly", "yes")})
	master, replica := c.Nodes()[0], c.Nodes()[1]
	fill(t, master)
	for range 3 {
		do(t, replica, "CLUSTER", "REPLICATE", "NO", "ONE")
		require.EqualValues(t, 0, do(t, replica, "DBSIZE"))
		do(t, replica, "CLUSTER", "REPLICATE", master.ID()) // The next round meets the full sync.
	}
	awaitReply(t, replica, "^1000$", "DBSIZE")
	do(t, replica, "CLUSTER", "REPLICATE", "NO", "ONE")
	awaitReply(t, replica, `aof_base_size:\d{1,3}\b`, "INFO", "persistence")
	replica.Restart()
	awaitReply(t, replica, `^\d+$`, "DBSIZE")
	require.EqualValues(t, 0, do(t, replica, "DBSIZE"))
}

func TestADeletedKeyDoesNotComeBackFromAFormerReplica(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Replicas: 1, Transport: "tcp", Config: patient()})
	master, replica := c.Nodes()[0], c.Nodes()[1]
	do(t, master, "SET", key, "x")
	do(t, replica, "CLUSTER", "REPLICATE", "NO", "ONE")
	awaitReply(t, master, replica.ID()+` \S+ master - `, "CLUSTER", "NODES")
	do(t, master, "DEL", key)
	c.HoldSlot(testcluster.Slot(key), replica)()
	awaitReply(t, replica, "^[01]$", "EXISTS", key)
	require.EqualValues(t, 0, do(t, replica, "EXISTS", key))
}

func TestReplicateNoOneUnderWritesInAClusterThatRunsItself(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Replicas: 1, SelfRunning: true, Transport: "tcp"})
	master := c.Masters()[0]
	replica, writer := master.Replicas()[0], master.Connect()
	var written atomic.Int64
	var done atomic.Bool
	var writing sync.WaitGroup
	writing.Go(func() {
		for ; !done.Load(); written.Add(1) {
			if _, err := writer.Do("SET", strconv.FormatInt(written.Load(), 10), "x"); !assert.NoError(t, err) {
				return
			}
		}
	})
	awaitWrites := func() {
		goal := written.Load() + 50
		assert.Eventually(t, func() bool { return written.Load() > goal }, time.Minute, time.Millisecond)
	}
	awaitWrites()
	_, err := replica.Do("CLUSTER", "REPLICATE", "NO", "ONE")
	awaitWrites()
	done.Store(true)
	writing.Wait()
	require.NoError(t, err)
	awaitReply(t, replica, "master_link_status:up", "INFO", "replication")
	c.Settle()
	require.EqualValues(t, written.Load(), do(t, replica, "DBSIZE"))
}
