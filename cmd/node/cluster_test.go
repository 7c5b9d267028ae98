package main

import (
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

// A cluster is six built nodes, driven by Redis's own tools.
type cluster struct {
	*testing.T
	nodes           launch.Nodes
	cli, benchmark  string
	master, replica *launch.Process // of the shard that holds the tag below
}

const tag = "{user}"

func TestClusterUnderRedisTools(t *testing.T) {
	for _, transport := range []string{"nats", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			c := &cluster{T: t, cli: launchtest.Tool(t, launch.RedisCLI), benchmark: launchtest.Tool(t, launch.RedisBench)}
			c.nodes = launchtest.Start(t, launchtest.Node(t), 6, "--cluster-transport", transport, "--cluster-node-timeout", "4000")
			c.create()
			c.followRedirects()
			c.resyncPartially()
			c.failOver()
			c.restartAll()
		})
	}
}

func (c *cluster) create() {
	args := slices.Concat([]string{"--cluster", "create"}, c.nodes.Addrs(), []string{"--cluster-replicas", "1", "--cluster-yes"})
	launchtest.Run(c, c.cli, args...)
	c.check()
}

type place struct{ id, addr, master, slots string }

// check waits for a healthy cluster and has redis-cli confirm it. It returns
// each master's place, followed by its replica's.
func (c *cluster) check() (layout []place) {
	a := admin.New(admin.Dialer{})
	defer a.Close()
	var status admin.Status
	launchtest.Eventually(c, func(t *assert.CollectT) {
		var err error
		status, err = a.Status(c.Context(), c.nodes[0].Addr)
		require.NoError(t, err)
		require.Empty(t, status.Problems)
		require.Len(t, status.Members, 6)
		for i, m := range status.Members {
			require.Equal(t, []string{"master", "replica"}[i%2], m.Role)
		}
	})
	report := launchtest.Run(c, c.cli, "--cluster", "check", c.nodes[0].Addr)
	assert.Contains(c, report, "All nodes agree about slots configuration")
	assert.Contains(c, report, "All 16384 slots covered")
	assert.NotRegexp(c, `WARNING|ERR`, report)

	for i, m := range status.Members {
		layout = append(layout, place{m.ID, m.Addr, m.Master, m.Slots.String()})
		if slices.Contains(m.Slots, hashslot.Of([]byte(tag))) {
			c.master, c.replica = c.node(m.Addr), c.node(status.Members[i+1].Addr)
		}
	}
	return layout
}

func (c *cluster) node(addr string) *launch.Process {
	return c.nodes[slices.Index(c.nodes.Addrs(), addr)]
}

func (c *cluster) run(tool string, node *launch.Process, args ...string) string {
	host, port, _ := net.SplitHostPort(node.Addr)
	return strings.TrimSpace(launchtest.Run(c, tool, append([]string{"-h", host, "-p", port}, args...)...))
}

func (c *cluster) followRedirects() {
	assert.Regexp(c, `^MOVED \d+ `+regexp.QuoteMeta(c.master.Addr), c.run(c.cli, c.replica, "SET", tag, "x"))
	for _, node := range c.nodes {
		assert.Equal(c, "OK", c.run(c.cli, node, "-c", "SET", tag, node.Addr))
		assert.Equal(c, node.Addr, c.run(c.cli, c.nodes[0], "-c", "GET", tag))
	}
	report := c.run(c.benchmark, c.nodes[0], "--cluster", "-t", "set,get", "-n", "3000", "-c", "6", "-r", "1000", "-q")
	assert.Regexp(c, `(?s)SET: [\d.]+ requests per second.*GET: [\d.]+ requests per second`, report)
	assert.NotRegexp(c, `(?i)error|warning`, report)
}

// write sets a hundred keys on the master and waits for the replica to have them.
func (c *cluster) write(value string) {
	conn := c.master.Client.Conn()
	defer conn.Close()
	for i := range 100 {
		require.NoError(c, conn.Set(c.Context(), tag+strconv.Itoa(i), value, 0).Err())
	}
	replicas, err := conn.Wait(c.Context(), 1, 30*time.Second).Result()
	require.NoError(c, err)
	require.EqualValues(c, 1, replicas)
}

func (c *cluster) assertHolds(node *launch.Process, value string) {
	conn := node.Client.Conn()
	defer conn.Close()
	require.NoError(c, conn.ReadOnly(c.Context()).Err())
	for i := range 100 {
		got, err := conn.Get(c.Context(), tag+strconv.Itoa(i)).Result()
		require.NoError(c, err)
		require.Equal(c, value, got)
	}
}

func (c *cluster) syncs() (full, partial int) {
	stats, err := admin.Fields(c.master.Client.Info(c.Context(), "stats"))
	require.NoError(c, err)
	full, err = strconv.Atoi(stats["sync_full"])
	require.NoError(c, err)
	partial, err = strconv.Atoi(stats["sync_partial_ok"])
	require.NoError(c, err)
	return full, partial
}

func (c *cluster) resyncPartially() {
	c.write("before the cut")
	full, partial := c.syncs()
	require.Equal(c, "1", c.run(c.cli, c.master, "CLIENT", "KILL", "TYPE", "replica"))
	c.write("after the cut")
	c.assertHolds(c.replica, "after the cut")
	fullNow, partialNow := c.syncs()
	assert.Equal(c, full, fullNow)
	assert.Equal(c, partial+1, partialNow)
}

func (c *cluster) failOver() {
	c.write("before the crash")
	keys := c.master.Client.DBSize(c.Context()).Val()
	crashed, successor := c.master, c.replica
	crashed.Kill()
	launchtest.Eventually(c, func(t *assert.CollectT) {
		assert.NoError(t, successor.Client.Set(c.Context(), tag, "while it was down", 0).Err())
	})
	c.assertHolds(successor, "before the crash")
	assert.Equal(c, keys, successor.Client.DBSize(c.Context()).Val())

	require.NoError(c, crashed.Restart(launchtest.Context(c)))
	c.check()
	require.Same(c, successor, c.master)
	require.Same(c, crashed, c.replica)
	c.write("after the return")
	c.assertHolds(crashed, "after the return")
	assert.Equal(c, keys, crashed.Client.DBSize(c.Context()).Val())
}

// restartAll stops the replicas first, so that no master hands its shard over.
func (c *cluster) restartAll() {
	before := c.check()
	for _, i := range []int{1, 3, 5, 0, 2, 4} {
		require.NoError(c, c.node(before[i].addr).Stop())
	}
	for _, node := range c.nodes {
		require.NoError(c, node.Restart(launchtest.Context(c)))
	}
	assert.Equal(c, before, c.check())
	c.write("after the restart")
}
