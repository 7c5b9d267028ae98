package replication_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func do(t *testing.T, n *testcluster.Node, args ...any) any {
	t.Helper()
	reply, err := n.Do(args...)
	require.NoError(t, err)
	return reply
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, time.Minute, 5*time.Millisecond, what)
}

func awaitLog(t *testing.T, n *testcluster.Node, text string) {
	t.Helper()
	eventually(t, "the log says "+text, func() bool { return strings.Contains(n.Log(), text) })
}

func shard(t *testing.T, replicas int, config map[string]string) (*testcluster.Cluster, *testcluster.Node) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Replicas: replicas, Transport: "tcp", Config: config})
	return c, c.Nodes()[0]
}

func awaitEqual(t *testing.T, master *testcluster.Node, replicas ...*testcluster.Node) {
	t.Helper()
	for _, replica := range replicas {
		eventually(t, "the replica catches up", func() bool {
			return replica.Info("master_link_status") == "up" && replica.Info("slave_repl_offset") == master.Info("master_repl_offset")
		})
		require.Equal(t, do(t, master, "DBSIZE"), do(t, replica, "DBSIZE"))
		require.Equal(t, do(t, master, "DEBUG", "DIGEST"), do(t, replica, "DEBUG", "DIGEST"))
	}
}

// conn is one client's connection, for state that a pool would scatter.
type conn struct {
	net.Conn
	in *bufio.Reader
}

func dial(t *testing.T, n *testcluster.Node) conn {
	c, err := net.Dial("tcp", n.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	require.NoError(t, c.SetDeadline(time.Now().Add(time.Minute)))
	return conn{c, bufio.NewReader(c)}
}

func (c conn) line() string {
	for {
		line, err := c.in.ReadString('\n')
		if line = strings.TrimSpace(line); line != "" || err != nil {
			return line
		}
	}
}

func (c conn) ask(command string) string {
	fmt.Fprint(c, command, "\r\n")
	return c.line()
}

// churn makes writes whose order and number both show in the data, until stop is called.
func churn(t *testing.T, master *testcluster.Node, keys int) (stop func()) {
	var stopped atomic.Bool
	var writers sync.WaitGroup
	for seed := range uint64(3) {
		writers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for !stopped.Load() {
				key := fmt.Sprint("key:", random.IntN(keys*3/2))
				commands := [][]any{
					{"APPEND", key, "x"}, {"DEL", key}, {"RPUSH", "{" + key + "}l", random.Int()},
					{"SADD", "set", random.IntN(500), random.IntN(500)}, {"SPOP", "set"},
					{"EVAL", "redis.call('INCR', KEYS[1]) redis.call('INCRBYFLOAT', KEYS[1]..'f', 0.1)", 1, "{n}"},
				}
				_, err := master.Do(commands[random.IntN(len(commands))]...)
				assert.NoError(t, err)
			}
		})
	}
	return func() {
		stopped.Store(true)
		writers.Wait()
	}
}

func TestAReplicaRedirectsUntilReadonlyAndNeverTakesWrites(t *testing.T) {
	c, master := shard(t, 1, nil)
	writer, reader := dial(t, master), dial(t, c.Nodes()[1])
	require.Equal(t, "+OK", writer.ask("SET k 1"))
	require.Equal(t, ":1", writer.ask("WAIT 1 0"))
	moved := fmt.Sprintf("-MOVED %d %s", testcluster.Slot("k"), master.Addr())
	require.Equal(t, moved, reader.ask("EXISTS k"))
	require.Equal(t, "+OK", reader.ask("READONLY"))
	require.Equal(t, ":1", reader.ask("EXISTS k"))
	require.Equal(t, moved, reader.ask("DEL k"))
	require.Contains(t, reader.ask("FLUSHALL"), "-READONLY")
	require.Equal(t, "+OK", reader.ask("READWRITE"))
	require.Equal(t, moved, reader.ask("EXISTS k"))
	require.Equal(t, ":1", writer.ask("WAIT 2 20"), "WAIT counts only real replicas")
}

func TestAFullSyncUnderWritesEndsWithTheMastersData(t *testing.T) {
	c, master := shard(t, 0, nil)
	do(t, master, "DEBUG", "POPULATE", 5000)
	stop := churn(t, master, 5000)
	first, second := c.AddNode(master), c.AddNode(master)
	stop()
	awaitEqual(t, master, first, second)
}

func TestABrokenLinkResumesFromTheBacklog(t *testing.T) {
	c, master := shard(t, 1, nil)
	stop := churn(t, master, 100)
	require.EqualValues(t, 1, do(t, master, "CLIENT", "KILL", "TYPE", "replica"))
	eventually(t, "a partial resync", func() bool { return master.Info("sync_partial_ok") == "1" })
	stop()
	awaitEqual(t, master, c.Nodes()[1])
	require.EqualValues(t, 1, do(t, c.Nodes()[1], "CLIENT", "KILL", "TYPE", "master"))
	eventually(t, "another", func() bool { return master.Info("sync_partial_ok") == "2" })
	require.Equal(t, "1", master.Info("sync_full"))
}

func TestAReplicaThatTheBacklogHasLeftBehindServesOldDataUntilItsFullSync(t *testing.T) {
	c, master := shard(t, 1, map[string]string{"repl-backlog-size": "1kb"})
	replica := c.Nodes()[1]
	do(t, master, "SET", "old", 1)
	awaitEqual(t, master, replica)
	c.Cut(master, replica)
	do(t, master, "CLIENT", "KILL", "TYPE", "replica")
	eventually(t, "the feed ends", func() bool { return master.Info("connected_slaves") == "0" })
	do(t, master, "DEL", "old")
	do(t, master, "SET", "big", strings.Repeat("x", 300<<10))
	require.EqualValues(t, 1, do(t, replica, "DBSIZE"))
	c.Heal()
	awaitEqual(t, master, replica)
	require.Equal(t, []string{"2", "1"}, []string{master.Info("sync_full"), master.Info("sync_partial_err")})
}

func TestSiblingsAndTheOldMasterResumeAcrossAFailover(t *testing.T) {
	c, master := shard(t, 2, nil)
	successor, sibling := c.Nodes()[1], c.Nodes()[2]
	do(t, master, "SET", "before", 1)
	c.FailOver(successor)
	do(t, successor, "SET", "after", 1)
	awaitEqual(t, successor, master, sibling)
	require.EqualValues(t, 2, do(t, master, "DBSIZE"))
	require.Equal(t, "0", successor.Info("sync_full"))
}

// slowType lets a test hold a snapshot in the middle.
type slowType struct{ saving, proceed chan struct{} }

func (s slowType) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name: "slow",
		Types: []plugins.Type{{Name: "slow", Kind: rdb.Module,
			Save: func(out *rdb.Encoder, _ plugins.Value) {
				s.saving <- struct{}{}
				<-s.proceed
				out.Uint(1)
			},
			Load: func(in *rdb.Value, e plugins.Entry) error {
				e.SetBytes([]byte{byte(in.Uint())})
				return nil
			}}},
		Commands: []plugins.Command{{Name: "slow", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.OW),
			Run: func(c plugins.Call) error {
				c.Overwrite(c.Args()[1], "slow").SetBytes([]byte{1})
				c.Reply().OK()
				return nil
			}}},
	}
}

func TestAReplicaThatAsksDuringASnapshotSharesItAndALaterOneDoesNot(t *testing.T) {
	t.Parallel()
	t.Run("with a disk", func(t *testing.T) { testSharing(t, true) })
	t.Run("without", func(t *testing.T) { testSharing(t, false) })
}

func testSharing(t *testing.T, writable bool) {
	slow := slowType{make(chan struct{}, 8), make(chan struct{})}
	c := testcluster.Start(t, testcluster.Options{Transport: "tcp", Plugins: func() []plugins.Plugin { return []plugins.Plugin{slow} }})
	master := c.Nodes()[0]
	do(t, master, "SLOW", "k")
	if !writable {
		// Permissions would not stop root.
		require.NoError(t, os.Rename(master.Dir(), filepath.Join(t.TempDir(), "gone")))
	}
	early := dial(t, master)
	cut := early.ask("PSYNC ? -1")
	<-slow.saving
	do(t, master, "SET", "moves the offset", 1)
	joiner := dial(t, master)
	require.Equal(t, cut, joiner.ask("PSYNC ? -1"))
	close(slow.proceed)
	for _, replica := range []conn{early, joiner} {
		var size int64
		_, err := fmt.Sscanf(replica.line(), "$%d", &size)
		require.NoError(t, err)
		snapshot, err := io.ReadAll(io.LimitReader(replica.in, size))
		require.NoError(t, err)
		require.NotContains(t, string(snapshot), "moves the offset")
		require.Equal(t, []string{"*3", "$3", "SET"}, []string{replica.line(), replica.line(), replica.line()})
	}
	require.Empty(t, slow.saving, "the key was saved once")
	require.NotEqual(t, cut, dial(t, master).ask("PSYNC ? -1"))
}

func TestAReplicaHidesExpiredKeysAndLeavesTheirDeletionToItsMaster(t *testing.T) {
	c, master := shard(t, 1, nil)
	replica := c.Nodes()[1]
	do(t, master, "DEBUG", "SET-ACTIVE-EXPIRE", 0)
	do(t, master, "SET", "k", 1, "EX", 1000)
	awaitEqual(t, master, replica)
	c.AdvanceClock(time.Hour)
	reader := dial(t, replica)
	reader.ask("READONLY")
	require.Equal(t, []string{":0", ":1"}, []string{reader.ask("EXISTS k"), reader.ask("DBSIZE")})
	do(t, master, "DEBUG", "SET-ACTIVE-EXPIRE", 1)
	eventually(t, "the master's DEL arrives", func() bool { return reader.ask("DBSIZE") == ":0" })
}

func TestMinReplicasToWrite(t *testing.T) {
	c, master := shard(t, 1, map[string]string{"min-replicas-to-write": "1"})
	answers := func(want string) func() bool {
		client := dial(t, master)
		return func() bool { return strings.HasPrefix(client.ask("SET k 1"), want) }
	}
	eventually(t, "a write with a replica", answers("+OK"))
	c.Nodes()[1].Kill()
	eventually(t, "a refusal without one", answers("-NOREPLICAS"))
	require.Equal(t, "1", do(t, master, "GET", "k"))
}

func TestAReplicaThatNeverReadsIsDropped(t *testing.T) {
	_, master := shard(t, 0, map[string]string{"repl-backlog-size": "64kb", "client-output-buffer-limit": "replica 1mb 0 0"})
	dial(t, master).ask("PSYNC ? -1")
	value := strings.Repeat("x", 1<<20)
	eventually(t, "the feed ends", func() bool {
		_, err := master.Do("SET", "k", value)
		return err == nil && master.Info("connected_slaves") == "0"
	})
	require.Contains(t, master.Log(), "client-output-buffer-limit")
}

func TestAResetReplicaDropsItsData(t *testing.T) {
	c, master := shard(t, 1, nil)
	do(t, master, "SET", "k", 1)
	awaitEqual(t, master, c.Nodes()[1])
	do(t, c.Nodes()[1], "CLUSTER", "RESET")
	eventually(t, "no key is left", func() bool { return c.Nodes()[1].Info("db0") == "" })
}
