package main

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

func startStandalone(t *testing.T, server string, flags ...string) *launch.Process {
	return launchtest.Start(t, server, 1, append(flags, "--cluster-enabled", "no")...)[0]
}

// inDatabases runs work with the process's client in each of a few databases.
func inDatabases(p *launch.Process, work func(database int)) {
	usual := p.Client
	for _, database := range []int{0, 3, 15} {
		p.Client = redis.NewClient(&redis.Options{Addr: p.Addr, DB: database})
		work(database)
		p.Client.Close()
	}
	p.Client = usual
}

func fillDatabases(t *testing.T, p *launch.Process, prefix string, newest []string) {
	inDatabases(p, func(database int) {
		fillKeys(t, p, fmt.Sprint(prefix, database))
		sendAll(t, p, fmt.Sprint(prefix, database), newest)
	})
}

func describeDatabases(t *testing.T, p *launch.Process) (all []map[string]string) {
	inDatabases(p, func(int) { all = append(all, describeKeys(t, p, "*")) })
	return all
}

func TestSwitchFromAStandaloneServerAndBack(t *testing.T) {
	t.Parallel()
	for tool, newest := range map[*launch.Tool][]string{&launch.ValkeyServer: newestOfValkey, &launch.Redis8Server: newestOfRedis} {
		t.Run(tool.Name, func(t *testing.T) {
			t.Parallel()
			theirs, ours := startStandalone(t, launchtest.Tool(t, *tool)), startStandalone(t, launchtest.Node(t))
			fillDatabases(t, theirs, "synced", newest)
			send(t, ours, "replicaof "+strings.Replace(theirs.Addr, ":", " ", 1))
			for _, way := range [][2]*launch.Process{{theirs, ours}, {ours, theirs}} {
				master, replica := way[0], way[1]
				awaitText(t, replica, "master_link_status:up", "info", "replication")
				awaitText(t, master, "state=online", "info", "replication")
				fillDatabases(t, master, master.Addr, newest)
				send(t, master, "swapdb 0 3")
				send(t, master, "move synced3text 15")
				want := describeDatabases(t, master)
				send(t, master, "failover")
				awaitText(t, replica, "role:master", "info", "replication")
				require.Equal(t, want, describeDatabases(t, replica))
			}

			// A new server of theirs takes a full copy of ours.
			awaitText(t, ours, "master_failover_state:no-failover", "info", "replication")
			send(t, ours, "replicaof no one")
			fresh := startStandalone(t, launchtest.Tool(t, *tool), "--replicaof", strings.Replace(ours.Addr, ":", " ", 1))
			awaitText(t, fresh, "master_link_status:up", "info", "replication")
			require.Equal(t, describeDatabases(t, ours), describeDatabases(t, fresh))
		})
	}
}

func TestWhatValkeyCannotHoldIsRefusedByItsKey(t *testing.T) {
	t.Parallel()
	ours := startStandalone(t, launchtest.Node(t))
	theirs := startStandalone(t, launchtest.Tool(t, launch.ValkeyServer), "--replicaof", strings.Replace(ours.Addr, ":", " ", 1))
	awaitText(t, theirs, "master_link_status:up", "info", "replication")
	require.ErrorContains(t, ours.Client.Do(t.Context(), "xadd", "s", "idmp", "p", "m", "*", "f", "v").Err(), `key "s": replica `+theirs.Addr+" cannot hold")

	send(t, theirs, "replicaof no one")
	awaitText(t, ours, "connected_slaves:0", "info", "replication")
	send(t, ours, "xadd s idmp p m * f v")
	host, port, _ := net.SplitHostPort(theirs.Addr)
	require.ErrorContains(t, ours.Client.Migrate(t.Context(), host, port, "s", 0, launchtest.Patience).Err(), `key "s": it has what XNACK`)
	send(t, theirs, "replicaof "+strings.Replace(ours.Addr, ":", " ", 1))
	launchtest.Eventually(t, func(c *assert.CollectT) { assert.Contains(c, ours.Log(), "it has what XNACK") })
}

// The fixture is written by -write-fixture DIR.
func TestFilesWithDatabasesAndExtendedStreamsLoad(t *testing.T) {
	t.Parallel()
	timeless := slices.DeleteFunc(slices.Clone(newestOfRedis), func(command string) bool { return strings.Contains(command, " * ") })
	timeless = append(timeless, "xidmprecord @stream p m 1-1")
	fresh := startStandalone(t, launchtest.Node(t), "--appendonly", "yes")
	fillDatabases(t, fresh, "base", timeless)
	send(t, fresh, "bgrewriteaof")
	awaitRewrite(t, fresh)
	fillDatabases(t, fresh, "incr", timeless)
	send(t, fresh, "save")
	for name, appendOnly := range map[string]string{"dump.rdb": "no", "appendonlydir": "yes"} {
		if *fixtureDir != "" {
			copyData(t, fresh.Dir, *fixtureDir, name)
		}
		p := startStandalone(t, launchtest.Node(t), "--appendonly", appendOnly)
		p.Kill()
		copyData(t, "testdata/databases", p.Dir, name)
		require.NoError(t, p.Restart(launchtest.Context(t)))
		require.Equal(t, describeDatabases(t, fresh), describeDatabases(t, p), name)
	}
}

func TestASentinelClientWritesThroughAKillOfTheMaster(t *testing.T) {
	t.Parallel()
	ctx := launchtest.Context(t)
	nodes, err := launch.StartStandalone(ctx, launch.Spec{Path: launchtest.Node(t), Dir: t.TempDir(), Persist: true}, 2)
	require.NoError(t, err)
	t.Cleanup(nodes.Kill)
	client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "mymaster", SentinelAddrs: nodes.Addrs(), DB: 2})
	defer client.Close()

	var acknowledged []any
	for n := 0; len(acknowledged) < 400; n++ {
		require.NoError(t, ctx.Err())
		if client.SAdd(ctx, "numbers", n).Err() != nil {
			continue
		}
		if acknowledged = append(acknowledged, n); len(acknowledged) == 200 {
			nodes[0].Signal(syscall.SIGKILL)
		}
	}
	require.NotContains(t, client.SMIsMember(ctx, "numbers", acknowledged...).Val(), false)
	require.NotContains(t, client.Info(ctx, "server").Val(), fmt.Sprintf("process_id:%d\r", nodes[0].PID()))
}

func TestAServerWithDataBecomesTheMasterOfAShard(t *testing.T) {
	t.Parallel()
	ctx, spec := launchtest.Context(t), launch.Spec{Path: launchtest.Node(t), Dir: t.TempDir(), Standalone: true, Persist: true}
	first, err := launch.Start(ctx, spec)
	require.NoError(t, err)
	t.Cleanup(first.Kill)
	fillDatabases(t, first, "", nil)
	want := describeDatabases(t, first)
	require.NoError(t, first.Stop())

	_, port, _ := net.SplitHostPort(first.Addr)
	number, _ := strconv.Atoi(port)
	spec = spec.With("--cluster-replicas", "2", "--cluster-seeds", fmt.Sprint("localhost:", number+launch.BusOffset))
	others, err := launch.StartNodes(ctx, spec, 2)
	require.NoError(t, err)
	t.Cleanup(others.Kill)
	awaitText(t, others[0], "shard_waiting_for:no node has answered at 127.0.0.1", "info", "replication")
	require.ErrorContains(t, others[0].Client.Set(ctx, "k", 1, 0).Err(), "MASTERDOWN")

	spec.Port = number
	again, err := launch.Start(ctx, spec)
	require.NoError(t, err)
	t.Cleanup(again.Kill)
	awaitText(t, again, "in_sync_replicas:2", "info", "replication")
	require.Equal(t, want, describeDatabases(t, others[1]))
}
