package control_test

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/testcluster"
)

// key is in the first of three shards.
const key = "{b}"

func onBothTransports(t *testing.T, options testcluster.Options, test func(*testing.T, *testcluster.Cluster, []*testcluster.Node)) {
	t.Parallel()
	for _, transport := range []string{"nats", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			options := options
			options.Transport = transport
			c := testcluster.Start(t, options)
			test(t, c, c.Nodes())
		})
	}
}

func do(t *testing.T, n *testcluster.Node, args ...any) any {
	t.Helper()
	reply, err := n.Do(args...)
	require.NoError(t, err)
	return reply
}

// awaitReply waits until the command's reply or error matches the pattern.
func awaitReply(t *testing.T, n *testcluster.Node, pattern string, args ...any) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		reply, err := n.Do(args...)
		if err != nil {
			reply = err
		}
		assert.Regexp(c, pattern, fmt.Sprint(reply))
	}, time.Minute, 5*time.Millisecond)
}

func awaitLog(t *testing.T, n *testcluster.Node, text string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(n.Log(), text) }, time.Minute, 5*time.Millisecond, text)
}

// fill writes 1000 keys and waits for a replica to have them.
func fill(t *testing.T, master *testcluster.Node) {
	client := redis.NewClient(&redis.Options{Addr: master.Addr(), ReadTimeout: time.Minute})
	defer client.Close()
	conn := client.Conn()
	var pairs []any
	for i := range 1000 {
		pairs = append(pairs, key+strconv.Itoa(i), i)
	}
	require.NoError(t, conn.MSet(t.Context(), pairs...).Err())
	require.EqualValues(t, 1, conn.Wait(t.Context(), 1, time.Minute).Val())
}

func patient(config ...string) map[string]string {
	settings := map[string]string{"cluster-node-timeout": "60000"}
	for i := 0; i < len(config); i += 2 {
		settings[config[i]] = config[i+1]
	}
	return settings
}

func TestACrashedMasterIsReplacedLongBeforeTheTimeout(t *testing.T) {
	options := testcluster.Options{Masters: 3, Replicas: 1, Config: patient("cluster-node-timeout", "3600000")}
	onBothTransports(t, options, func(t *testing.T, c *testcluster.Cluster, n []*testcluster.Node) {
		master := c.Owner(key)
		replica := master.Replicas()[0]
		fill(t, master)
		master.Kill()
		c.Settle()
		require.EqualValues(t, 1000, do(t, replica, "DBSIZE"))
		do(t, replica, "SET", key, "new")
		require.Contains(t, do(t, n[1], "CLUSTER", "NODES"), " master,fail - ")
		master.Restart()
		c.Settle()
		require.Equal(t, []*testcluster.Node{master}, replica.Replicas())
		awaitReply(t, master, "^1001$", "DBSIZE")

		c.FailOver(master)
		require.Equal(t, "new", do(t, master, "GET", key))
		do(t, replica, "CLUSTER", "FAILOVER", "TAKEOVER")
		awaitReply(t, master, "^MOVED \\d+ "+replica.Addr(), "GET", key)
	})
}

func TestAMasterThatRestartsEmptyYieldsToItsReplica(t *testing.T) {
	options := testcluster.Options{Masters: 2, Replicas: 1, Config: patient("cluster-fast-failover", "no")}
	onBothTransports(t, options, func(t *testing.T, c *testcluster.Cluster, _ []*testcluster.Node) {
		master := c.Owner(key)
		replica := master.Replicas()[0]
		fill(t, master)
		master.Restart()
		c.Settle()
		require.Equal(t, replica, c.Owner(key))
		require.EqualValues(t, 1000, do(t, replica, "DBSIZE"))
		require.EqualValues(t, 1000, do(t, master, "DBSIZE"))
	})
}

func TestAReplicaThatNeverSyncedIsNotPromoted(t *testing.T) {
	options := testcluster.Options{Masters: 3, Config: patient("cluster-replica-validity-factor", "0")}
	onBothTransports(t, options, func(t *testing.T, c *testcluster.Cluster, n []*testcluster.Node) {
		do(t, n[0], "SET", key, "x")
		do(t, n[0], "CONFIG", "SET", "repl-diskless-sync-delay", "600")
		replica := c.AddNode(nil)
		do(t, replica, "CLUSTER", "REPLICATE", n[0].ID())
		awaitReply(t, replica, "reply_promise:on", "INFO", "replication")
		n[0].Kill()
		awaitLog(t, replica, "it is not in the in-sync set")
		require.Equal(t, "slave", replica.Info("role"))
		awaitReply(t, n[1], "^CLUSTERDOWN", "GET", "{c}")
		do(t, n[1], "CONFIG", "SET", "cluster-require-full-coverage", "no")
		do(t, n[1], "SET", "{c}", "x")
	})
}

func TestAMasterCutOffFromTheMajorityStopsAndIsReplaced(t *testing.T) {
	options := testcluster.Options{Masters: 3, Replicas: 1}
	onBothTransports(t, options, func(t *testing.T, c *testcluster.Cluster, _ []*testcluster.Node) {
		master := c.Owner(key)
		replica := master.Replicas()[0]
		fill(t, master)
		c.Partition(master)
		awaitReply(t, replica, "^OK$", "SET", key, "successor")
		_, err := master.Do("SET", key, "stale")
		require.ErrorContains(t, err, "CLUSTERDOWN")
		awaitReply(t, master, "cluster_state:fail", "CLUSTER", "INFO")
		do(t, master, "CONFIG", "SET", "cluster-allow-reads-when-down", "yes")
		require.Equal(t, "7", do(t, master, "GET", key+"7"))
		c.Heal()
		c.Settle()
		require.Equal(t, "successor", do(t, c.Owner(key), "GET", key))
	})
}

func TestOneBrokenPairIsOnlySuspected(t *testing.T) {
	onBothTransports(t, testcluster.Options{Masters: 3}, func(t *testing.T, c *testcluster.Cluster, n []*testcluster.Node) {
		c.Cut(n[0], n[1])
		awaitReply(t, n[0], n[1].ID()+` \S+ master,fail\? `, "CLUSTER", "NODES")
		awaitReply(t, n[2], "^1$", "CLUSTER", "COUNT-FAILURE-REPORTS", n[1].ID())
		awaitReply(t, n[0], "^OK$", "SET", key, "x")
		require.NotContains(t, do(t, n[2], "CLUSTER", "NODES"), "fail ")
		c.Heal()
		c.Settle()
	})
}

func TestAForgottenReplicaStaysOutUntilItIsMetAgain(t *testing.T) {
	options := testcluster.Options{Masters: 2, Config: patient("cluster-ping-interval", "10")}
	onBothTransports(t, options, func(t *testing.T, c *testcluster.Cluster, n []*testcluster.Node) {
		replica := c.AddNode(n[0])
		do(t, n[1], "CLUSTER", "FORGET", replica.ID())
		awaitReply(t, n[0], "cluster_known_nodes:2", "CLUSTER", "INFO")
		awaitReply(t, replica, `cluster_stats_messages_pong_received:\d{3}`, "CLUSTER", "INFO")
		require.NotContains(t, do(t, n[0], "CLUSTER", "NODES"), replica.ID())
		require.NotContains(t, do(t, n[1], "CLUSTER", "NODES"), replica.ID())

		_, busPort, _ := strings.Cut(strings.Fields(do(t, n[0], "CLUSTER", "NODES").(string))[1], "@")
		host, port, _ := net.SplitHostPort(n[0].Addr())
		do(t, replica, "CLUSTER", "RESET")
		do(t, replica, "CLUSTER", "MEET", host, port, busPort)
		c.Settle()
	})
}

func TestASpareReplicaMovesToAMasterThatLostItsOwn(t *testing.T) {
	onBothTransports(t, testcluster.Options{Masters: 2, Replicas: 1}, func(t *testing.T, c *testcluster.Cluster, n []*testcluster.Node) {
		c.AddNode(n[0])
		n[1].Replicas()[0].Kill()
		require.Eventually(t, func() bool { return len(n[1].Replicas()) == 1 }, time.Minute, 20*time.Millisecond)
		c.Settle()
		require.Len(t, n[0].Replicas(), 1)
	})
}

func TestClientsAreGivenTheAddressThatANodeAnnouncesForThem(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Replicas: 1})
	owner, other := dialogue.Dial(t, c.Owner("a").Addr()), dialogue.Dial(t, c.Owner("b").Addr())
	owner.Play(`
		CONFIG SET cluster-announce-client-ipv4 ::1 => -ERR CONFIG SET failed...
		CONFIG SET cluster-announce-client-ipv4 192.0.2.7 cluster-announce-client-ipv6 2001:db8::7 cluster-announce-client-port 7 => OK`)
	other.Await("GET a", "MOVED 15495 192.0.2.7:7")
	for _, conn := range []*dialogue.Conn{owner, other} {
		require.Contains(t, conn.Ask("CLUSTER SLOTS"), "[192.0.2.7 7 ")
		require.Contains(t, conn.Ask("CLUSTER SHARDS"), "port 7 ip 192.0.2.7 endpoint 192.0.2.7")
		require.Contains(t, conn.Ask("CLUSTER NODES"), " 192.0.2.7:7@")
	}
	owner.Play("SET a 1 => OK\nWAIT 1 0 => 1") // Nodes still use the other address.
	owner.Play(`CONFIG SET cluster-announce-client-ipv4 "" cluster-announce-client-port 0 => OK`)
	other.Await("GET a", c.Owner("a").Addr())
}
