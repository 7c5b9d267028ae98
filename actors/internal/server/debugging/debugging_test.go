package debugging_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

// run sends commands, separated by commas, and returns the last one's reply.
func run(t *testing.T, n *testcluster.Node, commands string) (reply any) {
	t.Helper()
	for command := range strings.SplitSeq(commands, ",") {
		var args []any
		for word := range strings.FieldsSeq(command) {
			args = append(args, word)
		}
		var err error
		reply, err = n.Do(args...)
		require.NoError(t, err, command)
	}
	return reply
}

func TestDigestFollowsContentAlone(t *testing.T) {
	n := testcluster.Start(t, testcluster.Options{}).Nodes()[0]
	digest := func(limit, commands string) any {
		for _, key := range []string{"hash-max-listpack-entries", "set-max-listpack-entries", "zset-max-listpack-entries",
			"list-max-listpack-size", "stream-node-max-entries"} {
			run(t, n, "CONFIG SET "+key+" "+limit)
		}
		return run(t, n, "FLUSHALL,"+commands+",DEBUG DIGEST")
	}
	const stream = "XADD k 1-1 a 1, XADD k 2-0 b 2 c 3"
	seen := map[any]string{}
	for _, same := range [][2]string{
		{"PING", "SET k 1, DEL k"},
		{"SET k 1", "INCR k"},
		{"SET j 1", "INCR j"},
		{"SET k 1 EXAT 9000000000", "SET k 1 PXAT 9000000000000"},
		{"RPUSH k a b", "LPUSH k b a"},
		{"RPUSH k b a", "LPUSH k a b"},
		{"SADD k a b", "SADD k b a"},
		{"HSET k a 1 b 2", "HSET k b 2 a 1"},
		{"HSET k a 2 b 1", "HSET k b 1 a 2"},
		{"ZADD k 0 a 2 b", "ZADD k 2 b -0 a"},
		{"ZADD k 1 a 2 b", "ZADD k 2 b 1 a"},
		{"XADD k 1-0 x 0," + stream + ", XDEL k 1-0", stream},
		{stream + ", XGROUP CREATE k g 0, XREADGROUP GROUP g c STREAMS k >", stream + ", XGROUP CREATE k g $, XCLAIM k g c 0 1-1 2-0 FORCE"},
	} {
		sum := digest("100", same[0])
		assert.Equal(t, sum, digest("1", same[1]), same)
		assert.NotContains(t, seen, sum, same)
		seen[sum] = same[0]
	}
	assert.Equal(t, "PING", seen[strings.Repeat("0", 40)])

	values := run(t, n, "COPY k {k}2, DEBUG DIGEST-VALUE k {k}2 missing").([]any)
	assert.Equal(t, []any{values[0], values[0], strings.Repeat("0", 40)}, values)
}

func TestPopulateAndPausedExpiry(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Options{})
	n := cluster.Nodes()[0]
	assert.Equal(t, int64(100), run(t, n, "SET p:1 mine, DEBUG POPULATE 100 p 9, DBSIZE"))
	assert.Equal(t, "mine", run(t, n, "GET p:1"))
	assert.Equal(t, "value:42\x00", run(t, n, "GET p:42"))

	run(t, n, "DEBUG SET-ACTIVE-EXPIRE 0, EXPIRE p:1 1000")
	cluster.AdvanceClock(time.Hour)
	assert.Contains(t, run(t, n, "DEBUG SLEEP 0.15, DEBUG OBJECT p:1"), "encoding:embstr serializedlength:5")
	run(t, n, "DEBUG SET-ACTIVE-EXPIRE 1")
	assert.Eventually(t, func() bool {
		_, err := n.Do("DEBUG", "OBJECT", "p:1")
		return err != nil && err.Error() == "ERR no such key"
	}, time.Minute, 10*time.Millisecond)

	_, err := n.Do("DEBUG", "LOG", "one\nline")
	require.NoError(t, err)
	assert.Contains(t, n.Log(), `DEBUG LOG: one\nline`)
}

func TestDebugMustBeEnabled(t *testing.T) {
	n := testcluster.Start(t, testcluster.Options{Config: map[string]string{"enable-debug-command": "no"}}).Nodes()[0]
	_, err := n.Do("DEBUG", "POPULATE", 1)
	assert.ErrorContains(t, err, "ERR DEBUG command not allowed")
	assert.Equal(t, int64(0), run(t, n, "DBSIZE"))
}
