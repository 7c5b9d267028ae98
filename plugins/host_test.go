package plugins_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
	"github.com/troupekv/troupe/transport/resp"
)

// witness writes down what each of its node's keys goes through.
type witness struct {
	plugin
	states *plugins.SlotStates[*slotKeys]
	feed   plugins.Feed

	mu    sync.Mutex
	heard []string
}

type slotKeys struct{ keys map[string]bool }

func (s *slotKeys) KeyChanged(change plugins.Change) { s.keys[string(change.Value.Key())] = true }

func (w *witness) Start(host plugins.Host) (err error) {
	w.Host = host
	w.states = plugins.NewSlotStates(host.Changes(), func(int) *slotKeys { return &slotKeys{map[string]bool{}} })
	host.Changes().Observe(func(change plugins.Change) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.heard = append(w.heard, fmt.Sprintf("%s %s=%.8s", change.Cause, change.Value.Key(), change.Value.Bytes()))
	})
	if setting, _ := host.Setting("feed-max-backlog"); setting == "1048576" {
		w.feed, err = host.Changes().Feed("test")
	}
	return err
}

func (w *witness) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "witness", Commands: []plugins.Command{write("everheld", func(c plugins.Call) error {
		state, found := w.states.Of(c, c.Args()[1])
		if c.Reply().Array(1); found {
			c.Reply().Int(int64(len(state.keys)))
		} else {
			c.Reply().Null()
		}
		return nil
	})}}
}

func (w *witness) expect(t *testing.T, want ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if assert.ElementsMatch(t, want, w.heard) {
			w.heard = nil
		}
	}, patience, poll)
}

// witnessed starts a cluster, and returns the way to each node's newest witness.
func witnessed(t *testing.T, options testcluster.Options) (*testcluster.Cluster, func(*testcluster.Node) *witness) {
	t.Parallel()
	var (
		mu  sync.Mutex
		all []*witness
	)
	options.Plugins = func() []plugins.Plugin {
		mu.Lock()
		defer mu.Unlock()
		all = append(all, new(witness))
		return []plugins.Plugin{all[len(all)-1]}
	}
	return testcluster.Start(t, options), func(n *testcluster.Node) *witness {
		mu.Lock()
		defer mu.Unlock()
		for _, w := range slices.Backward(all) {
			if w.Topology().Myself == n.ID() {
				return w
			}
		}
		return nil
	}
}

func otherThan(c *testcluster.Cluster, master *testcluster.Node) *testcluster.Node {
	return slices.DeleteFunc(c.Masters(), func(n *testcluster.Node) bool { return n == master })[0]
}

func TestAnObserverIsToldOfEveryChangeWithItsCause(t *testing.T) {
	c, of := witnessed(t, testcluster.Options{Masters: 2, Replicas: 1, Config: map[string]string{"maxmemory-policy": "volatile-lru"}})
	master := c.Owner("k")
	other, replica := otherThan(c, master), master.Replicas()[0]
	must(t, master, "SET", "{k}1", "a")
	must(t, master, "SET", "{k}2", "b", "EX", 100)
	c.AdvanceClock(time.Hour)
	of(master).expect(t, "client {k}1=a", "client {k}2=b", "expiry {k}2=")
	of(replica).expect(t, "master {k}1=a", "master {k}2=b", "master {k}2=")

	must(t, master, "SET", "{k}3", "c", "EX", 100)
	must(t, master, "CONFIG", "SET", "maxmemory", 1)
	of(master).expect(t, "client {k}3=c", "eviction {k}3=")
	must(t, master, "CONFIG", "SET", "maxmemory", 0)
	assert.Equal(t, []any{int64(3)}, must(t, master, "everheld", "k"))

	must(t, master, "DEBUG", "RELOAD")
	of(master).expect(t, "flush {k}1=", "load {k}1=a")
	assert.Equal(t, []any{int64(1)}, must(t, master, "everheld", "k"), "the state goes with the slot's keys")

	c.MoveSlot(testcluster.Slot("k"), other)
	of(master).expect(t, "export {k}1=")
	of(other).expect(t, "import {k}1=a")
	must(t, other, "FLUSHALL")
	of(other).expect(t, "flush {k}1=")
	assert.Equal(t, []any{nil}, must(t, other, "everheld", "k"))
}

func TestAPluginCallsTheOwnersOfKeys(t *testing.T) {
	c, of := witnessed(t, testcluster.Options{Masters: 2, Replicas: 1})
	owner, ctx := c.Owner("k"), t.Context()
	other := otherThan(c, owner)
	cluster := of(other.Replicas()[0]).Cluster()
	do := func(args ...string) resp.Reply {
		reply, err := cluster.Do(ctx, args...)
		require.NoError(t, err)
		return reply
	}
	do("RPUSH", "{k}list", "a", "b")
	_, err := cluster.Do(ctx, "GET", "{k}list")
	require.ErrorIs(t, err, plugins.ErrWrongType)
	assert.True(t, do("GET", "k").Null)

	finish := c.HoldSlot(testcluster.Slot("k"), other, "{k}list")
	assert.Equal(t, []string{"a", "b"}, do("LRANGE", "{k}list", "0", "-1").Strings())
	answers, err := cluster.AskMasters(ctx, "DBSIZE")
	require.NoError(t, err)
	assert.ElementsMatch(t, []plugins.Answer{
		{Node: owner.ID(), Reply: resp.Reply{Kind: ':', Text: "0"}, Migrating: true},
		{Node: other.ID(), Reply: resp.Reply{Kind: ':', Text: "1"}, Migrating: true},
	}, answers)
	finish()

	_, err = cluster.AskMasters(ctx, "CONFIG", "GET", "requirepass")
	require.ErrorContains(t, err, "NOPERM")
	assert.NotNil(t, of(owner).Plugin("hashes"))
	assert.Nil(t, of(owner).Plugin("absent"))
}

func TestWaitCountsNoReplicaThatLacksAPluginsWrite(t *testing.T) {
	c, of := witnessed(t, testcluster.Options{Replicas: 1, Config: map[string]string{"replica-ack": "none", "cluster-node-timeout": "60000"}})
	c.Partition(c.Nodes()[1])
	var replies resp.Writer
	require.NoError(t, of(c.Nodes()[0]).Run(t.Context(), &replies, "SET", "k", "v"))
	require.NoError(t, of(c.Nodes()[0]).Run(t.Context(), &replies, "WAIT", "1", "20"))
	assert.Equal(t, "+OK\r\n:0\r\n", string(replies.Bytes()))
}

// drain acknowledges entries until it has so many.
func drain(t *testing.T, feed plugins.Feed, count int) (commands []string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for len(commands) < count {
		entries, err := feed.Read(ctx, 100)
		require.NoError(t, err, commands)
		require.NoError(t, feed.Acknowledge(ctx, entries))
		for _, entry := range entries {
			commands = append(commands, fmt.Sprintf("%.20s", strings.Join(entry.Command, " ")))
		}
	}
	return commands
}

func TestAFeedKeepsItsOrderThroughAMoveAndAFailover(t *testing.T) {
	c, of := witnessed(t, testcluster.Options{Masters: 2, Replicas: 1, Config: map[string]string{"feed-max-backlog": "1mb"}})
	source := c.Owner("k")
	target := otherThan(c, source)
	cluster := of(source).Cluster()
	write := func(line string) {
		_, err := cluster.Do(t.Context(), strings.Fields(line)...)
		require.NoError(t, err)
	}
	write("SET {k}a 1")
	write("SET {k}b 1")
	finish := c.HoldSlot(testcluster.Slot("k"), target, "{k}a")
	write("INCR {k}a")
	write("INCR {k}b")
	finish()
	write("DEL {k}b")
	successor := target.Replicas()[0]
	c.FailOver(successor)
	feed := of(successor).feed
	assert.Equal(t, []string{"SET {k}a 1", "SET {k}b 1", "INCR {k}b", "INCR {k}a", "DEL {k}b"}, drain(t, feed, 5))
	assert.Equal(t, []any{"{k}a"}, must(t, successor, "KEYS", "*"))

	must(t, successor, "SET", "{k}a", strings.Repeat("v", 2<<20))
	_, err := successor.Do("SET", "{k}b", "v")
	require.ErrorContains(t, err, "FEEDFULL")
	drain(t, feed, 1)
	must(t, successor, "FLUSHALL")
	assert.Equal(t, []string{"FLUSHALL"}, drain(t, feed, 1))
	assert.Equal(t, "0", successor.Info("feed_backlog_bytes"))
}

func TestAConnectionsStateEndsWithIt(t *testing.T) {
	t.Parallel()
	ended := make(chan int, 1)
	counts := plugins.PerConnection[int]{End: func(count *int) { ended <- *count }}
	c := testcluster.Start(t, testcluster.Options{Plugins: func() []plugins.Plugin {
		return []plugins.Plugin{&plugin{manifest: plugins.Manifest{Name: "counter", Commands: []plugins.Command{{Name: "count", Arity: 1, Run: func(c plugins.Call) error {
			*counts.Of(c)++
			c.Reply().Int(int64(*counts.Of(c)))
			return nil
		}}}}}}
	}})
	for range 2 {
		client := redis.NewClient(&redis.Options{Addr: c.Addrs()[0], PoolSize: 1})
		assert.EqualValues(t, 1, client.Do(t.Context(), "count").Val())
		assert.EqualValues(t, 2, client.Do(t.Context(), "count").Val())
		require.NoError(t, client.Close())
		assert.Equal(t, 2, <-ended)
	}
}

func TestATypeReadsItsOlderVersionsAndRefusesNewerOnes(t *testing.T) {
	t.Parallel()
	start := func(version int) *testcluster.Node {
		typ := textType()
		typ.Version, typ.Load = version, func(in *rdb.Value, e plugins.Entry) error {
			e.SetObject(&text{in.Bytes()})
			e.Object().(*text).content = fmt.Appendf(nil, "read as %d", min(in.TypeVersion(), 1))
			return nil
		}
		return testcluster.Start(t, testcluster.Options{Plugins: func() []plugins.Plugin {
			return []plugins.Plugin{&plugin{manifest: plugins.Manifest{Name: "texts", Types: []plugins.Type{typ}, Commands: []plugins.Command{
				write("create", func(c plugins.Call) error {
					c.Overwrite(c.Args()[1], "text").SetObject(&text{[]byte("read as 1")})
					c.Reply().OK()
					return nil
				}),
			}}}}
		}}).Nodes()[0]
	}
	older, newer := start(1), start(2)
	must(t, older, "create", "k")
	must(t, newer, "RESTORE", "k", 0, must(t, older, "DUMP", "k"))
	assert.Contains(t, must(t, newer, "DUMP", "k"), "read as 1")
	_, err := older.Do("RESTORE", "other", 0, must(t, newer, "DUMP", "k"))
	require.ErrorContains(t, err, `version 2 of the type "text", and this node's plugin reads up to 1`)
}

func TestAPluginThatRunsACommandBeforeTheLoadIsToldSo(t *testing.T) {
	t.Parallel()
	var reply resp.Writer
	testcluster.Start(t, testcluster.Options{Standalone: true, Plugins: func() []plugins.Plugin {
		return []plugins.Plugin{&plugin{manifest: plugins.Manifest{Name: "early"}, start: func(host plugins.Host) error {
			return host.Run(t.Context(), &reply, "GET", "k")
		}}}
	}})
	require.Contains(t, string(reply.Bytes()), "-LOADING")
}
