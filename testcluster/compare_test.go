package testcluster_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
	"github.com/troupekv/troupe/transport/resp"
)

// transcript collects what several goroutines say.
type transcript struct {
	mu   sync.Mutex
	text string
}

func (s *transcript) add(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text += line + "\n"
}

type recordingT struct {
	exampleT
	failures transcript
}

func (t *recordingT) Errorf(format string, args ...any) { t.failures.add(fmt.Sprintf(format, args...)) }

// ending runs a test to its end, and returns what the comparison found and what it skipped.
func ending(options testcluster.Options, test func(*testcluster.Cluster)) (failures, skips string) {
	var inner recordingT
	var notes transcript
	func() {
		defer inner.end()
		options.Transport = "tcp"
		options.Plugins = func() []plugins.Plugin { return []plugins.Plugin{dice{}, quirks{}, new(scribe)} }
		c := testcluster.Start(&inner, options)
		c.WatchComparison(time.Minute, notes.add)
		test(c)
	}()
	return inner.failures.text, notes.text
}

// durable keeps a busy machine from changing the roles.
func durable() map[string]string {
	return map[string]string{"appendonly": "yes", "cluster-node-timeout": "60000", "cluster-databases": "2"}
}

// quirks has a type that is rightly saved in any order, and commands that replicate wrongly.
type quirks struct{}

func (quirks) Manifest() plugins.Manifest {
	write := func(name string, run func(c plugins.Call, key []byte)) plugins.Command {
		return plugins.Command{Name: name, Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.OW | plugins.Update),
			Run: func(c plugins.Call) error {
				run(c, c.Args()[1])
				c.Reply().OK()
				return nil
			}}
	}
	return plugins.Manifest{
		Unguarded: true,
		Name:      "quirks",
		Types: []plugins.Type{{
			Name: "bag", Kind: rdb.Module,
			Save: func(out *rdb.Encoder, v plugins.Value) {
				letters := map[byte]bool{}
				for _, letter := range v.Bytes() {
					letters[letter] = true
				}
				var saved []byte
				for letter := range letters {
					saved = append(saved, letter)
				}
				out.Bytes(saved)
			},
			Load: func(in *rdb.Value, e plugins.Entry) error { e.SetBytes(in.Bytes()); return nil },
		}, {
			Name: "brittle", Kind: rdb.Module,
			Save: func(out *rdb.Encoder, _ plugins.Value) { out.Int(1) },
			Load: func(*rdb.Value, plugins.Entry) error { return errors.New("it is brittle") },
		}},
		Commands: []plugins.Command{
			write("bag", func(c plugins.Call, key []byte) {
				c.Overwrite(key, "bag").SetBytes([]byte("abcdefghijklmnopqrstuvwxyz"))
			}),
			write("brittle", func(c plugins.Call, key []byte) { c.Overwrite(key, "brittle").SetBytes([]byte("v")) }),
			write("misname", func(c plugins.Call, key []byte) {
				c.Overwrite(key, "string").SetBytes([]byte("v"))
				c.Effect("SET").Text("{"+string(key)+"}other", "v")
			}),
			write("mistime", func(c plugins.Call, key []byte) {
				c.Overwrite(key, "string").SetBytes([]byte("v"))
				c.Effect("SET").Bytes(key).Text("v", "PXAT", "99999999999999")
			}),
		},
	}
}

// scribe writes in the background for as long as its node runs.
type scribe struct {
	stop    context.CancelFunc
	writing sync.WaitGroup
}

func (*scribe) Manifest() plugins.Manifest { return plugins.Manifest{Name: "scribe"} }

func (s *scribe) Start(host plugins.Host) error {
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.writing.Go(func() {
		for ticks := time.Tick(2 * time.Millisecond); ctx.Err() == nil; <-ticks {
			// Only a master takes these.
			_ = host.Run(ctx, new(resp.Writer), "INCR", "lines")
			_ = host.Run(ctx, new(resp.Writer), "SET", "brief", "v", "PX", "1")
		}
	})
	return nil
}

func (s *scribe) Stop() {
	s.stop()
	s.writing.Wait()
}

func TestTheEndOfATestNamesTheKeysThatReplicateWrongly(t *testing.T) {
	for name, standalone := range map[string]bool{"cluster": false, "standalone": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			failures, skips := ending(testcluster.Options{Replicas: 1, Standalone: standalone, Config: durable()}, func(c *testcluster.Cluster) {
				master := c.Owner("k")
				for _, command := range [][]any{{"ROLL", "k"}, {"MISNAME", "a"}, {"MISTIME", "b"}, {"BAG", "sound"}} {
					do(t, master, command...)
				}
				conn := master.Connect()
				for _, command := range [][]any{{"SELECT", 1}, {"ROLL", "far"}} {
					_, err := conn.Do(command...)
					require.NoError(t, err)
				}
			})
			const keys = ` differs from master \S+
	key "a" is missing
	key "b" has the expiry 99999999999999, and not 0
	key "far" of database 1 has another value
	key "k" has another value
	key "{a}other" is not on the master
A plugin`
			assert.Empty(t, skips)
			assert.Regexp(t, `replica \S+`+keys, failures)
			assert.Regexp(t, `a reload of the files of \S+`+keys, failures)
		})
	}
}

func TestTheEndOfATestFindsASnapshotThatDoesNotLoad(t *testing.T) {
	t.Parallel()
	config := map[string]string{"save": "3600 1", "appendonly": "no"}
	failures, _ := ending(testcluster.Options{Config: config}, func(c *testcluster.Cluster) { do(t, c.Owner("k"), "BRITTLE", "k") })
	require.Regexp(t, `a reload of the files of \S+ fails: .*key "k".*it is brittle`, failures)
}

func TestSoundCopiesPassThoughKeysExpireAndPluginsWrite(t *testing.T) {
	for _, debug := range []string{"yes", "no"} {
		t.Run("DEBUG "+debug, func(t *testing.T) {
			t.Parallel()
			config := durable()
			config["enable-debug-command"], config["requirepass"] = debug, "secret"
			failures, skips := ending(testcluster.Options{Replicas: 1, Config: config}, func(c *testcluster.Cluster) {
				master := c.Owner("k")
				do(t, master, "BAG", "bag")
				do(t, master, "PFADD", "visitors", "a")
				do(t, master, "PFCOUNT", "visitors")
				do(t, master, "SET", "old", "v", "EX", 60)
				c.AdvanceClock(time.Hour)
				for i := 1; i < 40; i++ {
					do(t, master, "SET", i, "v", "PX", 2*i)
					do(t, master, "HSETEX", "fields", "PX", 2*i, "FIELDS", 1, i, "v")
				}
			})
			assert.Empty(t, failures)
			assert.Empty(t, skips)
		})
	}
}

func TestWhatCannotBeComparedIsSkipped(t *testing.T) {
	type node = *testcluster.Node
	for name, test := range map[string]struct {
		end  func(c *testcluster.Cluster, master, replica node)
		skip string
	}{
		"killed":                    {func(_ *testcluster.Cluster, master, _ node) { master.Kill() }, "it is not running"},
		"frozen":                    {func(_ *testcluster.Cluster, master, _ node) { master.Freeze() }, "its master cannot be asked"},
		"partitioned":               {func(c *testcluster.Cluster, master, _ node) { c.Partition(master) }, "cut off"},
		"password":                  {func(_ *testcluster.Cluster, master, _ node) { _, _ = master.Do("CONFIG", "SET", "requirepass", "new") }, "NOAUTH"},
		"ACL":                       {func(_ *testcluster.Cluster, master, _ node) { _, _ = master.Do("ACL", "SETUSER", "default", "-@admin") }, "NOPERM"},
		"files in the test's hands": {func(_ *testcluster.Cluster, master, replica node) { replica.Kill(); master.Dir() }, "its Dir"},
		"paused": {func(c *testcluster.Cluster, master, _ node) {
			c.WatchComparison(100*time.Millisecond, func(string) {})
			_, _ = master.Do("CLIENT", "PAUSE", 600_000)
		}, "^$"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			failures, skips := ending(testcluster.Options{Replicas: 1, Config: durable()}, func(c *testcluster.Cluster) {
				do(t, c.Nodes()[0], "ROLL", "k")
				test.end(c, c.Nodes()[0], c.Nodes()[1])
			})
			assert.Empty(t, failures)
			assert.Regexp(t, test.skip, skips)
		})
	}
}

func TestTheComparisonCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	failures, skips := ending(testcluster.Options{Replicas: 1, SkipComparison: true}, func(c *testcluster.Cluster) { do(t, c.Owner("k"), "ROLL", "k") })
	require.Empty(t, failures+skips)
}
