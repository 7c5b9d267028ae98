package migration_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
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
	assert.Regexp(t, "^TRYAGAIN", eval("redis.call('incr', KEYS[1]) redis.call('incr', '{q}left')", "{q}list"))

	finish()
	assert.Equal(t, []any{"1", "2", "1", "1"}, do(t, target, "MGET", "{q}list", "{q}moved", "{q}new", "{q}left"))
}

// appender's APPENDBOTH declares the first of its two keys.
type appender struct{}

func (appender) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "appender", Commands: []plugins.Command{{
		Name: "appendboth", Arity: 3, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW),
		Run: func(c plugins.Call) error {
			for _, key := range c.Args()[1:] {
				e, err := c.Write(key, "string")
				if err != nil {
					return err
				}
				e.SetBytes(append(e.Bytes(), '+'))
			}
			c.Reply().OK()
			return nil
		},
	}}}
}

func TestWhatNeedsAKeyAtTheOtherEndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Options{
		Masters: 2, Replicas: 1, Transport: "tcp", Config: map[string]string{"notify-keyspace-events": "EA", "cluster-node-timeout": "60000"},
		Plugins: func() []plugins.Plugin { return []plugins.Plugin{appender{}} },
	})
	source, target := ends(cluster, "{q}")
	const (
		fillAll = `for i = 1, 600 do
			redis.call("rpush", ARGV[1] .. "list", string.rep("x", 50) .. i); redis.call("hset", ARGV[1] .. "hash", i, i)
			redis.call("sadd", ARGV[1] .. "set", "m" .. i); redis.call("zadd", ARGV[1] .. "zset", i, i)
			redis.call("xadd", ARGV[1] .. "stream", i, "f", i)
		end
		redis.call("xgroup", "create", ARGV[1] .. "stream", "g", 0); redis.call("rpush", ARGV[1] .. "names", "here:", "there:")
		return redis.call("set", ARGV[1] .. "text", "v", "ex", 3600)`
		changeAll = `local at = ARGV[1]
			redis.call("lpop", at .. "list"); redis.call("hset", at .. "hash", 1, 2)
			redis.call("spop", at .. "set"); redis.call("zincrby", at .. "zset", 1, 1)
			redis.call("xreadgroup", "group", "g", "c", "streams", at .. "stream", ">")
			redis.call("del", at .. "text"); redis.call("rpush", at .. "text", 1); redis.call("persist", at .. "names")
			`
	)
	var moved []string
	for _, name := range []string{"list", "hash", "set", "zset", "stream", "names", "text"} {
		moved = append(moved, "{q}there:"+name)
	}
	do(t, source, "EVAL", fillAll, 1, "{q}", "{q}here:")
	do(t, source, "EVAL", fillAll, 1, "{q}", "{q}there:")
	cluster.HoldSlot(testcluster.Slot("{q}"), target, moved...)

	for name, end := range map[string]struct {
		node         *testcluster.Node
		local, other string
	}{"source": {source, "{q}here:", "{q}there:"}, "target": {target, "{q}there:", "{q}here:"}} {
		t.Run(name, func(t *testing.T) {
			client := connect(t, end.node.Addr())
			conn, events := client.Conn(), client.PSubscribe(t.Context(), "*")
			defer conn.Close()
			defer events.Close()
			_, err := events.Receive(t.Context())
			require.NoError(t, err)
			run := func(commands ...[]any) (err error) {
				require.NoError(t, conn.Do(t.Context(), "ASKING").Err())
				for _, command := range commands {
					err = conn.Do(t.Context(), command...).Err()
				}
				return err
			}
			text, stray := end.local+"text", `redis.pcall("get", ARGV[2] .. "text"); return 1`
			before := do(t, end.node, "DEBUG", "DIGEST")
			for _, commands := range [][][]any{
				{{"EVAL", changeAll + `redis.call("publish", "news", "undone"); ` + stray, 1, text, end.local, end.other}},
				{{"EVAL", changeAll + stray, 0, end.local, end.other}},
				{{"EVAL", changeAll + `return redis.call("set", "{q}new", 1)`, 1, text, end.local}},
				{{"MULTI"}, {"APPEND", text, "+"}, {"EVAL", stray, 1, text, end.local, end.other}, {"APPEND", text, "+"}, {"EXEC"}},
				{{"APPENDBOTH", text, end.other + "text"}},
				{{"SORT", end.local + "names", "ALPHA", "GET", "{q}*text", "STORE", text}},
				{{"SORT_RO", end.local + "names", "BY", "{q}*text", "ALPHA"}},
			} {
				assert.Regexp(t, "^TRYAGAIN", run(commands...), "%.60q", commands)
				assert.Equal(t, before, do(t, end.node, "DEBUG", "DIGEST"), "%.60q", commands)
			}
			do(t, end.node, "PUBLISH", "news", name)
			for told := ""; told != name; {
				event, err := events.ReceiveMessage(t.Context())
				require.NoError(t, err)
				told = event.Payload
				require.Contains(t, []string{"source", "target"}, told, "an event of undone work")
			}

			require.NoError(t, run([]any{"EVAL", changeAll + "return 1", 1, text, end.local}))
			after := do(t, end.node, "DEBUG", "DIGEST")
			assert.NotEqual(t, before, after)
			eventually(t, after, end.node.Replicas()[0], "DEBUG", "DIGEST")
		})
	}
}
