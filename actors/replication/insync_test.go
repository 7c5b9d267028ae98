package replication_test

import (
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

// patient keeps a replica in the set for longer than any test runs, unless its link closes.
var patient = map[string]string{"replica-ack-timeout": "600000", "cluster-node-timeout": "600000"}

// threeShards returns the shard that owns the tag {k}, with its replicas in sync. The other two have no replica, and only vote.
func threeShards(t *testing.T, replicas int, configs ...map[string]string) (*testcluster.Cluster, *testcluster.Node, []*testcluster.Node) {
	t.Parallel()
	config := map[string]string{"cluster-allow-replica-migration": "no"}
	for _, each := range configs {
		maps.Copy(config, each)
	}
	c := testcluster.Start(t, testcluster.Options{Masters: 3, Transport: "tcp", Config: config})
	master := c.Owner("k")
	var added []*testcluster.Node
	for range replicas {
		added = append(added, c.AddNode(master))
	}
	if config["replica-ack"] != "none" {
		awaitInSync(t, master, added...)
	}
	return c, master, added
}

func awaitInSync(t *testing.T, master *testcluster.Node, replicas ...*testcluster.Node) {
	t.Helper()
	eventually(t, "the in-sync set", func() bool {
		members := master.Info("in_sync_members")
		for _, replica := range replicas {
			if !strings.Contains(members, replica.ID()) || replica.Info("in_sync") != "1" {
				return false
			}
		}
		return strings.HasPrefix(members, master.ID()) && strings.Count(members, ",") == len(replicas)
	})
}

func awaitKey(t *testing.T, n *testcluster.Node, want string) {
	t.Helper()
	var got any
	eventually(t, "the node serves the key", func() bool {
		var err error
		got, err = n.Do("GET", "k")
		return err == nil
	})
	require.Equal(t, want, got)
}

func TestAReplyWaitsForAFrozenReplicaWhateverAPoserSays(t *testing.T) {
	_, master, replicas := threeShards(t, 1, patient)
	replica := replicas[0]
	require.Equal(t, []string{"on", "1"}, []string{master.Info("reply_promise"), master.Info("in_sync_replicas")})
	require.Regexp(t, `^ip=.*,state=online,offset=\d+,lag=\d+,in_sync=1$`, master.Info("slave0"))

	poser := dial(t, master)
	require.Contains(t, poser.ask("REPLHELLO stranger nonce"), "has not heard")
	require.Contains(t, poser.ask("REPLHELLO "+replica.ID()+" "+strings.Repeat("n", 65)), "nonce is longer")
	_, mastersProof, _ := strings.Cut(poser.ask("REPLHELLO "+replica.ID()+" nonce"), " ")
	require.Contains(t, poser.ask("REPLCONF proof "+mastersProof), "not the proof")
	require.Contains(t, poser.ask("PSYNC ? -1"), "+FULLRESYNC")
	var size int64
	_, err := fmt.Sscanf(poser.line(), "$%d", &size)
	require.NoError(t, err)
	_, err = io.CopyN(io.Discard, poser.in, size)
	require.NoError(t, err)

	replica.Freeze()
	writer := dial(t, master)
	fmt.Fprint(writer, "SET k 1\r\n")
	for poser.line() != "SET" {
	}
	end := master.Info("master_repl_offset")
	eventually(t, "the master hears the poser", func() bool {
		fmt.Fprintf(poser, "REPLCONF COPY 1\r\nREPLCONF ACK %s\r\n", end)
		return strings.Contains(master.Info("slave1"), "offset="+end+",")
	})
	require.Regexp(t, "in_sync=0$", master.Info("slave1"))
	require.NotEqual(t, "0", master.Info("commit_lag_bytes"))
	require.Equal(t, "1", master.Info("replies_held"))

	replica.Thaw()
	require.Equal(t, "+OK", writer.line())
	require.EqualValues(t, 1, do(t, replica, "DBSIZE"))
	awaitInSync(t, master, replica)
}

func TestAFrozenReplicaLeavesTheSetAndRejoins(t *testing.T) {
	_, master, replicas := threeShards(t, 1)
	replicas[0].Freeze()
	do(t, master, "SET", "k", 1)
	awaitInSync(t, master)
	replicas[0].Thaw()
	awaitInSync(t, master, replicas...)
	require.EqualValues(t, 1, do(t, replicas[0], "DBSIZE"))
	require.Equal(t, "1", master.Info("sync_full"))
}

func TestAKilledReplicaLeavesTheSetWithoutATimeoutAndRejoins(t *testing.T) {
	_, master, replicas := threeShards(t, 2, patient)
	replicas[0].Kill()
	do(t, master, "SET", "k", 1)
	require.EqualValues(t, 1, do(t, replicas[1], "DBSIZE"))
	awaitInSync(t, master, replicas[1])
	replicas[0].Restart()
	awaitInSync(t, master, replicas...)
	require.EqualValues(t, 1, do(t, replicas[0], "DBSIZE"))
}

func TestAStaleReplicaIsNotElected(t *testing.T) {
	c, master, replicas := threeShards(t, 1, map[string]string{"appendonly": "yes"})
	stale := replicas[0]
	do(t, master, "SET", "k", "old")
	stale.Freeze()
	do(t, master, "SET", "k", "new")
	c.Cut(master, stale)
	master.Kill()
	stale.Thaw()
	eventually(t, "the voters tell it that it is no member", func() bool { return stale.Info("in_sync") == "0" })
	eventually(t, "the shard waits for its master", func() bool {
		return stale.Info("reply_promise") == "waiting" && stale.Info("reply_promise_waiting_for") == master.ID()
	})
	require.Equal(t, "slave", stale.Info("role"))
	c.Heal()
	master.Restart()
	awaitKey(t, master, "new")
	awaitInSync(t, master, stale)
}

func TestWithReplicaAckNoneNoReplyWaits(t *testing.T) {
	_, master, replicas := threeShards(t, 1, patient, map[string]string{"replica-ack": "none"})
	require.Equal(t, "off", master.Info("reply_promise"))
	require.Contains(t, master.Info("reply_promise_reason"), "replica-ack")
	replicas[0].Freeze()
	writer := dial(t, master)
	require.Equal(t, []string{"+OK", ":0"}, []string{writer.ask("SET k 1"), writer.ask("WAIT 1 20")})
	replicas[0].Thaw()
	require.Equal(t, ":1", writer.ask("WAIT 1 0"))
}

func TestMinReplicasToWriteCountsInSyncReplicas(t *testing.T) {
	_, master, replicas := threeShards(t, 1, map[string]string{"min-replicas-to-write": "1", "min-replicas-max-lag": "3600"})
	replicas[0].Freeze()
	writer := dial(t, master)
	eventually(t, "a refusal", func() bool { return strings.HasPrefix(writer.ask("SET k 1"), "-NOREPLICAS") })
	require.Equal(t, []string{"1", "0"}, []string{master.Info("connected_slaves"), master.Info("min_slaves_good_slaves")})
	replicas[0].Thaw()
	eventually(t, "a write", func() bool { return writer.ask("SET k 1") == "+OK" })
}

func TestALimitedUserCanReplicate(t *testing.T) {
	c, master := shard(t, 0, map[string]string{"requirepass": "admin"})
	do(t, master, "ACL", "SETUSER", "replica", "on", ">c0py", "+psync", "+replconf", "+ping")
	replica := c.AddNode(nil)
	do(t, replica, "CONFIG", "SET", "masteruser", "replica", "masterauth", "c0py")
	do(t, replica, "CLUSTER", "REPLICATE", master.ID())
	awaitInSync(t, master, replica)
	require.Empty(t, do(t, master, "ACL", "LOG"))
}
