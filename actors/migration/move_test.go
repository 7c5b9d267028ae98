package migration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func startMove(t *testing.T, source, target *testcluster.Node, tag string) {
	t.Helper()
	slot := testcluster.Slot(tag)
	do(t, source, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", target.ID())
}

// lastMove returns the fields of a node's newest move, or none.
func lastMove(n *testcluster.Node) map[string]string {
	reply, _ := n.Do("CLUSTER", "GETSLOTMIGRATIONS")
	fields := map[string]string{}
	if moves, _ := reply.([]any); len(moves) > 0 {
		for pairs := moves[0].([]any); len(pairs) > 0; pairs = pairs[2:] {
			fields[pairs[0].(string)] = fmt.Sprint(pairs[1])
		}
	}
	return fields
}

func hasEnded(move map[string]string) bool {
	return move["state"] == "success" || move["state"] == "failed" || move["state"] == "cancelled"
}

// requireEnd waits for a node's newest move to end in the given state.
func requireEnd(t *testing.T, n *testcluster.Node, state string) map[string]string {
	t.Helper()
	require.Eventually(t, func() bool { return hasEnded(lastMove(n)) }, patience, 2*time.Millisecond)
	move := lastMove(n)
	require.Equal(t, state, move["state"], move["message"])
	return move
}

// requireStored waits until each node holds that many keys of a tag's slot, reachable or not.
func requireStored(t *testing.T, tag string, count int, nodes ...*testcluster.Node) {
	t.Helper()
	for _, n := range nodes {
		eventually(t, count, n, "CLUSTER", "COUNTKEYSINSLOT", testcluster.Slot(tag))
	}
}

func TestMoveCarriesEveryTypeAndTheWritesMadeMeanwhile(t *testing.T) {
	onBothTransports(t, func(t *testing.T, transport string) {
		c := testcluster.Start(t, testcluster.Options{Masters: 2, Replicas: 1, Transport: transport})
		source, target := ends(c, "b")
		fill(t, source, "b", 2000)
		types := fillTypes(t, source, "b")
		fill(t, source, "c", 10) // another slot of the source
		hold := holdAt(t, beforeSync, source, target)
		startMove(t, source, target, "b")
		hold.await(t)

		requireStored(t, "b", 2000+len(types), target, target.Replicas()[0])
		for _, n := range append(target.Replicas(), target) {
			assert.EqualValues(t, 0, do(t, n, "DBSIZE"))
			assert.Empty(t, do(t, n, "KEYS", "*"))
			assert.Equal(t, []any{"0", []any{}}, do(t, n, "SCAN", 0))
			assert.Nil(t, do(t, n, "RANDOMKEY"))
		}
		do(t, source, "EVAL", "redis.call('INCR', KEYS[1]) redis.call('PEXPIRE', KEYS[1], 1000000)", 1, "{b}new")
		do(t, source, "SADD", "{b}set", "late")
		do(t, source, "SET", "{c}other", "stays")
		want := digests(t, source, types)
		blocked := later(source, "BLPOP", "{b}empty", 0)
		hold.release()

		move := requireEnd(t, source, "success")
		assert.Subset(t, move, map[string]string{
			"operation": "EXPORT", "slot_ranges": "3300-3300", "source_node": source.ID(), "target_node": target.ID(), "message": "",
		})
		assert.Subset(t, requireEnd(t, target, "success"), map[string]string{"operation": "IMPORT", "name": move["name"]})
		assert.Contains(t, refused(t, source, "GET", "{b}0"), "MOVED 3300")
		_, err := blocked()
		assert.ErrorContains(t, err, "MOVED 3300")
		requireStored(t, "b", 0, source.Replicas()[0], source)
		requireStored(t, "c", 0, target)
		requireFilled(t, source, "c", 10)

		successor := target.Replicas()[0]
		c.FailOver(successor)
		requireFilled(t, successor, "b", 2000)
		assert.Equal(t, want, digests(t, successor, types))
		assert.Positive(t, do(t, successor, "PTTL", "{b}new"))
	})
}

// fillTypes writes a key of each type, and returns their names.
func fillTypes(t *testing.T, n *testcluster.Node, tag string) (keys []any) {
	large := []any{"HSET", "large"}
	for i := range 1000 {
		large = append(large, i, i)
	}
	for _, command := range [][]any{
		{"SET", "string", "v", "PXAT", int64(1) << 42}, {"RPUSH", "list", "a", "b"}, {"SADD", "set", "a", 1},
		{"HSET", "hash", "f", "v"}, {"ZADD", "zset", 1.5, "m"}, {"XADD", "stream", "1-1", "f", "v"}, large,
	} {
		command[1] = fmt.Sprintf("{%s}%s", tag, command[1])
		do(t, n, command...)
		keys = append(keys, command[1])
	}
	return keys
}

func digests(t *testing.T, n *testcluster.Node, keys []any) any {
	return do(t, n, append([]any{"DEBUG", "DIGEST-VALUE"}, keys...)...)
}

func TestMoveThatIsStoppedLeavesAllWithTheSource(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2})
	source, target := ends(c, "b")
	for _, test := range []struct {
		name, state, message string
		stop                 func(*testing.T, *proxy)
	}{
		{"cancel", "cancelled", "", func(t *testing.T, _ *proxy) { do(t, source, "CLUSTER", "CANCELSLOTMIGRATIONS") }},
		{"broken link", "failed", "lost the link", func(_ *testing.T, p *proxy) { p.drop() }},
		{"flushed target", "failed", "flushed", func(t *testing.T, _ *proxy) { do(t, target, "FLUSHALL") }},
		{"key-by-key move", "failed", "key by key", func(t *testing.T, _ *proxy) {
			do(t, source, "CLUSTER", "SETSLOT", 3300, "MIGRATING", target.ID())
			do(t, source, "CLUSTER", "SETSLOT", 3300, "STABLE")
		}},
		{"flushed source", "failed", "flushed", func(t *testing.T, _ *proxy) {
			do(t, source, "FLUSHALL")
			fill(t, source, "b", 100)
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			fill(t, source, "b", 100)
			hold := holdAt(t, beforeSync, source, target)
			startMove(t, source, target, "b")
			hold.await(t)
			requireStored(t, "b", 100, target)
			assert.Equal(t, "ERR I am already migrating slot 3300.",
				refused(t, source, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 3000, 4000, "NODE", target.ID()))
			test.stop(t, hold)
			assert.Contains(t, requireEnd(t, source, test.state)["message"], test.message)
			hold.release()
			requireEnd(t, target, "failed")
			requireStored(t, "b", 0, target)
			requireFilled(t, source, "b", 100)
		})
	}
}

func TestTargetNeitherExpiresNorEvictsWhatItImports(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2})
	source, target := ends(c, "b")
	do(t, source, "DEBUG", "SET-ACTIVE-EXPIRE", 0)
	do(t, source, "SET", "{b}brief", "v", "EX", 100)
	do(t, target, "SET", "a", "v", "EX", 100)
	hold := holdAt(t, beforeSync, source, target)
	startMove(t, source, target, "b")
	hold.await(t)
	requireStored(t, "b", 1, target)

	c.AdvanceClock(time.Hour)
	requireStored(t, "a", 0, target)
	do(t, target, "CONFIG", "SET", "maxmemory-policy", "allkeys-random", "maxmemory", 1)
	assert.Contains(t, refused(t, target, "SET", "a", "v"), "OOM")
	requireStored(t, "b", 1, target)
	hold.release()
	assert.Contains(t, requireEnd(t, source, "failed")["message"], "maxmemory")
}

func TestMoveOfEverySlotToSeveralTargets(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Config: map[string]string{"requirepass": "word", "masterauth": "word"}})
	source, first, second := c.Nodes()[0], c.AddNode(nil), c.AddNode(nil)
	do(t, source, "DEBUG", "POPULATE", 1000)
	do(t, source, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 0, 99, 200, 8000, "NODE", first.ID(),
		"slotsrange", 100, 199, 8001, 16383, "node", second.ID())
	requireEnd(t, first, "success")
	requireEnd(t, second, "success")
	c.Settle()
	assert.EqualValues(t, 1000, do(t, first, "DBSIZE").(int64)+do(t, second, "DBSIZE").(int64))
	assert.Len(t, c.Masters(), 2)
}

func TestMigrateSlotsRefusesBadRequests(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2})
	source, target := ends(c, "b")
	id := target.ID()
	for _, test := range []struct {
		want string
		args []any
	}{
		{"syntax error", []any{0, 1, "NODE"}},
		{"syntax error", []any{0, 1, "NODE", id, "more"}},
		{"No slot ranges specified", []any{"NODE", id}},
		{"Invalid or out of range slot", []any{0, 1, 2, "NODE", id}},
		{"Invalid or out of range slot", []any{0, 16384, "NODE", id}},
		{"Start slot number 5 is greater than end slot number 1.", []any{5, 1, "NODE", id}},
		{"Slot range 3-8 overlaps with previous range 0-5.", []any{0, 5, 3, 8, "NODE", id}},
		{"Slot ranges in migrations overlap", []any{0, 1, "NODE", id, "SLOTSRANGE", 1, 2, "NODE", id}},
		{"Target node can not be this node.", []any{0, 1, "NODE", source.ID()}},
		{"Invalid node name: abc", []any{0, 1, "NODE", "abc"}},
		{"Unknown node name: x" + id[1:], []any{0, 1, "NODE", "x" + id[1:]}},
		{"Slots are not served by this node.", []any{9000, 9001, "NODE", id}},
		{"Requested slots span multiple shards", []any{8000, 9000, "NODE", id}},
	} {
		assert.Equal(t, "ERR "+test.want, refused(t, source, append([]any{"CLUSTER", "MIGRATESLOTS", "SLOTSRANGE"}, test.args...)...))
	}
	assert.Empty(t, do(t, source, "CLUSTER", "GETSLOTMIGRATIONS"))
	assert.Equal(t, "ERR No migrations ongoing", refused(t, source, "CLUSTER", "CANCELSLOTMIGRATIONS"))
}
