package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

// A resharding is built nodes under one version of redis-cli.
type resharding struct {
	*testing.T
	cli   string
	nodes launch.Nodes
	ids   []string
}

const reshardedKeys = 500

func TestEveryClusterVerbOfRedisCLI(t *testing.T) {
	for transport, cli := range map[string]launch.Tool{"nats": launch.RedisCLI, "tcp": launch.ValkeyCLI} {
		t.Run(cli.Name, func(t *testing.T) {
			t.Parallel()
			r := &resharding{T: t, cli: launchtest.Tool(t, cli)}
			r.start(transport)
			r.run("create", r.nodes[0].Addr, r.nodes[1].Addr, r.nodes[2].Addr)
			r.fill()
			r.grow()
			if cli.Name == launch.ValkeyCLI.Name {
				r.moveWholeSlots()
			}
			r.fix()
			r.fixAfterATimeout()
			r.shrink()
			r.configure()
		})
	}
}

func (r *resharding) start(transport string) {
	for range 5 {
		config := filepath.Join(r.TempDir(), "troupe.conf")
		require.NoError(r, os.WriteFile(config, []byte("cluster-transport "+transport+"\n"), 0o600))
		node, err := launch.Start(launchtest.Context(r), launch.Spec{Path: launchtest.Node(r), Config: config, Dir: r.TempDir()})
		require.NoError(r, err)
		r.Cleanup(func() {
			if node.Kill(); r.Failed() {
				r.Logf("log of %s:\n%s", node.Addr, node.Log())
			}
		})
		r.nodes, r.ids = append(r.nodes, node), append(r.ids, r.do(node, "CLUSTER", "MYID").(string))
	}
}

func (r *resharding) do(node *launch.Process, args ...any) any {
	r.Helper()
	reply, err := node.Client.Do(r.Context(), args...).Result()
	require.NoError(r, err)
	return reply
}

func (r *resharding) run(verb string, args ...string) string {
	r.Helper()
	if verb != "call" {
		args = append(args, "--cluster-yes")
	}
	return launchtest.Run(r, r.cli, slices.Concat([]string{"--cluster", verb}, args)...)
}

// settle waits until the given number of nodes all serve and show the same slots, and has the tool check them.
func (r *resharding) settle(members int) {
	r.Helper()
	launchtest.Eventually(r, func(t *assert.CollectT) {
		want := r.nodes[0].Client.Do(r.Context(), "CLUSTER", "SLOTS").Val()
		for _, node := range r.nodes[:members] {
			info := node.Client.ClusterInfo(r.Context()).Val()
			require.Contains(t, info, "cluster_state:ok")
			require.Contains(t, info, fmt.Sprintf("cluster_known_nodes:%d\r", members))
			require.NotContains(t, node.Client.ClusterNodes(r.Context()).Val(), "handshake")
			require.Equal(t, want, node.Client.Do(r.Context(), "CLUSTER", "SLOTS").Val())
		}
	})
	assert.Contains(r, r.run("check", r.nodes[0].Addr), "All 16384 slots covered")
}

func (r *resharding) requireKeys() {
	r.Helper()
	assert.Contains(r, r.run("info", r.nodes[0].Addr), fmt.Sprintf("[OK] %d keys in", reshardedKeys))
}

func (r *resharding) fill() {
	r.settle(3)
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{r.nodes[0].Addr}})
	defer client.Close()
	// The tags are in slots 0, 1 and 2, which are the first to move.
	for i := range reshardedKeys {
		key := fmt.Sprintf("{%s}%d", []string{"06S", "Qi", "5L5"}[i%3], i)
		require.NoError(r, client.Set(r.Context(), key, i, 0).Err())
	}
	require.EqualValues(r, 167, r.do(r.nodes[0], "CLUSTER", "COUNTKEYSINSLOT", 0))
}

func (r *resharding) grow() {
	seed := r.nodes[0].Addr
	r.run("add-node", r.nodes[3].Addr, seed)
	r.settle(4)
	r.run("add-node", r.nodes[4].Addr, seed, "--cluster-slave", "--cluster-master-id", r.ids[3])
	r.settle(5)
	report := r.run("reshard", seed, "--cluster-from", r.ids[0], "--cluster-to", r.ids[3], "--cluster-slots", "6")
	require.Contains(r, report, "Moving slot 5 from")
	r.settle(5)
	assert.EqualValues(r, reshardedKeys, r.do(r.nodes[3], "DBSIZE"))
}

func (r *resharding) moveWholeSlots() {
	for _, ends := range [][2]int{{3, 1}, {1, 3}} {
		from, to := ends[0], ends[1]
		report := r.run("reshard", r.nodes[0].Addr, "--cluster-from", r.ids[from], "--cluster-to", r.ids[to],
			"--cluster-slots", "3", "--cluster-use-atomic-slot-migration")
		require.Contains(r, report, "via atomic slot migration")
		r.settle(5)
		assert.EqualValues(r, reshardedKeys, r.do(r.nodes[to], "DBSIZE"))
	}
}

// fix undoes a migration that was left half done.
func (r *resharding) fix() {
	source, target := r.nodes[3], r.nodes[1]
	host, port, _ := net.SplitHostPort(target.Addr)
	r.do(target, "CLUSTER", "SETSLOT", 0, "IMPORTING", r.ids[3])
	r.do(source, "CLUSTER", "SETSLOT", 0, "MIGRATING", r.ids[1])
	r.do(source, "MIGRATE", host, port, "{06S}0", 0, 60000)
	r.run("fix", r.nodes[0].Addr)
	r.settle(5)
	assert.EqualValues(r, 167, r.do(source, "CLUSTER", "COUNTKEYSINSLOT", 0))
}

// fixAfterATimeout has fix choose between a key's new value and what a MIGRATE that timed out may have left.
func (r *resharding) fixAfterATimeout() {
	source, target := r.nodes[3], r.nodes[1]
	host, port, _ := net.SplitHostPort(target.Addr)
	r.do(target, "CLUSTER", "SETSLOT", 0, "IMPORTING", r.ids[3])
	r.do(source, "CLUSTER", "SETSLOT", 0, "MIGRATING", r.ids[1])
	r.do(source, "MIGRATE", host, port, "{06S}0", 0, 60000) // It leaves a connection open.
	target.Freeze()
	require.ErrorContains(r, source.Client.Do(r.Context(), "MIGRATE", host, port, "{06S}3", 0, 100).Err(), "IOERR")
	target.Thaw()
	r.do(source, "SET", "{06S}3", "newer")
	r.run("fix", r.nodes[0].Addr, "--cluster-replace")
	r.settle(5)
	assert.Equal(r, "newer", r.do(source, "GET", "{06S}3"))
}

// shrink empties a master that has a replica, which the tool must survive to the last slot.
func (r *resharding) shrink() {
	seed := r.nodes[0].Addr
	args := []string{seed, "--cluster-threshold", "0.001", "--cluster-weight", r.ids[3] + "=0"}
	// Weights in proportion to the others' slots keep those where they are.
	for i, slots := range []int{5455, 5462, 5461} {
		args = append(args, fmt.Sprintf("%s=%d", r.ids[i], slots))
	}
	r.run("rebalance", args...)
	r.settle(5)
	r.requireKeys()
	r.run("del-node", seed, r.ids[4])
	r.run("del-node", seed, r.ids[3])
	r.settle(3)
	r.requireKeys()
}

func (r *resharding) configure() {
	assert.Contains(r, r.run("set-timeout", r.nodes[0].Addr, "12345"), "3 OK, 0 ERR")
	assert.Equal(r, 3, strings.Count(r.run("call", r.nodes[0].Addr, "CONFIG", "GET", "cluster-node-timeout"), "12345"))
}

func TestMigrateToAndFromRealServers(t *testing.T) {
	for _, server := range []launch.Tool{launch.RedisServer, launch.Redis8Server, launch.ValkeyServer} {
		t.Run(server.Name, func(t *testing.T) {
			t.Parallel()
			r := &resharding{T: t}
			peers := launchtest.Start(t, launchtest.Tool(t, server), 2, "--cluster-enabled", "no", "--repl-diskless-sync-delay", "0")
			node, peer, replica := launchtest.Start(t, launchtest.Node(t), 1)[0], peers[0], peers[1]
			r.do(node, "CLUSTER", "ADDSLOTSRANGE", 0, 16383)
			host, port, _ := net.SplitHostPort(peer.Addr)
			r.do(replica, "REPLICAOF", host, port)
			launchtest.Eventually(t, func(t *assert.CollectT) {
				require.Contains(t, peer.Client.Info(r.Context(), "replication").Val(), "state=online")
				require.Contains(t, node.Client.ClusterInfo(r.Context()).Val(), "cluster_state:ok")
			})
			r.migrateThereAndBack(node, peer, replica)
		})
	}
}

func (r *resharding) migrateThereAndBack(node, peer, replica *launch.Process) {
	types := []struct{ write, read []any }{
		{[]any{"SET", "{k}string", "v", "EX", 10000}, []any{"GET", "{k}string"}},
		{[]any{"RPUSH", "{k}list", "a", 1}, []any{"LRANGE", "{k}list", 0, -1}},
		{[]any{"SADD", "{k}set", "a"}, []any{"SISMEMBER", "{k}set", "a"}},
		{[]any{"HSET", "{k}hash", "f", "v"}, []any{"HGET", "{k}hash", "f"}},
		{[]any{"ZADD", "{k}zset", 1.5, "m"}, []any{"ZSCORE", "{k}zset", "m"}},
		{[]any{"XADD", "{k}stream", "1-1", "f", "v"}, []any{"XPENDING", "{k}stream", "group"}},
	}
	var keys, want []any
	for _, typ := range types {
		r.do(node, typ.write...)
		keys = append(keys, typ.write[1])
	}
	r.do(node, "XGROUP", "CREATE", "{k}stream", "group", 0)
	r.do(node, "XREADGROUP", "GROUP", "group", "consumer", "STREAMS", "{k}stream", ">")
	for _, typ := range types {
		want = append(want, r.do(node, typ.read...))
	}
	for _, ends := range [][2]*launch.Process{{node, peer}, {peer, node}} {
		host, port, _ := net.SplitHostPort(ends[1].Addr)
		r.do(ends[0], append([]any{"MIGRATE", host, port, "", 0, 60000, "KEYS"}, keys...)...)
		if ends[1] == peer {
			assert.EqualValues(r, len(keys), r.do(replica, "DBSIZE"))
		}
		assert.EqualValues(r, 0, r.do(ends[0], "DBSIZE"))
		assert.Positive(r, r.do(ends[1], "TTL", "{k}string"))
		for i, typ := range types {
			assert.Equal(r, want[i], r.do(ends[1], typ.read...))
		}
	}
}
