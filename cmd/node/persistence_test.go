package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

var fixtureDir = flag.String("write-fixture", "", "a new folder for the files that this version writes")

// startAlone starts a server that owns every slot.
func startAlone(t *testing.T, path string, flags ...string) *launch.Process {
	p := launchtest.Start(t, path, 1, flags...)[0]
	send(t, p, "cluster addslotsrange 0 16383")
	awaitSlots(t, p)
	return p
}

func awaitSlots(t *testing.T, p *launch.Process) {
	launchtest.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, p.Client.Exists(t.Context(), "k").Err()) })
}

func send(t *testing.T, p *launch.Process, command string, more ...any) any {
	t.Helper()
	var args []any
	for word := range strings.FieldsSeq(command) {
		args = append(args, word)
	}
	reply, err := p.Client.Do(t.Context(), append(args, more...)...).Result()
	if err != redis.Nil { //nolint:errorlint // It is never wrapped.
		require.NoError(t, err, command)
	}
	return reply
}

func awaitRewrite(t *testing.T, p *launch.Process) {
	launchtest.Eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, p.Client.Info(t.Context(), "persistence").Val(), "aof_rewrite_in_progress:0\r\naof_rewrite_scheduled:0")
	})
}

// fillKeys writes every type, small and large. The fixtures hold its result, so it must not change.
func fillKeys(t *testing.T, p *launch.Process, prefix string) {
	for _, command := range []string{
		"set @text hello pxat 99999999999999", "set @number -70000", "pfadd @hll a b", "rpush @list a 1 -5000 b", "lpop @list",
		"sadd @ints 1 70000", "sadd @set a b", "hset @hash f v n 12", "zadd @zset 1.5 a inf b -3 c",
		"xadd @stream 1-1 a 1", "xadd @stream 2-0 a 2 b 3", "xadd @stream 3-0 a 3", "xdel @stream 3-0",
		"xgroup create @stream g 0", "xreadgroup group g c count 1 streams @stream >", "xgroup create @emptystream g $ mkstream",
	} {
		send(t, p, strings.ReplaceAll(command, "@", prefix))
	}
	long := strings.Repeat("long", 20)
	for _, command := range []string{"set @long", "rpush @longlist", "sadd @longset", "hset @longhash f", "zadd @longzset 1"} {
		send(t, p, strings.ReplaceAll(command, "@", prefix), long)
	}
	send(t, p, "eval", "redis.call('incr', KEYS[1]) redis.call('incr', KEYS[1])", 1, prefix+"script")
}

func loadFunction(t *testing.T, p *launch.Process, name string) {
	send(t, p, "function load", fmt.Sprintf("#!lua name=%[1]s\nredis.register_function('%[1]s', function() return 7 end)", name))
}

// fill writes keys and a function to a base file, more to an incremental one, and all to a snapshot.
func fill(t *testing.T, p *launch.Process) {
	fillKeys(t, p, "base:")
	loadFunction(t, p, "base")
	send(t, p, "bgrewriteaof")
	awaitRewrite(t, p)
	fillKeys(t, p, "incr:")
	loadFunction(t, p, "incr")
	send(t, p, "save")
}

func describe(t *testing.T, p *launch.Process) map[string]string {
	all := describeKeys(t, p, "*")
	all["functions"] = fmt.Sprint(send(t, p, "fcall base 0"), send(t, p, "fcall incr 0"))
	return all
}

func describeKeys(t *testing.T, p *launch.Process, pattern string) map[string]string {
	ctx, client, all := t.Context(), p.Client, map[string]string{}
	for _, key := range client.Keys(ctx, pattern).Val() {
		var value any
		switch client.Type(ctx, key).Val() {
		case "string":
			if value = client.Get(ctx, key).Val(); strings.HasSuffix(key, "hll") {
				value = client.PFCount(ctx, key).Val()
			}
		case "list":
			value = client.LRange(ctx, key, 0, -1).Val()
		case "set":
			value = slices.Sorted(slices.Values(client.SMembers(ctx, key).Val()))
		case "hash":
			if value = client.HGetAll(ctx, key).Val(); strings.HasSuffix(key, "timed") {
				value = fmt.Sprint(value, client.HPExpireTime(ctx, key, "a", "b", "c").Val())
			}
		case "zset":
			value = client.ZRangeWithScores(ctx, key, 0, -1).Val()
		case "stream":
			value = []any{send(t, p, "xrange", key, "-", "+"), send(t, p, "xpending", key, "g"), client.XInfoGroups(ctx, key).Val()[0].LastDeliveredID}
		}
		all[key] = fmt.Sprint(value, " ", send(t, p, "pexpiretime", key))
	}
	return all
}

// copyData copies one of the two kinds of data files.
func copyData(t *testing.T, from, to, name string) {
	require.NoError(t, os.RemoveAll(filepath.Join(to, name)))
	if name == "appendonlydir" {
		require.NoError(t, os.CopyFS(filepath.Join(to, name), os.DirFS(filepath.Join(from, name))))
		return
	}
	data, err := os.ReadFile(filepath.Join(from, name))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(to, name), data, 0o644))
}

// requireLoads starts a server on each kind of file in a folder.
func requireLoads(t *testing.T, server, from string, want map[string]string) {
	for name, appendOnly := range map[string]string{"dump.rdb": "no", "appendonlydir": "yes"} {
		p := launchtest.Start(t, server, 1, "--appendonly", appendOnly)[0]
		send(t, p, "cluster addslotsrange 0 16383")
		send(t, p, "cluster saveconfig")
		p.Kill()
		copyData(t, from, p.Dir, name)
		require.NoError(t, p.Restart(launchtest.Context(t)), name)
		awaitSlots(t, p)
		require.Equal(t, want, describe(t, p), name)
	}
}

func TestFilesOfEarlierVersionsLoad(t *testing.T) {
	t.Parallel()
	troupe := launchtest.Node(t)
	fresh := startAlone(t, troupe, "--appendonly", "yes")
	fill(t, fresh)
	if *fixtureDir != "" {
		copyData(t, fresh.Dir, *fixtureDir, "appendonlydir")
		copyData(t, fresh.Dir, *fixtureDir, "dump.rdb")
	}
	fixtures, err := filepath.Glob("testdata/v*")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, fixture := range fixtures {
		requireLoads(t, troupe, fixture, describe(t, fresh))
	}
}

func TestFilesAreExchangedWithRealServers(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		tool      launch.Tool
		preamble  string
		readsOurs bool
	}{{launch.RedisServer, "no", false}, {launch.Redis8Server, "yes", true}, {launch.ValkeyServer, "yes", true}} {
		t.Run(c.tool.Name, func(t *testing.T) {
			t.Parallel()
			server, troupe := launchtest.Tool(t, c.tool), launchtest.Node(t)
			theirs := startAlone(t, server, "--appendonly", "yes", "--aof-use-rdb-preamble", c.preamble)
			fill(t, theirs)
			want := describe(t, theirs)
			require.NoError(t, theirs.Stop())
			requireLoads(t, troupe, theirs.Dir, want)
			if c.readsOurs {
				ours := startAlone(t, troupe, "--appendonly", "yes")
				fill(t, ours)
				requireLoads(t, server, ours.Dir, want)
			}
		})
	}
}

func TestKillDuringRewritesLosesNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"always", "everysec"} {
		p := startAlone(t, launchtest.Node(t), "--appendonly", "yes", "--appendfsync", policy, "--enable-debug-command", "yes")
		send(t, p, "debug populate 20000")
		acknowledged := make([]int64, 4)
		for round := range 3 {
			ctx, client := context.Background(), p.Client
			var load sync.WaitGroup
			for i := range acknowledged {
				load.Go(func() {
					for {
						tx := client.TxPipeline()
						n := tx.Incr(ctx, fmt.Sprint("{c}a", i))
						tx.Incr(ctx, fmt.Sprint("{c}b", i))
						if _, err := tx.Exec(ctx); err != nil {
							return
						}
						acknowledged[i] = n.Val()
					}
				})
			}
			for range round {
				send(t, p, "bgrewriteaof")
				awaitRewrite(t, p)
			}
			send(t, p, "bgrewriteaof")
			p.Kill()
			load.Wait()

			require.NoError(t, p.Restart(launchtest.Context(t)))
			awaitSlots(t, p)
			require.GreaterOrEqual(t, p.Client.DBSize(ctx).Val(), int64(20000))
			for i, want := range acknowledged {
				a, _ := p.Client.Get(ctx, fmt.Sprint("{c}a", i)).Int64() // A missing key counts as 0.
				b, _ := p.Client.Get(ctx, fmt.Sprint("{c}b", i)).Int64()
				require.Equal(t, a, b, "half a transaction")
				require.GreaterOrEqual(t, a, want)
			}
		}
	}
}

func TestANodeOnDefaultsOutlivesAKill(t *testing.T) {
	t.Parallel()
	p := startAlone(t, launchtest.Node(t), "--save", "3600 1")
	send(t, p, "save")
	send(t, p, "set k v")
	p.Kill()
	require.NoError(t, p.Restart(launchtest.Context(t)))
	awaitSlots(t, p)
	assert.Equal(t, "v", send(t, p, "get k"))
	assert.NotContains(t, p.Log(), "may lack acknowledged writes")
}

// Both kinds of file hold the same data, so nothing stands in the way of a start.
func TestADirOfARealServerStarts(t *testing.T) {
	t.Parallel()
	theirs := startAlone(t, launchtest.Tool(t, launch.ValkeyServer), "--appendonly", "yes")
	fill(t, theirs)
	want := describe(t, theirs)
	require.NoError(t, theirs.Stop())
	ours := startAlone(t, launchtest.Node(t), "--appendonly", "yes")
	ours.Kill()
	copyData(t, theirs.Dir, ours.Dir, "appendonlydir")
	copyData(t, theirs.Dir, ours.Dir, "dump.rdb")
	require.NoError(t, ours.Restart(launchtest.Context(t)))
	awaitSlots(t, ours)
	assert.Equal(t, want, describe(t, ours))
}

func TestSIGTERMSaves(t *testing.T) {
	t.Parallel()
	p := startAlone(t, launchtest.Node(t), "--save", "3600 1", "--appendonly", "no")
	send(t, p, "set k v")
	require.NoError(t, p.Stop())
	require.NoError(t, p.Restart(launchtest.Context(t)))
	awaitSlots(t, p)
	assert.Equal(t, "v", send(t, p, "get k"))
}

// A real server lists all of its keys, with their defaults, and a node must start on that list.
func TestEveryKeyOfRealServersIsKnown(t *testing.T) {
	t.Parallel()
	for _, tool := range []launch.Tool{launch.RedisServer, launch.Redis8Server, launch.ValkeyServer} {
		t.Run(tool.Name, func(t *testing.T) {
			theirs := launchtest.Start(t, launchtest.Tool(t, tool), 1)[0]
			var file strings.Builder
			for name, value := range theirs.Client.ConfigGet(t.Context(), "*").Val() {
				if name != "dir" {
					fmt.Fprintf(&file, "%s %q\n", name, value)
				}
			}
			spec := launch.Spec{Path: launchtest.Node(t), Dir: t.TempDir(), Config: filepath.Join(theirs.Dir, "all.conf")}
			require.NoError(t, os.WriteFile(spec.Config, []byte(file.String()), 0o644))
			ours, err := launch.Start(launchtest.Context(t), spec)
			require.NoError(t, err)
			defer ours.Kill()
			assert.Equal(t, 1, strings.Count(ours.Log(), "do not apply to Troupe"))
		})
	}
}
