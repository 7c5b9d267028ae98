package migration_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

// startPatient starts a cluster in which a frozen replica stays in sync, and so holds up every commit of its shard.
func startPatient(t *testing.T, extra ...plugins.Plugin) (c *testcluster.Cluster, source, target *testcluster.Node) {
	c = testcluster.Start(t, testcluster.Options{Masters: 3, Replicas: 1, Transport: "tcp", Config: map[string]string{
		"cluster-node-timeout": "600000", "replica-ack-timeout": "600000", "cluster-allow-replica-migration": "no",
	}, Plugins: func() []plugins.Plugin { return extra }})
	source, target = ends(c, "b")
	fill(t, source, "b", 2)
	return c, source, target
}

// freezeReplica returns the means to thaw it.
func freezeReplica(t *testing.T, master *testcluster.Node) (thaw func()) {
	replica := master.Replicas()[0]
	replica.Freeze()
	t.Cleanup(replica.Thaw)
	return replica.Thaw
}

func awaitInfo(t *testing.T, n *testcluster.Node, field, want string) {
	t.Helper()
	require.Eventually(t, func() bool { return n.Info(field) == want }, patience, time.Millisecond, field)
}

// aWhile is for what must not happen, which no condition can announce.
const aWhile = 200 * time.Millisecond

func TestMigrateSendsNoValueThatIsNotCommitted(t *testing.T) {
	t.Parallel()
	_, source, _ := startPatient(t)
	other := lone(t, testcluster.Options{})
	thaw := freezeReplica(t, source)
	write := later(source, "SET", "{b}0", "new")
	awaitInfo(t, source, "replies_held", "1")
	moved := later(source, migrate(other.Addr(), "{b}0")...)
	awaitInfo(t, source, "blocked_clients", "1")
	assert.Never(t, func() bool { return other.Info("db0") != "" }, aWhile, 10*time.Millisecond)
	thaw()
	for _, reply := range []func() (any, error){write, moved} {
		_, err := reply()
		require.NoError(t, err)
	}
	assert.Equal(t, "new", do(t, other, "GET", "{b}0"))
}

func TestAskWaitsUntilTheDeletionIsCommitted(t *testing.T) {
	t.Parallel()
	c, source, target := startPatient(t)
	c.HoldSlot(3300, target, "{b}0")
	thaw := freezeReplica(t, source)
	script := append([]any{"EVAL", "return redis.call(unpack(ARGV))", 1, "{b}1"}, migrate(target.Addr(), "{b}1")...)
	moved := later(source, script...)
	awaitInfo(t, source, "replies_held", "1")
	write := later(source, "SET", "{b}1", "new")
	awaitInfo(t, source, "replies_held", "2")
	thaw()
	_, err := moved()
	require.NoError(t, err)
	_, err = write()
	assert.Regexp(t, "^ASK", err)
}

func TestAskWaitsUntilTheInSyncSetKnowsOfTheMigration(t *testing.T) {
	t.Parallel()
	_, source, target := startPatient(t)
	do(t, target, "CLUSTER", "SETSLOT", 3300, "IMPORTING", source.ID())
	thaw := freezeReplica(t, source)
	assert.Contains(t, refused(t, source, "CLUSTER", "SETSLOT", 3300, "MIGRATING", target.ID(), "TIMEOUT", 1), "NOREPLICAS")
	write := later(source, "SET", "{b}new", 1)
	awaitInfo(t, source, "blocked_clients", "1")
	thaw()
	_, err := write()
	assert.Regexp(t, "^ASK", err)
}

func TestHandoverWaitsForBothInSyncSets(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"source", "target"} {
		t.Run(end, func(t *testing.T) {
			t.Parallel()
			c, source, target := startPatient(t)
			hold := holdAt(t, beforeClaim, source, target)
			c.Settle()
			replica := map[string]*testcluster.Node{"source": source, "target": target}[end].Replicas()[0]
			startMove(t, source, target, "b")
			hold.await(t)
			replica.Freeze()
			defer replica.Thaw()
			hold.release()
			awaitLog(t, target, "slots have been moved here")
			do(t, target, "CLUSTER", "NODES") // The log comes before the new view, and this answer after it.

			write, read := later(target, "SET", "{b}new", 1), later(target, "GET", "{b}0")
			awaitInfo(t, target, "blocked_clients", "2")
			assert.Never(t, func() bool { return hasEnded(lastMove(source)) || hasEnded(lastMove(target)) }, time.Second+aWhile, 10*time.Millisecond)
			replica.Thaw()
			for _, reply := range []func() (any, error){write, read} {
				_, err := reply()
				assert.NoError(t, err)
			}
			requireStored(t, "b", 0, source)
		})
	}
}

// stall is a plugin with a write that replicas apply only once the channel has closed. They answer on the bus meanwhile.
type stall chan struct{}

func (s stall) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "stall", Commands: []plugins.Command{{
		Name: "stall.set", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.OW), Summary: "Holds up the replicas.",
		Run: func(c plugins.Call) error {
			if c.Replaying() {
				<-s
			}
			c.Replicate()
			c.Reply().OK()
			return nil
		},
	}}}
}

func TestTargetClaimsNoWriteThatTheSourceHasNotCommitted(t *testing.T) {
	t.Parallel()
	stalled := make(stall)
	_, source, target := startPatient(t, stalled)
	resume := sync.OnceFunc(func() { close(stalled) })
	defer resume()
	later(source, "STALL.SET", "f") // Another slot of the source.
	awaitInfo(t, source, "replies_held", "1")
	write := later(source, "SET", "{b}new", 1)
	awaitInfo(t, source, "replies_held", "2")
	startMove(t, source, target, "b")
	requireStored(t, "b", 3, target)
	assert.Never(t, func() bool { return strings.Contains(target.Log(), "slots have been moved here") }, aWhile, 10*time.Millisecond)
	resume()
	_, err := write()
	require.NoError(t, err)
	requireEnd(t, source, "success")
}
