package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

// shardTags hash to the first, second and last third of the slots.
var shardTags = []string{"{b}", "{c}", "{a}"}

// mixedCluster is a cluster of three shards whose nodes come and go.
type mixedCluster struct {
	t       *testing.T
	flags   []string
	members launch.Nodes
	masters launch.Nodes
	// newest holds commands that only the real server's latest version has, with @ for a prefix.
	newest []string
}

func formReal(t *testing.T, server string, replicas int, flags ...string) *mixedCluster {
	nodes := launchtest.Start(t, server, len(shardTags)*(1+replicas), flags...)
	require.NoError(t, nodes.Form(launchtest.Context(t), replicas))
	c := &mixedCluster{t: t, flags: flags, members: nodes, masters: slices.Clone(nodes[:len(shardTags)])}
	c.write("first:")
	for _, master := range c.masters {
		loadFunction(t, master, "kept")
	}
	return c
}

func (c *mixedCluster) write(prefix string) {
	for shard, master := range c.masters {
		awaitUp(c.t, master)
		fillKeys(c.t, master, shardTags[shard]+prefix)
		sendAll(c.t, master, shardTags[shard]+prefix, c.newest)
	}
}

func (c *mixedCluster) contents() map[string]string {
	all := map[string]string{}
	for _, master := range c.masters {
		awaitUp(c.t, master)
		maps.Copy(all, describeKeys(c.t, master, "{*"))
		require.EqualValues(c.t, 7, send(c.t, master, "fcall kept 0"))
	}
	return all
}

func awaitUp(t *testing.T, p *launch.Process) {
	awaitText(t, p, "cluster_state:ok", "cluster", "info")
}

func awaitText(t *testing.T, p *launch.Process, want string, command ...any) {
	t.Helper()
	launchtest.Eventually(t, func(c *assert.CollectT) {
		text, err := p.Client.Do(t.Context(), command...).Text()
		assert.NoError(c, err)
		assert.Regexp(c, want, text, p.Addr)
	})
}

func nodeID(t *testing.T, p *launch.Process) string { return send(t, p, "cluster myid").(string) }

// addReplicas starts n nodes, which follow the masters in turn.
func (c *mixedCluster) addReplicas(server string, n int, flags ...string) launch.Nodes {
	t := c.t
	added := launchtest.Start(t, server, n, append(flags, c.flags...)...)
	for _, p := range added {
		for _, member := range c.members {
			send(t, p, "cluster meet "+strings.Replace(member.Addr, ":", " ", 1))
		}
		c.members = append(c.members, p)
	}
	for i, p := range added {
		master := nodeID(t, c.masters[i%len(c.masters)])
		awaitText(t, p, master+` \S+ master`, "cluster", "nodes")
		send(t, p, "cluster replicate", master)
	}
	for i, p := range added {
		c.awaitReplica(p, c.masters[i%len(c.masters)])
	}
	return added
}

// awaitReplica waits until the link is up and every voter knows of it.
func (c *mixedCluster) awaitReplica(p, master *launch.Process) {
	t := c.t
	awaitText(t, p, "master_port:"+strings.Split(master.Addr, ":")[1]+"\r\nmaster_link_status:up", "info", "replication")
	for _, voter := range c.masters {
		awaitText(t, voter, nodeID(t, p)+` \S+ slave\S* `+nodeID(t, master), "cluster", "nodes")
	}
}

func (c *mixedCluster) awaitPromotion(shard int, p *launch.Process) {
	c.masters[shard] = p
	id := nodeID(c.t, p)
	for _, member := range c.members {
		awaitText(c.t, member, id+` \S+ (myself,)?master .* \d+-\d+`, "cluster", "nodes")
	}
}

func (c *mixedCluster) failOver(shard int, to *launch.Process) {
	send(c.t, to, "cluster failover")
	c.awaitPromotion(shard, to)
}

func (c *mixedCluster) kill(p *launch.Process) {
	p.Kill()
	c.members = slices.DeleteFunc(slices.Clone(c.members), func(member *launch.Process) bool { return member == p })
}

// swap replaces every node in the way that the manual describes, and writes more in between.
func (c *mixedCluster) swap(server, prefix string, flags ...string) {
	t, old := c.t, c.members
	added := c.addReplicas(server, len(old), flags...)
	c.write(prefix + "streamed:")
	want := c.contents()
	for shard := range c.masters {
		c.failOver(shard, added[shard])
	}
	for i := len(c.masters); i < len(added); i++ {
		c.awaitReplica(added[i], c.masters[i%len(c.masters)])
	}
	var retired []string
	for _, p := range old {
		retired = append(retired, nodeID(t, p))
		c.kill(p)
	}
	for _, member := range c.members {
		for _, id := range retired {
			// Gossip may have spread the ban already.
			if err := member.Client.ClusterForget(t.Context(), id).Err(); err != nil {
				require.ErrorContains(t, err, "Unknown node")
			}
		}
	}
	require.Equal(t, want, c.contents())
}

// writeLoad adds numbers to sets in all shards, until verify checks those that were acknowledged.
func writeLoad(t *testing.T, addrs []string) (awaitWrites func(), verify func(masters []string)) {
	key := func(n int) string { return fmt.Sprint("load:", n%16) }
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs})
	ctx, stop := context.WithCancel(t.Context())
	acknowledged, members := new(atomic.Int64), map[string][]any{}
	var writer sync.WaitGroup
	writer.Go(func() {
		defer client.Close()
		pace := time.Tick(2 * time.Millisecond)
		for n := 0; ctx.Err() == nil; n++ {
			if <-pace; client.SAdd(ctx, key(n), n).Err() == nil {
				members[key(n)] = append(members[key(n)], n)
				acknowledged.Add(1)
			}
		}
	})
	awaitWrites = func() {
		before := acknowledged.Load()
		launchtest.Eventually(t, func(c *assert.CollectT) { assert.Greater(c, acknowledged.Load(), before+32) })
	}
	return awaitWrites, func(masters []string) {
		stop()
		writer.Wait()
		reader := redis.NewClusterClient(&redis.ClusterOptions{Addrs: masters})
		defer reader.Close()
		for key, added := range members {
			found, err := reader.SMIsMember(t.Context(), key, added...).Result()
			require.NoError(t, err)
			require.Equal(t, -1, slices.Index(found, false), "an acknowledged write to %s is lost", key)
		}
	}
}

var (
	timedFields = []string{
		"hsetex @timed pxat 9999999999999 fields 2 a 1 b 2", "hset @timed c 3 d 4", "hpexpireat @timed 8888888888888 fields 1 c",
		"hgetex @timed persist fields 1 a", "hgetdel @timed fields 1 d", "set @text again ifeq hello",
	}
	newestOfValkey = append(slices.Clip(timedFields), "set @gone 1", "delifeq @gone 1")
	newestOfRedis  = append(slices.Clip(timedFields), "set @gone 1", "delex @gone ifeq 1", "increx @number byint 5 ubound 9",
		"xnack @stream g fail ids 1 1-1", "xcfgset @stream idmp-maxsize 7", "xadd @stream idmp p m * a 4", "xadd @stream idmp p m * a 4",
		"xdelex @stream delref ids 1 2-0")
)

func sendAll(t *testing.T, p *launch.Process, prefix string, commands []string) {
	for _, command := range commands {
		send(t, p, strings.ReplaceAll(command, "@", prefix))
	}
}

func TestSwapIntoALiveClusterAndBack(t *testing.T) {
	t.Parallel()
	for _, peer := range []struct {
		tool   launch.Tool
		newest []string
	}{{launch.ValkeyServer, newestOfValkey}, {launch.Redis8Server, newestOfRedis}} {
		t.Run(peer.tool.Name, func(t *testing.T) {
			t.Parallel()
			server := launchtest.Tool(t, peer.tool)
			c := formReal(t, server, 1, "--cluster-ping-interval", "200")
			c.newest = peer.newest
			c.write("newest:")
			awaitWrites, verify := writeLoad(t, c.members.Addrs())
			awaitWrites()
			c.swap(launchtest.Node(t), "in:", "--cluster-transport", "tcp")
			awaitWrites()
			c.swap(server, "out:")
			awaitWrites()
			verify(c.masters.Addrs())
		})
	}
}

func TestClientAddressesCrossToAndFromValkey(t *testing.T) {
	t.Parallel()
	announce := func(ip string) []string {
		return []string{"--cluster-announce-client-ipv4", ip, "--cluster-announce-client-port", "7"}
	}
	theirs := launchtest.Start(t, launchtest.Tool(t, launch.ValkeyServer), 1, announce("192.0.2.1")...)[0]
	ours := launchtest.Start(t, launchtest.Node(t), 1, append(announce("192.0.2.2"), "--cluster-transport", "tcp")...)[0]
	send(t, ours, "cluster meet "+strings.Replace(theirs.Addr, ":", " ", 1))
	awaitText(t, ours, "192.0.2.1:7@", "cluster", "nodes")
	awaitText(t, theirs, "192.0.2.2:7@", "cluster", "nodes")
}

func TestMembershipOfRealClusters(t *testing.T) {
	t.Parallel()
	for _, tool := range []launch.Tool{launch.RedisServer, launch.Redis8Server, launch.ValkeyServer} {
		t.Run(tool.Name, func(t *testing.T) {
			t.Parallel()
			c := formReal(t, launchtest.Tool(t, tool), 0, "--cluster-node-timeout", "3000")
			theirs, ours := slices.Clone(c.masters), c.addReplicas(launchtest.Node(t), 2, "--cluster-transport", "tcp")
			c.failOver(0, ours[0])
			c.awaitReplica(theirs[0], ours[0])
			requirePublishes(t, ours[0], theirs[2])
			requirePublishes(t, theirs[2], ours[0])

			// Each kind of node follows the other's stream, and is elected with the votes of both kinds.
			c.write("streamed:")
			want := c.contents()
			for _, change := range []struct {
				shard    int
				from, to *launch.Process
			}{{1, theirs[1], ours[1]}, {0, ours[0], theirs[0]}} {
				conn := change.from.Client.Conn()
				require.NoError(t, conn.Publish(t.Context(), "after", "the writes").Err())
				require.NoError(t, conn.Set(t.Context(), "last"+shardTags[change.shard], 1, 0).Err())
				require.EqualValues(t, 1, conn.Wait(t.Context(), 1, launchtest.Patience).Val())
				c.kill(change.from)
				c.awaitPromotion(change.shard, change.to)
				require.Equal(t, want, c.contents())
			}

			c.moveSlot(shardTags[1], ours[1], theirs[2])
			require.Equal(t, roughly(want), roughly(c.contents()))
			c.moveSlot(shardTags[1], theirs[2], ours[1])
			require.Equal(t, roughly(want), roughly(c.contents()))
		})
	}
}

// roughly blurs expiries, which MIGRATE sends as time left.
func roughly(contents map[string]string) map[string]string {
	expiry, blurred := regexp.MustCompile(` \d+$`), map[string]string{}
	for key, value := range contents {
		blurred[key] = expiry.ReplaceAllString(value, " expires")
	}
	return blurred
}

func requirePublishes(t *testing.T, from, to *launch.Process) {
	ctx := launchtest.Context(t)
	subscription := to.Client.Subscribe(ctx, "news")
	defer subscription.Close()
	_, err := subscription.Receive(ctx)
	require.NoError(t, err)
	send(t, from, "publish news", from.Addr)
	message, err := subscription.ReceiveMessage(ctx)
	require.NoError(t, err)
	require.Equal(t, from.Addr, message.Payload)
}

func (c *mixedCluster) moveSlot(tag string, from, to *launch.Process) {
	t, slot := c.t, hashslot.Of([]byte(tag))
	send(t, to, "cluster setslot", slot, "importing", nodeID(t, from))
	send(t, from, "cluster setslot", slot, "migrating", nodeID(t, to))
	host, port, _ := strings.Cut(to.Addr, ":")
	keys := send(t, from, "cluster getkeysinslot", slot, 1000).([]any)
	send(t, from, "migrate", append([]any{host, port, "", 0, 60000, "keys"}, keys...)...)
	for _, p := range []*launch.Process{to, from} {
		send(t, p, "cluster setslot", slot, "node", nodeID(t, to))
	}
	require.EqualValues(t, len(keys), send(t, to, "cluster countkeysinslot", slot))
}

func TestTheDataToolsOfRedisCLI(t *testing.T) {
	t.Parallel()
	for _, tools := range [][2]launch.Tool{{launch.RedisCLI, launch.RedisServer}, {launch.ValkeyCLI, launch.ValkeyServer}} {
		t.Run(tools[0].Name, func(t *testing.T) {
			t.Parallel()
			cli, troupe := launchtest.Tool(t, tools[0]), launchtest.Node(t)
			source := launchtest.Start(t, launchtest.Tool(t, tools[1]), 1, "--cluster-enabled", "no")[0]
			fillKeys(t, source, "imported:")
			p := startAlone(t, troupe)
			_, port, _ := strings.Cut(p.Addr, ":")
			began := time.Now()
			launchtest.Run(t, cli, "--cluster", "import", p.Addr, "--cluster-from", source.Addr, "--cluster-copy")
			require.Equal(t, roughly(describeKeys(t, source, "*")), roughly(describeKeys(t, p, "*")))
			require.InDelta(t, send(t, source, "pexpiretime imported:text"), send(t, p, "pexpiretime imported:text"),
				float64(time.Since(began).Milliseconds()+1), "the deadline moves by no more than the transfer took")

			pipe := exec.CommandContext(launchtest.Context(t), cli, "-p", port, "--pipe")
			pipe.Stdin = strings.NewReader(strings.Repeat("INCR piped\r\n*2\r\n$4\r\nINCR\r\n$5\r\npiped\r\n", 5000))
			out, err := pipe.CombinedOutput()
			require.NoError(t, err, "%s", out)
			require.Contains(t, string(out), "errors: 0, replies: 10000")

			want, backups := describeKeys(t, p, "*"), t.TempDir()
			launchtest.Run(t, cli, "-p", port, "--rdb", filepath.Join(backups, "single.rdb"))
			launchtest.Run(t, cli, "--cluster", "backup", p.Addr, backups)
			files, err := filepath.Glob(filepath.Join(backups, "*.rdb"))
			require.NoError(t, err)
			require.Len(t, files, 2)
			for _, file := range files {
				p.Kill()
				require.NoError(t, os.Rename(file, filepath.Join(p.Dir, "dump.rdb")))
				require.NoError(t, p.Restart(launchtest.Context(t)))
				awaitUp(t, p)
				require.Equal(t, want, describeKeys(t, p, "*"))
			}
		})
	}
}
