package migration_test

import (
	"fmt"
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
)

// asking sends ASKING and a command on one connection.
func asking(t *testing.T, n *testcluster.Node, args ...any) (any, error) {
	var command *redis.Cmd
	_, _ = connect(t, n.Addr()).Pipelined(t.Context(), func(p redis.Pipeliner) error {
		p.Do(t.Context(), "ASKING")
		command = p.Do(t.Context(), args...)
		return nil
	})
	return command.Result()
}

func TestOpenMigrationRoutesEachKeyToOneNode(t *testing.T) {
	onBothTransports(t, func(t *testing.T, transport string) {
		c := testcluster.Start(t, testcluster.Options{Masters: 3, Transport: transport})
		source, target := ends(c, "b")
		fill(t, source, "b", 250)
		finish := c.HoldSlot(3300, target, "{b}0")

		assert.Equal(t, "1", do(t, source, "GET", "{b}1"))
		assert.Equal(t, "ASK 3300 "+target.Addr(), refused(t, source, "GET", "{b}0"))
		assert.Equal(t, "ASK 3300 "+target.Addr(), refused(t, source, "SET", "{b}new", 1))
		assert.Contains(t, refused(t, source, "MGET", "{b}0", "{b}1"), "TRYAGAIN")
		assert.Equal(t, "MOVED 3300 "+source.Addr(), refused(t, target, "GET", "{b}0"))
		value, err := asking(t, target, "GET", "{b}0")
		require.NoError(t, err)
		assert.Equal(t, "0", value)
		_, err = asking(t, target, "MGET", "{b}0", "{b}1")
		assert.ErrorContains(t, err, "TRYAGAIN")
		assert.Contains(t, refused(t, source, "CLUSTER", "SETSLOT", 3300, "NODE", target.ID()), "still hold keys")

		finish()
		requireFilled(t, target, "b", 250)
		for _, n := range c.Nodes() {
			if n != target {
				assert.Equal(t, "MOVED 3300 "+target.Addr(), refused(t, n, "GET", "{b}0"))
				assert.Less(t, configEpoch(t, n), configEpoch(t, target))
			}
		}
	})
}

func configEpoch(t *testing.T, n *testcluster.Node) (epoch int) {
	_, rest, _ := strings.Cut(do(t, n, "CLUSTER", "INFO").(string), "cluster_my_epoch:")
	_, err := fmt.Sscan(rest, &epoch)
	require.NoError(t, err)
	return epoch
}

func TestOpenMigrationSurvivesTheCrashOfEitherEnd(t *testing.T) {
	onBothTransports(t, func(t *testing.T, transport string) {
		c := testcluster.Start(t, testcluster.Options{Masters: 3, Replicas: 1, Transport: transport})
		source, target := ends(c, "b")
		fill(t, source, "b", 10)
		c.HoldSlot(3300, target)
		for i, end := range []**testcluster.Node{&target, &source} {
			victim, key := *end, fmt.Sprint("{b}", i)
			*end = victim.Replicas()[0]
			from, to := c.Owner("b"), []*testcluster.Node{victim, target}[i]
			do(t, from, migrate(to.Addr(), key)...)
			victim.Kill()
			c.Settle()

			assert.Equal(t, "ASK 3300 "+target.Addr(), refused(t, source, "GET", key))
			value, err := asking(t, target, "GET", key)
			require.NoError(t, err)
			assert.Equal(t, fmt.Sprint(i), value)
			assert.Equal(t, "9", do(t, source, "GET", "{b}9"))
		}
		c.MoveSlot(3300, target)
		requireFilled(t, target, "b", 10)
	})
}

// redis-cli's fix gives a slot to the node with most of its keys in one transaction.
func TestTransactionThatReassignsASlotIsAtomicToTheBus(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Config: map[string]string{"cluster-ping-interval": "1"}})
	source, target := ends(c, "b")
	for tag, winner := range map[string]*testcluster.Node{"b": source, "c": target} {
		slot := testcluster.Slot(tag)
		fill(t, source, tag, 2)
		c.HoldSlot(slot, target, "{"+tag+"}0")
		_, err := connect(t, winner.Addr()).TxPipelined(t.Context(), func(p redis.Pipeliner) error {
			p.ClusterDelSlots(t.Context(), slot)
			p.Do(t.Context(), "DEBUG", "SLEEP", 0.05)
			p.ClusterAddSlots(t.Context(), slot)
			p.Do(t.Context(), "CLUSTER", "BUMPEPOCH")
			return nil
		})
		require.NoError(t, err)
		c.Settle()
		assert.Same(t, winner, c.Owner(tag))
		requireStored(t, tag, 1, winner)
	}
}

func TestSourceKeepsAKeyThatTheTargetsReplicaLacks(t *testing.T) {
	t.Parallel()
	source := lone(t, testcluster.Options{})
	c := testcluster.Start(t, testcluster.Options{Replicas: 1, Config: map[string]string{"cluster-node-timeout": "600000", "replica-ack-timeout": "600000"}})
	target, replica := c.Nodes()[0], c.Nodes()[1]
	do(t, source, "SET", "k", "v")
	replica.Freeze()
	assert.Regexp(t, "NOREPLICAS|IOERR", refused(t, source, migrateWithin(300*time.Millisecond, target.Addr(), "k")...))
	assert.Equal(t, "v", do(t, source, "GET", "k"))
	replica.Thaw()
	do(t, source, migrate(target.Addr(), "k", "REPLACE")...)
	assert.EqualValues(t, 1, do(t, replica, "DBSIZE"))
}

// boulder is a plugin whose values take as long to encode as a test likes.
type boulder struct{ saving func() }

func (b boulder) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name: "boulder", Unguarded: true,
		Types: []plugins.Type{{Name: "boulder", Kind: rdb.Module,
			Save: func(out *rdb.Encoder, v plugins.Value) {
				b.saving()
				out.Bytes(v.Bytes())
			},
			Load: func(in *rdb.Value, e plugins.Entry) error {
				e.SetBytes(in.Bytes())
				return nil
			},
		}},
		Commands: []plugins.Command{{Name: "boulder.set", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.OW),
			Summary: "Stores a boulder.",
			Run: func(c plugins.Call) error {
				c.Overwrite(c.Args()[1], "boulder").SetBytes([]byte("heavy"))
				c.Reply().OK()
				return nil
			},
		}},
	}
}

// It runs alone, so that no other cluster of this process delays the heartbeats.
func TestLargeKeyStallsNothingButItself(t *testing.T) {
	encoding, proceed := make(chan struct{}), make(chan struct{})
	announce, release := sync.OnceFunc(func() { close(encoding) }), sync.OnceFunc(func() { close(proceed) })
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Replicas: 1, Plugins: func() []plugins.Plugin {
		return []plugins.Plugin{boulder{func() {
			announce()
			<-proceed
		}}}
	}})
	defer release()
	source, target := ends(c, "b")
	successor := source.Replicas()[0]
	do(t, source, "BOULDER.SET", "{b}large")
	do(t, source, "SET", "{b}small", 0)
	c.HoldSlot(3300, target)
	moved := later(source, migrate(target.Addr(), "{b}large")...)
	<-encoding
	read := later(source, "TYPE", "{b}large")

	// Writes need the lease, and so the heartbeats, for longer than the node timeout.
	for began := time.Now(); time.Since(began) < 2500*time.Millisecond; time.Sleep(20 * time.Millisecond) {
		do(t, source, "INCR", "{b}small")
	}
	// A manual failover lets the transfer end, so that the key is not left on both shards.
	do(t, successor, "CLUSTER", "FAILOVER")
	awaitLog(t, source, "manual failover")
	release()
	_, err := moved()
	require.NoError(t, err)
	_, err = read()
	assert.Regexp(t, "^(ASK|MOVED) 3300", err)
	require.Eventually(t, func() bool { return successor.Info("role") == "master" }, patience, 5*time.Millisecond)
	requireStored(t, "b", 1, successor, target)
}

func TestNodeWithoutAPluginRefusesItsData(t *testing.T) {
	t.Parallel()
	available := []plugins.Plugin{boulder{func() {}}}
	c := testcluster.Start(t, testcluster.Options{Plugins: func() []plugins.Plugin { return available }})
	available = nil
	source, target := c.Nodes()[0], c.AddNode(nil)
	fill(t, source, "b", 100)

	hold := holdAt(t, beforeSync, source, target)
	startMove(t, source, target, "b")
	hold.await(t)
	do(t, source, "BOULDER.SET", "{b}rock")
	hold.release()
	assert.Contains(t, requireEnd(t, source, "failed")["message"], "BOULDER.SET")

	startMove(t, source, target, "b")
	assert.Contains(t, requireEnd(t, source, "failed")["message"], `no plugin for the type "boulder"`)
	requireStored(t, "b", 0, target)

	c.HoldSlot(3300, target)
	// The change of its port has cost the target its lease for a moment.
	require.Eventually(t, func() bool {
		_, err := asking(t, target, "DEL", "{b}rock")
		return err == nil
	}, patience, 5*time.Millisecond)
	assert.Contains(t, refused(t, source, migrate(target.Addr(), "{b}rock")...), `no plugin for the type "boulder"`)
	assert.Equal(t, "boulder", do(t, source, "TYPE", "{b}rock"))
}

func TestMigrateHidesItsPassword(t *testing.T) {
	t.Parallel()
	n := lone(t, testcluster.Options{Config: map[string]string{"slowlog-log-slower-than": "0"}})
	do(t, n, migrate(n.Addr(), "", "AUTH", "first", "COPY", "AUTH2", "second", "third", "KEYS", "{k}auth", "{k}shown")...)
	entries := fmt.Sprint(do(t, n, "SLOWLOG", "GET"))
	assert.Contains(t, entries, "AUTH (redacted) COPY AUTH2 (redacted) (redacted) KEYS {k}auth {k}shown")
}
