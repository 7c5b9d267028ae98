package main

import (
	"cmp"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

// selfRunning is the living nodes of a cluster with cluster-shards.
type selfRunning struct {
	*testing.T
	nodes launch.Nodes
}

func startSelfRunning(t *testing.T, count, shards, replicas int, flags ...string) *selfRunning {
	spec := launch.Spec{Path: launchtest.Node(t), Dir: t.TempDir(), Persist: true, HTTP: true, Flags: flags}
	nodes, err := launch.StartSelfRunning(launchtest.Context(t), spec, count, shards, replicas)
	require.NoError(t, err)
	launchtest.Keep(t, nodes...)
	return &selfRunning{t, nodes}
}

// settle waits for a cluster with that many shards in which nothing is left to do.
func (c *selfRunning) settle(shards int) (s admin.Status) {
	c.Helper()
	launchtest.Eventually(c, func(collect *assert.CollectT) {
		var err error
		s, err = c.nodes[0].Settle(launchtest.Context(c))
		require.NoError(collect, err)
		assert.Len(collect, s.Members, len(c.nodes))
		assert.Len(collect, mastersOf(s), shards)
	})
	return s
}

func mastersOf(s admin.Status) []admin.Member {
	return slices.DeleteFunc(slices.Clone(s.Members), func(m admin.Member) bool { return len(m.Slots) == 0 })
}

func (c *selfRunning) node(m admin.Member) *launch.Process {
	return c.nodes[slices.IndexFunc(c.nodes, func(p *launch.Process) bool { return p.Addr == m.Addr })]
}

func (c *selfRunning) masters(s admin.Status) (nodes launch.Nodes) {
	for _, m := range mastersOf(s) {
		nodes = append(nodes, c.node(m))
	}
	return nodes
}

func (c *selfRunning) drop(p *launch.Process) {
	p.Kill()
	c.nodes = slices.DeleteFunc(slices.Clone(c.nodes), func(other *launch.Process) bool { return other == p })
}

func (c *selfRunning) addSibling(of *launch.Process) *launch.Process {
	fresh, err := of.Sibling(launchtest.Context(c))
	require.NoError(c, err)
	launchtest.Keep(c, fresh)
	c.nodes = append(c.nodes, fresh)
	return fresh
}

func (c *selfRunning) requireSpread(s admin.Status) {
	c.Helper()
	require.True(c, s.Healthy, s.Risks)
	var zones []string
	for _, m := range mastersOf(s) {
		zones = append(zones, m.Zone)
	}
	require.ElementsMatch(c, []string{"a", "b", "c"}, zones)
}

func contentsOf(t *testing.T, masters launch.Nodes) map[string]string {
	all := map[string]string{}
	for _, p := range masters {
		// A master may still be deleting the keys of slots that it has given away.
		launchtest.Eventually(t, func(c *assert.CollectT) {
			for _, key := range p.Client.Keys(t.Context(), "*").Val() {
				require.NoError(c, p.Client.Exists(t.Context(), key).Err())
			}
		})
		for key, value := range describeKeys(t, p, "*") {
			all[key] = value
		}
	}
	return all
}

func TestTheLifeOfAClusterThatRunsItself(t *testing.T) {
	t.Parallel()
	c := startSelfRunning(t, 9, 3, 1, "--cluster-node-timeout", "2000", "--cluster-forget-after", "6000", "--cluster-slots-per-move", "1024")
	began := time.Now()
	s := c.settle(3)
	t.Log("formed after", time.Since(began))
	c.requireSpread(s)
	loadFunction(t, c.masters(s)[0], "everywhere")
	awaitWrites, verify := writeLoad(t, c.nodes.Addrs())
	awaitWrites()

	t.Log("a zone is lost, and returns")
	zone := launch.Nodes{c.nodes[2], c.nodes[5], c.nodes[8]}
	zone.Kill()
	launchtest.Eventually(t, func(collect *assert.CollectT) {
		a := admin.New(admin.Dialer{})
		defer a.Close()
		s, err := a.Status(t.Context(), c.nodes[0].Addr)
		require.NoError(collect, err)
		assert.Len(collect, slices.DeleteFunc(s.Shards, func(shard admin.Shard) bool { return len(shard.InSync) < 2 }), 3, "spares have taken its copies")
		assert.Contains(collect, cmp.Or(append(s.Risks, "")...), "no majority would outlast the masters in zone")
	})
	awaitWrites()
	for _, p := range zone {
		require.NoError(t, p.Restart(launchtest.Context(t)))
	}
	s = c.settle(3)
	c.requireSpread(s)

	t.Log("a master is replaced by an empty node at a new address")
	lost := c.masters(s)[0]
	c.drop(lost)
	c.addSibling(lost)
	c.requireSpread(c.settle(3))
	awaitWrites()

	for _, shards := range []int{4, 2} {
		t.Log("cluster-shards becomes", shards)
		send(t, c.nodes[shards], "config set cluster-shards", shards)
		s = c.settle(shards)
		awaitWrites()
	}
	verify(c.masters(s).Addrs())

	t.Log("a backup is restored into three shards")
	tool, dir, next := launchtest.ClusterTool(t), filepath.Join(t.TempDir(), "backup"), startSelfRunning(t, 3, 3, 0)
	restored := next.masters(next.settle(3))
	assert.Contains(t, launchtest.Run(t, tool, "backup", c.nodes[0].Addr, dir), "Saved 16 keys and 1 library")
	assert.Contains(t, launchtest.Run(t, tool, "restore", restored[0].Addr, dir), "Restored 16 keys and 1 library")
	assert.Equal(t, contentsOf(t, c.masters(s)), contentsOf(t, restored))
	assert.EqualValues(t, 7, send(t, restored[2], "fcall everywhere 0"))
}

func TestTheToolChangesTheNodesOfAClusterThatRunsItself(t *testing.T) {
	t.Parallel()
	c, tool := startSelfRunning(t, 2, 1, 1, "--cluster-node-timeout", "2000"), launchtest.ClusterTool(t)
	s := c.settle(1)
	master, replica := c.node(s.Members[0]), c.node(s.Members[1])
	send(t, master, "set k kept")
	assert.Contains(t, refusal(t, tool, "remove", master.Addr, replica.Addr), "no spare can take its place")
	assert.ErrorContains(t, master.Client.Do(t.Context(), "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 0, 0, "NODE", s.Members[1].ID).Err(), "moves its slots itself")

	fresh := c.addSibling(master)
	launchtest.Run(t, tool, "replace", replica.Addr, master.Addr, fresh.Addr)
	<-master.Exited()
	c.drop(master)
	assert.Equal(t, "kept", send(t, c.masters(c.settle(1))[0], "get k"))
}

func TestProbesLetNodesStartAndRestartOneAtATime(t *testing.T) {
	t.Parallel()
	c := startSelfRunning(t, 3, 1, 2, "--cluster-node-timeout", "1000")
	s := c.settle(1)
	probe := func(p *launch.Process) int {
		response, err := http.Get(p.URL + "/syncedz")
		require.NoError(t, err)
		response.Body.Close()
		return response.StatusCode
	}
	restart := func(p *launch.Process) {
		require.NoError(t, p.Restart(launchtest.Context(t)))
		launchtest.Eventually(t, func(collect *assert.CollectT) { assert.Equal(collect, http.StatusOK, probe(p)) })
	}
	c.nodes.Kill()
	for _, m := range slices.Backward(s.Members) {
		restart(c.node(m))
	}
	s = c.settle(1)

	// A replica that its master will not feed keeps a rolling restart from going on.
	master, replica := c.node(s.Members[0]), c.node(s.Members[1])
	send(t, master, "config set cluster-node-timeout 60000")
	send(t, replica, "config set cluster-node-timeout 60000 masteruser nobody masterauth wrong")
	send(t, master, "client kill type replica")
	launchtest.Eventually(t, func(collect *assert.CollectT) { assert.Equal(collect, http.StatusServiceUnavailable, probe(replica)) })
	require.NoError(t, replica.Stop())
	restart(replica)
}

func TestTheSecretIsRotatedThroughFilesWithNoRestart(t *testing.T) {
	t.Parallel()
	own, other := filepath.Join(t.TempDir(), "own"), filepath.Join(t.TempDir(), "other")
	write := func(path, secret string) {
		require.NoError(t, os.WriteFile(path+".new", []byte(secret+"\r\n"), 0o600))
		require.NoError(t, os.Rename(path+".new", path))
	}
	write(own, "first")
	write(other, "first")
	c := startSelfRunning(t, 2, 1, 1, "--cluster-secret-file", own, "--cluster-other-secret-file", other)
	c.settle(1)
	for _, step := range []struct{ key, path, secret string }{
		{"cluster-other-secret", other, "second"}, {"cluster-secret", own, "second"},
	} {
		write(step.path, step.secret)
		for _, p := range c.nodes {
			launchtest.Eventually(t, func(c *assert.CollectT) {
				assert.Equal(c, step.secret, p.Client.ConfigGet(t.Context(), step.key).Val()[step.key])
			})
		}
	}
	c.addSibling(c.nodes[0])
	c.settle(1)
	assert.ErrorContains(t, c.nodes[0].Client.ConfigSet(t.Context(), "cluster-secret", "").Err(), "only a restart")
}
