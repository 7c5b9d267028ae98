package control_test

import (
	"testing"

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
