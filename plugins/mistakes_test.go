package plugins_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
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

const patience, poll = time.Minute, 2 * time.Millisecond

// plugin is made of its parts.
type plugin struct {
	plugins.Host
	manifest plugins.Manifest
	start    func(plugins.Host) error
}

func (p *plugin) Manifest() plugins.Manifest { return p.manifest }

func (p *plugin) Start(host plugins.Host) error {
	if p.Host = host; p.start == nil {
		return nil
	}
	return p.start(host)
}

func write(name string, run plugins.Handler) plugins.Command {
	return plugins.Command{Name: name, Arity: -2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW), Run: run}
}

func words(line string) (args [][]byte) {
	for word := range strings.FieldsSeq(line) {
		args = append(args, []byte(word))
	}
	return args
}

func must(t *testing.T, n *testcluster.Node, args ...any) any {
	t.Helper()
	reply, err := n.Do(args...)
	require.NoError(t, err, args)
	return reply
}

type text struct{ content []byte }

func (x *text) Size() int { return len(x.content) }

func textType() plugins.Type {
	return plugins.Type{
		Name: "text", Kind: rdb.Module,
		Save: func(out *rdb.Encoder, v plugins.Value) { out.Bytes(v.Object().(*text).content) },
		Load: func(in *rdb.Value, e plugins.Entry) error { e.SetObject(&text{in.Bytes()}); return nil },
	}
}

// stamp adds to a string what differs on every node.
func stamp(c plugins.Call, key string) {
	e, _ := c.Write([]byte(key), "string")
	e.SetBytes(fmt.Appendf(nil, "%s %d %s", e.Bytes(), time.Now().UnixNano(), c.Client().User()))
}

// careless has a command for each mistake. They are called with the key {k}a, and also use {k}b and {k}set.
func careless() []plugins.Plugin {
	p := &plugin{}
	ok := func(name string, run func(plugins.Call)) plugins.Command {
		return write(name, func(c plugins.Call) error { run(c); c.Reply().OK(); return nil })
	}
	pop := func(c plugins.Call) { _ = c.Invoke(new(resp.Writer), words("SPOP {k}set")) }
	p.manifest = plugins.Manifest{Name: "careless", Types: []plugins.Type{textType()}, Commands: []plugins.Command{
		write("fails", func(c plugins.Call) error { stamp(c, "{k}a"); c.Replicate(); return errors.New("too late") }),
		ok("stamps", func(c plugins.Call) { stamp(c, "{k}a") }),
		ok("misspells", func(c plugins.Call) { stamp(c, "{k}a"); c.Effect("STE").Text("{k}a", "v") }),
		ok("miscounts", func(c plugins.Call) { stamp(c, "{k}a"); c.Effect("SET").Text("{k}a") }),
		ok("tellshalf", func(c plugins.Call) {
			e, _ := c.Write([]byte("{k}a"), "string")
			e.SetBytes(append([]byte(string(e.Bytes())), '!'))
			c.Effect("APPEND").Text("{k}a", "!")
			stamp(c, "{k}b")
		}),
		ok("invents", func(c plugins.Call) { c.Effect("SET").Text("{k}a", "v"); c.Effect("FLUSHALL") }),
		ok("invokes", func(c plugins.Call) { stamp(c, "{k}a"); pop(c); stamp(c, "{k}b"); c.Replicate() }),
		ok("deletes", func(c plugins.Call) { stamp(c, "{k}a"); c.Overwrite([]byte("{k}b"), "string").Delete() }),
		ok("omits", func(c plugins.Call) {
			if e, _ := c.Write([]byte("{k}text"), "text"); e.Exists() {
				e.Object().(*text).content = fmt.Append(nil, time.Now())
			} else {
				e.SetObject(new(text))
			}
		}),
		ok("appends", func(c plugins.Call) {
			e, _ := c.Write([]byte("{k}a"), "string")
			e.Edit(len(e.Bytes()), 1)
			c.Replicate()
		}),
		ok("panicslater", func(c plugins.Call) { stamp(c, "{k}a"); c.AfterCommit(func() { panic("bug") }) }),
		write("silent", func(plugins.Call) error { return nil }),
		ok("twice", func(c plugins.Call) { c.Reply().Strings("one") }),
		write("halfway", func(c plugins.Call) error { c.Reply().Array(2); c.Reply().OK(); return nil }),
		write("silentlater", func(c plugins.Call) error {
			return c.Defer(func(context.Context, *resp.Writer) error { return nil })
		}),
		write("reenters", func(c plugins.Call) error { return p.Run(context.Background(), c.Reply(), "GET", "{k}a") }),
		write("relays", func(plugins.Call) error { _, err := p.Cluster().Do(context.Background(), "GET", "{k}a"); return err }),
	}, Intercept: func(name string, _ plugins.Command, next plugins.Handler) plugins.Handler {
		return map[string]plugins.Handler{
			"hset": func(c plugins.Call) error {
				pop(c)
				err := next(c)
				stamp(c, "{k}b")
				return errors.Join(err, c.Invoke(new(resp.Writer), words("SADD {k}seen "+string(c.Args()[2]))))
			},
			"rpush": func(c plugins.Call) error { return next(shouting{c}) },
			"exec": func(c plugins.Call) error {
				if c.Peek([]byte("{k}closed")).Exists() {
					return errors.New("closed")
				}
				stamp(c, "{k}b")
				return next(c)
			},
		}[name]
	}}
	return []plugins.Plugin{p}
}

type shouting struct{ plugins.Call }

func (s shouting) Args() [][]byte {
	return words(fmt.Sprintf("%s %s %s", s.Call.Args()[0], s.Call.Args()[1], strings.ToUpper(string(s.Call.Args()[2]))))
}

func requireSameData(t *testing.T, master, replica *testcluster.Node, after string) {
	t.Helper()
	require.EqualValues(t, 1, must(t, master, "WAIT", 1, patience.Milliseconds()), after)
	require.Equal(t, must(t, master, "DEBUG", "DIGEST"), must(t, replica, "DEBUG", "DIGEST"), after)
}

func TestReplicasAndFilesAreRightWhateverAPluginDoes(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Replicas: 1, Plugins: careless, Config: map[string]string{"appendonly": "yes"}})
	master, replica := c.Nodes()[0], c.Nodes()[1]
	for i := range 100 {
		must(t, master, "SADD", "{k}set", i)
	}
	for _, size := range []int{1, 100_000} {
		must(t, master, "MSET", "{k}a", strings.Repeat("a", size), "{k}b", strings.Repeat("b", size))
		for _, name := range strings.Fields("fails stamps misspells miscounts tellshalf invents invokes deletes omits omits appends") {
			_, err := master.Do(name, "{k}a")
			assert.Equal(t, name == "fails", err != nil, name)
			requireSameData(t, master, replica, name)
		}
		must(t, master, "HSET", "{k}hash", size, "v")
		must(t, master, "RPUSH", "{k}list", strings.Repeat("quiet", size))
		must(t, master, "EVAL", "redis.call('HSET', KEYS[1], 'f', 1) return redis.call('invokes', KEYS[1])", 1, "{k}hash")
		requireSameData(t, master, replica, "interceptors")
	}
	assert.Equal(t, "QUIET", must(t, master, "LINDEX", "{k}list", 0))
	assert.Contains(t, master.Log(), `its effect "STE" is ignored: plugin=careless`)
	assert.Equal(t, "1", master.Info("sync_full"))

	offset := func() int { n, _ := strconv.Atoi(master.Info("master_repl_offset")); return n }
	before := offset()
	must(t, master, "appends", "{k}a")
	assert.Less(t, offset()-before, 500, "a large value must be replicated by its effect")

	digest := must(t, master, "DEBUG", "DIGEST")
	replica.Kill()
	master.Kill()
	master.Restart()
	replica.Restart()
	c.Settle()
	assert.Equal(t, digest, must(t, c.Masters()[0], "DEBUG", "DIGEST"))
}

func TestMistakesThatCannotBeHarmlessNameThePlugin(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Plugins: careless})
	client := redis.NewClient(&redis.Options{Addr: c.Addrs()[0], ReadTimeout: patience})
	defer client.Close()
	for name, want := range map[string]string{
		"silent": "wrote 0 replies to 'silent'", "twice": "wrote 2 replies", "halfway": "unfinished", "silentlater": "wrote 0 replies",
		"reenters": "Call.Invoke", "relays": "Call.Invoke",
	} {
		replies, _ := client.Pipelined(t.Context(), func(p redis.Pipeliner) error {
			p.Do(t.Context(), name, "{k}a")
			return p.Echo(t.Context(), "next").Err()
		})
		assert.ErrorContains(t, replies[0].Err(), "plugin careless")
		assert.ErrorContains(t, replies[0].Err(), want)
		assert.Equal(t, "next", replies[1].(*redis.StringCmd).Val())
	}
}

func TestAnInterceptorOfExecWrapsTheTransaction(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Replicas: 1, Plugins: careless})
	client := redis.NewClient(&redis.Options{Addr: c.Addrs()[0], ReadTimeout: patience})
	defer client.Close()
	set := func(key string) error {
		_, err := client.TxPipelined(t.Context(), func(p redis.Pipeliner) error { return p.Incr(t.Context(), key).Err() })
		return err
	}
	require.NoError(t, set("{k}closed"))
	require.ErrorContains(t, set("{k}refused"), "closed")
	assert.ElementsMatch(t, []any{"{k}b", "{k}closed"}, must(t, c.Nodes()[0], "KEYS", "*"))
	requireSameData(t, c.Nodes()[0], c.Nodes()[1], "EXEC")
}

func TestAnUndeclaredKeyOfAHalfMovedSlotIsNeverMissedOrDoubled(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Plugins: careless})
	source := c.Owner("k")
	must(t, source, "HSET", "{k}hash", "f", "v")
	must(t, source, "MSET", "{k}a", "a", "{k}b", "b")
	before := must(t, source, "MGET", "{k}a", "{k}b")
	finish := c.HoldSlot(testcluster.Slot("k"), otherThan(c, source), "{k}b")
	for _, command := range [][]any{{"tellshalf", "{k}a"}, {"HSET", "{k}hash", "g", "v"}} {
		_, err := source.Do(command...)
		require.ErrorContains(t, err, "TRYAGAIN")
	}
	finish()
	assert.Equal(t, before, must(t, c.Owner("k"), "MGET", "{k}a", "{k}b"))
	assert.EqualValues(t, 1, must(t, c.Owner("k"), "HLEN", "{k}hash"))
}

func TestAPanicAfterACommitIsOnlyLogged(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Replicas: 1, Plugins: careless})
	master := c.Nodes()[0]
	must(t, master, "panicslater", "{k}a")
	require.Eventually(t, func() bool {
		return strings.Contains(master.Log(), "its AfterCommit function panicked: plugin=careless")
	}, patience, poll)
	must(t, master, "stamps", "{k}a")
}
