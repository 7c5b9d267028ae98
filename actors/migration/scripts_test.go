package migration_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

// Job queues declare a list, and derive the keys of the jobs from its elements.
func TestScriptOnTheTargetCannotDuplicateAnUndeclaredKey(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Options{Masters: 2})
	source, target := cluster.Owner("{q}"), cluster.Nodes()[0]
	if target == source {
		target = cluster.Nodes()[1]
	}
	do(t, source, "MSET", "{q}list", "1", "{q}moved", "1", "{q}left", "1")
	finish := cluster.HoldSlot(testcluster.Slot("{q}"), target, "{q}list", "{q}moved")

	conn := connect(t, target.Addr()).Conn()
	defer conn.Close()
	eval := func(script, declared string) error {
		require.NoError(t, conn.Do(t.Context(), "ASKING").Err())
		return conn.Eval(t.Context(), script+" return 1", []string{declared}).Err()
	}
	assert.NoError(t, eval("redis.call('incr', '{q}moved')", "{q}list"))
	assert.NoError(t, eval("redis.call('incr', KEYS[1])", "{q}new"))
	assert.Regexp(t, "^TRYAGAIN", eval("redis.call('get', '{q}left')", "{q}list"))
	assert.Regexp(t, "^TRYAGAIN", eval("redis.call('incr', '{q}left')", "{q}list"))
	// Trying again would repeat the first write.
	assert.Regexp(t, "^ERR .*non local key", eval("redis.call('incr', KEYS[1]) redis.call('incr', '{q}left')", "{q}list"))

	finish()
	assert.Equal(t, []any{"2", "2", "1", "1"}, do(t, target, "MGET", "{q}list", "{q}moved", "{q}new", "{q}left"))
}
