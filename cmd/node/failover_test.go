package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

// firstShard is a key of the first of up to three masters.
const firstShard = "{b}"

func eachTransport(t *testing.T, test func(t *testing.T, flags ...string)) {
	t.Parallel()
	for _, transport := range []string{"nats", "tcp"} {
		t.Run(transport, func(t *testing.T) { test(t, "--cluster-transport", transport) })
	}
}

func formTroupe(t *testing.T, masters, replicas int, flags ...string) launch.Nodes {
	nodes := launchtest.Start(t, launchtest.Node(t), masters*(1+replicas), flags...)
	require.NoError(t, nodes.Form(launchtest.Context(t), replicas))
	return nodes
}

func awaitWrite(t *testing.T, p *launch.Process) {
	launchtest.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, p.Client.Set(t.Context(), firstShard+"probe", 1, 0).Err()) })
}

func TestAMasterThatWakesUpReplacedAcknowledgesNothing(t *testing.T) {
	eachTransport(t, func(t *testing.T, flags ...string) {
		nodes := formTroupe(t, 3, 1, append(flags, "--cluster-node-timeout", "2000")...)
		master, replica := nodes[0], nodes[3]
		conn, err := net.Dial("tcp", master.Addr)
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.SetDeadline(time.Now().Add(launchtest.Patience)))
		awaitWrite(t, master)

		master.Freeze()
		awaitWrite(t, replica)
		const writes = 100
		_, err = conn.Write([]byte(strings.Repeat("SET "+firstShard+" stale\r\n", writes)))
		require.NoError(t, err)
		master.Thaw()
		replies := bufio.NewScanner(conn)
		for i := 0; i < writes && replies.Scan(); i++ {
			require.Regexp(t, "^-(CLUSTERDOWN|MOVED)", replies.Text())
		}
	})
}

func TestSIGTERMHandsTheShardOver(t *testing.T) {
	eachTransport(t, func(t *testing.T, flags ...string) {
		nodes := formTroupe(t, 1, 1, append(flags, "--cluster-node-timeout", "600000", "--shutdown-on-sigterm", "safe")...)
		master, replica := nodes[0], nodes[1]
		awaitWrite(t, master)
		acknowledged := make(chan int64)
		go func() {
			var last int64
			for n, err := last, error(nil); err == nil; n, err = master.Client.Incr(t.Context(), firstShard).Result() {
				last = n
			}
			acknowledged <- last
		}()
		launchtest.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, master.Client.Get(t.Context(), firstShard).Err()) })
		require.NoError(t, master.Stop())
		// A lone master's replica has no majority, so only the handover can have promoted it.
		next, err := replica.Client.Incr(t.Context(), firstShard).Result()
		require.NoError(t, err)
		require.Equal(t, <-acknowledged+1, next)
	})
}

func TestSeedsReuniteAClusterOnNewAddresses(t *testing.T) {
	eachTransport(t, func(t *testing.T, flags ...string) {
		old := formTroupe(t, 3, 0, flags...)
		old.Kill()
		binary := launchtest.Node(t)
		var moved launch.Nodes
		for i, was := range old {
			port, err := launch.FreePort()
			require.NoError(t, err)
			if i == 0 {
				flags = append(flags, "--cluster-seeds", fmt.Sprint("localhost:", port+launch.BusOffset))
			}
			spec := launch.Spec{Path: binary, Dir: t.TempDir(), Port: port, Flags: append(flags, "--cluster-node-timeout", "2000")}
			require.NoError(t, os.CopyFS(filepath.Join(spec.Dir, strconv.Itoa(port)), os.DirFS(was.Dir)))
			p, err := launch.Start(launchtest.Context(t), spec)
			require.NoError(t, err)
			t.Cleanup(p.Kill)
			moved = append(moved, p)
		}
		for _, p := range moved {
			for _, other := range moved {
				launchtest.Eventually(t, func(c *assert.CollectT) {
					assert.Regexp(c, other.Addr+`@\d+ (myself,)?master - .* connected`, p.Client.ClusterNodes(t.Context()).Val())
				})
			}
		}
		awaitWrite(t, moved[0])
	})
}

func TestRedisCLIDrainsAMasterThatHasAReplica(t *testing.T) {
	t.Parallel()
	cli := launchtest.Tool(t, launch.RedisCLI)
	nodes := launchtest.Start(t, launchtest.Node(t), 3)
	keeper, drained, replica := nodes[0], nodes[1], nodes[2]
	host, port, _ := net.SplitHostPort(keeper.Addr)
	id := drained.Client.ClusterMyID(t.Context()).Val()
	require.NoError(t, drained.Client.ClusterAddSlotsRange(t.Context(), 0, 2).Err())
	require.NoError(t, keeper.Client.ClusterAddSlotsRange(t.Context(), 3, 16383).Err())
	require.NoError(t, drained.Client.ClusterMeet(t.Context(), host, port).Err())
	require.NoError(t, replica.Client.ClusterMeet(t.Context(), host, port).Err())
	launchtest.Eventually(t, func(c *assert.CollectT) {
		assert.NoError(c, replica.Client.ClusterReplicate(t.Context(), id).Err())
		for _, p := range nodes {
			assert.Contains(c, p.Client.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
			assert.Contains(c, p.Client.ClusterNodes(t.Context()).Val(), "slave "+id)
		}
	})
	launchtest.Run(t, cli, "--cluster", "rebalance", keeper.Addr, "--cluster-weight", id+"=0")
	launchtest.Eventually(t, func(c *assert.CollectT) {
		assert.Len(c, keeper.Client.Do(t.Context(), "CLUSTER", "REPLICAS", keeper.Client.ClusterMyID(t.Context()).Val()).Val(), 2)
	})
}
