package migration_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

// A fault strikes one end of a move that is being held.
type fault func(t *testing.T, c *testcluster.Cluster, victim *testcluster.Node, hold *proxy) (repair func())

func crash(_ *testing.T, _ *testcluster.Cluster, victim *testcluster.Node, _ *proxy) func() {
	victim.Kill()
	return victim.Restart
}

// isolate leaves the move's own link up, so that a claim can be made unheard.
func isolate(_ *testing.T, c *testcluster.Cluster, victim *testcluster.Node, _ *proxy) func() {
	c.Partition(victim)
	return c.Heal
}

func failOver(t *testing.T, _ *testcluster.Cluster, victim *testcluster.Node, hold *proxy) func() {
	successor := victim.Replicas()[0]
	do(t, successor, "CLUSTER", "FAILOVER")
	hold.release()
	require.Eventually(t, func() bool { return successor.Info("role") == "master" }, patience, 5*time.Millisecond)
	return func() {}
}

func dropLink(_ *testing.T, _ *testcluster.Cluster, _ *testcluster.Node, hold *proxy) func() {
	hold.drop()
	return func() {}
}

func TestFaultAtAnyStepLeavesOneOwnerWithEveryKey(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name     string
		strike   fault
		atTarget bool
	}{
		{"source crashes", crash, false}, {"target crashes", crash, true},
		{"source is cut off", isolate, false}, {"target is cut off", isolate, true},
		{"source fails over", failOver, false}, {"target fails over", failOver, true},
		{"link breaks", dropLink, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Options{
				Masters: 3, Replicas: 1, Transport: "tcp",
				Config: map[string]string{"cluster-allow-replica-migration": "no"},
			})
			for _, at := range steps {
				if !t.Run(at.name, func(t *testing.T) { surviveFault(t, c, at, test.strike, test.atTarget) }) {
					return
				}
			}
		})
	}
}

func surviveFault(t *testing.T, c *testcluster.Cluster, at step, strike fault, atTarget bool) {
	const keys = 200
	c.Settle()
	restoreReplicas(t, c)
	source, target := ends(c, "b")
	fill(t, source, "b", keys)
	do(t, source, "SET", "{b}doomed", 1)
	requireStored(t, "b", keys+1, source.Replicas()...)
	hold := holdAt(t, at, source, target)
	c.Settle()
	startMove(t, source, target, "b")
	hold.await(t)

	victim := source
	if atTarget {
		victim = target
	}
	repair := strike(t, c, victim, hold)
	hold.release()
	c.Settle()
	// The first write that anyone acknowledges must outlive the return of the victim.
	first := awaitOwner(t, c, "b", "DEL", "{b}doomed")
	repair()
	c.Settle()

	for _, n := range []*testcluster.Node{source, target} {
		require.Eventually(t, func() bool { return len(lastMove(n)) == 0 || hasEnded(lastMove(n)) }, patience, 5*time.Millisecond)
	}
	assert.Same(t, first, c.Owner("b"))
	requireFilled(t, first, "b", keys)
	shard := append(first.Replicas(), first)
	requireStored(t, "b", keys, shard...)
	requireStored(t, "b", 0, slices.DeleteFunc(c.Nodes(), func(n *testcluster.Node) bool { return slices.Contains(shard, n) })...)
}

// restoreReplicas puts back a target whose unheard claim kept it from following its successor.
func restoreReplicas(t *testing.T, c *testcluster.Cluster) {
	masters := c.Masters()
	for _, master := range masters {
		for _, n := range c.Nodes() {
			if len(master.Replicas()) == 0 && n.Info("role") == "master" && !slices.Contains(masters, n) {
				do(t, n, "CLUSTER", "REPLICATE", master.ID())
				c.Settle()
			}
		}
	}
}

func TestTargetFailsOverWhileAnImportStandsStill(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{
		Masters: 3, Replicas: 1, Transport: "tcp", Config: map[string]string{"repl-ping-replica-period": "1"},
	})
	source, target := ends(c, "b")
	successor := target.Replicas()[0]
	require.Eventually(t, func() bool { return successor.Info("master_repl_offset") != "0" }, patience, 5*time.Millisecond)
	do(t, target, "CONFIG", "SET", "repl-ping-replica-period", 3600) // Another ping would wake the replica's feed by chance.
	fill(t, source, "b", 100)
	hold := holdAt(t, step{name: "the middle of the snapshot", after: "{b}", skip: 10}, source, target)
	awaitLog(t, successor, "resumed from the master's backlog") // It has followed its master to the proxy.
	startMove(t, source, target, "b")
	hold.await(t)
	requireStored(t, "b", 10, target)

	do(t, successor, "CLUSTER", "FAILOVER")
	require.Eventually(t, func() bool { return successor.Info("role") == "master" }, patience, 5*time.Millisecond)
	hold.release()
	requireEnd(t, source, "failed")
	requireFilled(t, source, "b", 100)
}

// awaitOwner returns the node that acknowledges a write.
func awaitOwner(t *testing.T, c *testcluster.Cluster, key string, write ...any) (owner *testcluster.Node) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; {
		owner = c.Owner(key)
		_, err := owner.Do(write...)
		if err == nil {
			return owner
		}
		require.False(t, time.Now().After(deadline), "no node takes writes: %v", err)
	}
}

// durable has a killed node come back with all that it has acknowledged.
func durable(masters, replicas int) testcluster.Options {
	return testcluster.Options{Masters: masters, Replicas: replicas, Transport: "tcp", Config: map[string]string{
		"appendonly": "yes", "cluster-allow-replica-migration": "no",
	}}
}

func TestClaimThatArrivesAfterTheSourceHasCrashedUndoesNoWrite(t *testing.T) {
	t.Parallel()
	for name, replicas := range map[string]int{"restart": 0, "failover": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, durable(5, 0))
			source, target := ends(c, "b")
			for range replicas {
				c.AddNode(source)
			}
			fill(t, source, "b", 10)
			hold := holdAt(t, beforeClaim, source, target)
			c.Settle()
			startMove(t, source, target, "b")
			hold.await(t)
			c.Partition(target)
			hold.release()
			require.Eventually(t, func() bool { return lastMove(target)["state"] == "handing-over" }, patience, time.Millisecond)
			awaitLog(t, target, "slots have been moved here")
			do(t, target, "CLUSTER", "NODES") // The log comes before the new view, and this answer after it.
			for _, n := range c.Nodes() {
				do(t, n, "CONFIG", "SET", "cluster-require-full-coverage", "no")
			}
			successor := source
			if replicas > 0 {
				successor = source.Replicas()[0]
				source.Kill()
			} else {
				source.Restart()
				do(t, source, "CONFIG", "SET", "cluster-require-full-coverage", "no")
			}
			eventually(t, "OK", successor, "SET", "{b}0", "new")
			assert.Greater(t, configEpoch(t, successor), configEpoch(t, target))

			c.Heal()
			requireEnd(t, target, "failed")
			c.Settle()
			eventually(t, "new", c.Owner("b"), "GET", "{b}0")
			assert.NotContains(t, do(t, successor, "CLUSTER", "NODES"), "->-")
		})
	}
}

func TestTargetThatRestartsWithAnUnheardClaimBidsBeforeItWrites(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, durable(3, 0))
	source, target := ends(c, "b")
	fill(t, source, "b", 10)
	hold := holdAt(t, beforeClaim, source, target)
	startMove(t, source, target, "b")
	hold.await(t)
	c.Partition(target)
	hold.release()
	awaitLog(t, target, "slots have been moved here")
	assert.Contains(t, do(t, target, "CLUSTER", "NODES"), "[3300-<-"+target.ID())
	source.Kill()
	target.Restart()
	c.Heal()
	for _, n := range c.Nodes() {
		_, _ = n.Do("CONFIG", "SET", "cluster-require-full-coverage", "no") // The source is down.
	}
	eventually(t, "OK", target, "SET", "{b}0", "new")
	assert.Contains(t, target.Log(), "may hold a claim that nobody has heard of")

	source.Restart()
	c.Settle()
	eventually(t, "new", c.Owner("b"), "GET", "{b}0")
	assert.NotContains(t, do(t, target, "CLUSTER", "NODES"), "-<-")
}

func TestSourceKeepsItsKeysWhileTheTargetIsDownWithItsClaimUnconfirmed(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, durable(3, 0))
	source, target := ends(c, "b")
	fill(t, source, "b", 100)
	hold := holdAt(t, afterClaim, source, target)
	startMove(t, source, target, "b")
	hold.await(t)
	target.Kill()
	hold.drop()
	requireEnd(t, source, "success")
	// That is a node timeout, and two of the reaper's rounds.
	assert.Never(t, func() bool { return strings.Contains(source.Log(), "deleting keys") }, 4*time.Second, 10*time.Millisecond)
	requireStored(t, "b", 100, source)

	target.Restart()
	requireFilled(t, target, "b", 100)
	requireStored(t, "b", 0, source)
}

func TestKeysOfALostSlotAreDeleted(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Config: map[string]string{"appendonly": "yes", "appendfsync": "always"}})
	source, other := ends(c, "b")
	fill(t, source, "b", 1000)
	fill(t, source, "c", 1000)
	fill(t, source, "f", 10)
	seize := func(tag string) {
		do(t, other, "CLUSTER", "SETSLOT", testcluster.Slot(tag), "IMPORTING", source.ID())
		do(t, other, "CLUSTER", "SETSLOT", testcluster.Slot(tag), "NODE", other.ID())
	}

	do(t, source, "CLUSTER", "DELSLOTS", testcluster.Slot("f"))
	do(t, source, "CLUSTER", "ADDSLOTS", testcluster.Slot("f"))
	c.Settle()

	// The node is told while it may not write, and crashes before it has deleted anything.
	do(t, source, "CLIENT", "PAUSE", 600000, "WRITE")
	seize("c")
	awaitLog(t, source, "their slots belong to another shard")
	requireStored(t, "c", 1000, source)
	source.Restart()
	requireStored(t, "c", 0, source)

	replica := c.AddNode(source)
	requireStored(t, "b", 1000, replica)
	seize("b")
	requireStored(t, "b", 0, replica, source)
	requireFilled(t, source, "f", 10)
}
