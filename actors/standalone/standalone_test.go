package standalone_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/testcluster"
)

func start(t *testing.T, config map[string]string) (*testcluster.Node, *dialogue.Conn) {
	n := testcluster.Start(t, testcluster.Options{Standalone: true, Config: config}).Nodes()[0]
	return n, dialogue.Dial(t, n.Addr())
}

func hostAndPort(n *testcluster.Node) string { return strings.Replace(n.Addr(), ":", " ", 1) }

func TestItShowsNoCluster(t *testing.T) {
	n, c := start(t, nil)
	assert.Equal(t, "standalone", n.Info("redis_mode"))
	assert.Equal(t, "0", n.Info("cluster_enabled"))
	c.Play(`
		CLUSTER SLOTS => -ERR This instance has cluster support disabled
		CLUSTER FAILOVER => -ERR This instance has cluster support disabled
		SENTINEL MASTERS => -ERR SENTINEL needs a standalone shard...
		ROLE => [master 0 []]`)
	assert.NoFileExists(t, filepath.Join(n.Dir(), "nodes.conf"))
}

func TestCommandsTransactionsAndScriptsSpanSlots(t *testing.T) {
	_, c := start(t, nil)
	c.Play(`
		MSET a 1 b 2 c 3 => OK
		RENAME a d => OK
		MULTI => OK
		INCR b => QUEUED
		SELECT 1 => QUEUED
		SET c 9 => QUEUED
		EXEC => [3 OK OK]
		SELECT 0 => OK
		EVAL "return {redis.call('get', 'd'), redis.call('incr', 'c'), #redis.call('keys', '*')}" 1 b => [1 4 3]
		EVAL "redis.call('select', 1) return redis.call('get', 'c')" 0 => 9
		MGET b c d => [3 4 1]`)
}

func TestAClientBlocksOnKeysOfSeveralSlots(t *testing.T) {
	n, c := start(t, nil)
	other := dialogue.Dial(t, n.Addr())
	for _, step := range [][3]string{
		{"BLPOP a b c 0", "RPUSH c x", "[c x]"},
		{"BLMOVE a b LEFT LEFT 0", "RPUSH a y", "y"},
		{"XREAD BLOCK 0 STREAMS s t $ $", "XADD t 1 f v", "[[t [[1-0 [f v]]]]]"},
	} {
		c.Send(step[0])
		other.Await("INFO clients", "blocked_clients:1")
		other.Ask(step[1])
		require.Equal(t, step[2], c.Next())
	}
	// A key that comes with its database serves too.
	c.Send("BLPOP a q 0")
	other.Await("INFO clients", "blocked_clients:1")
	other.Play("SELECT 3 => OK\nRPUSH q z => 1\nSWAPDB 0 3 => OK\nLRANGE b 0 -1 => [y]")
	require.Equal(t, "[q z]", c.Next())
}

func TestAWatchBelongsToItsDatabase(t *testing.T) {
	n, c := start(t, nil)
	other := dialogue.Dial(t, n.Addr())
	for change, want := range map[string]string{"SET a 1": "[PONG]", "MOVE b 0": "nil", "SWAPDB 0 1": "nil", "FLUSHDB": "[PONG]"} {
		other.Play("FLUSHALL => OK\nSELECT 1 => OK\nSET b 1 => OK")
		c.Play("WATCH a b => OK")
		other.Ask(change)
		c.Play("MULTI => OK\nPING => QUEUED\nEXEC => " + want)
	}
}

// Money moves between accounts by every way that spans slots, in any order, and no reader sees a part of a move.
func TestMovesAcrossSlotsAreAtomicAndNeverDeadlock(t *testing.T) {
	const accounts, rounds = 12, 300
	n, _ := start(t, nil)
	client, ctx := redis.NewClient(&redis.Options{Addr: n.Addr(), ReadTimeout: time.Minute}), t.Context()
	defer client.Close()
	var keys []string
	for i := range accounts {
		keys = append(keys, fmt.Sprint("account", i))
		require.NoError(t, client.Set(ctx, keys[i], 0, 0).Err())
	}
	const pay = "redis.call('decr', KEYS[1] or ARGV[1]) return redis.call('incr', KEYS[2] or ARGV[2])"
	ways := []func(from, to string) error{
		func(from, to string) error { return client.Eval(ctx, pay, []string{from, to}).Err() },
		func(from, to string) error { return client.Eval(ctx, pay, []string{from}, from, to).Err() },
		func(from, to string) error { return client.Eval(ctx, pay, nil, from, to).Err() },
		func(from, to string) error {
			_, err := client.TxPipelined(ctx, func(p redis.Pipeliner) error { p.Decr(ctx, from); p.Incr(ctx, to); return nil })
			return err
		},
		func(string, string) error {
			balances, err := client.MGet(ctx, keys...).Result()
			sum := 0
			for _, text := range balances {
				balance, _ := strconv.Atoi(text.(string))
				sum += balance
			}
			assert.Zero(t, sum)
			return err
		},
	}
	var workers sync.WaitGroup
	for i := range 2 * len(ways) {
		random := rand.New(rand.NewPCG(uint64(i), 0))
		workers.Go(func() {
			for range rounds {
				assert.NoError(t, ways[i%len(ways)](keys[random.IntN(accounts)], keys[random.IntN(accounts)]))
			}
		})
	}
	workers.Wait()
}

const severalDatabases = `
	SET k zero => OK
	SELECT 5 => OK
	SET k five EX 1000 => OK
	RPUSH list a b => 2
	MOVE list 15 => 1
	SELECT 7 => OK
	HSET h f v => 1
	SWAPDB 7 8 => OK`

const inSeveralDatabases = `
	SELECT 0 => OK
	GET k => zero
	SELECT 5 => OK
	MGET k list => [five nil]
	SELECT 15 => OK
	LRANGE list 0 -1 => [a b]
	SELECT 7 => OK
	DBSIZE => 0
	SELECT 8 => OK
	HGET h f => v`

func TestDatabasesOutlastARestart(t *testing.T) {
	for name, c := range map[string]struct{ appendOnly, command, done string }{
		"snapshot": {"no", "SAVE", "loading:0"}, "log": {"yes", "PING", "loading:0"}, "rewritten log": {"yes", "BGREWRITEAOF", "aof_rewrite_in_progress:0"},
	} {
		t.Run(name, func(t *testing.T) {
			n, conn := start(t, map[string]string{"appendonly": c.appendOnly})
			conn.Play(severalDatabases)
			conn.Ask(c.command)
			conn.Await("INFO persistence", c.done)
			if c.appendOnly == "yes" {
				conn.Play("SELECT 7 => OK\nSET last 1 => OK\nMOVE last 9 => 1")
			}
			digest := conn.Ask("DEBUG DIGEST")
			n.Restart()
			dialogue.Dial(t, n.Addr()).Play(inSeveralDatabases + "\nDEBUG DIGEST => " + digest)
		})
	}
}

func TestEveryDatabaseExpiresAndEvicts(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Options{Standalone: true})
	c := dialogue.Dial(t, cluster.Addrs()[0])
	c.Play(severalDatabases)
	cluster.AdvanceClock(time.Hour)
	c.Await("INFO stats", "expired_keys:1\r")
	c.Play("CONFIG SET maxmemory-policy allkeys-random maxmemory 1 => OK")
	c.Await("INFO stats", "evicted_keys:3\r")
}

func TestInfoCountsHashesWithExpiringFieldsByDatabase(t *testing.T) {
	n, c := start(t, nil)
	c.Play("HSETEX a EX 100 FIELDS 1 f v => 1\nHSETEX b EX 100 FIELDS 1 f v => 1\nHPERSIST b FIELDS 1 f => [1]\nSWAPDB 0 2 => OK")
	assert.Equal(t, "keys=2,expires=0,avg_ttl=0,keys_with_volatile_items=1", n.Info("db2"))
	c.Play("SELECT 2 => OK\nDEL a => 1")
	assert.Equal(t, "keys=1,expires=0,avg_ttl=0", n.Info("db2"))
}

func TestAnErrorInAScriptIsCountedOnce(t *testing.T) {
	n, c := start(t, nil)
	c.Play(`
		SET k v => OK
		EVAL "redis.pcall('lpop', 'k') return 1" 0 => 1
		EVAL "return redis.call('lpop', 'k')" 0 => -WRONGTYPE...
		EVAL "return {err='OWN\\r\\nan error'}" 0 => -OWN...`)
	assert.Equal(t, "count=2", n.Info("errorstat_WRONGTYPE"))
	assert.Equal(t, "count=1", n.Info("errorstat_OWN"))
}

func TestReplicaOfAndFailover(t *testing.T) {
	first, a := start(t, nil)
	second, b := start(t, nil)
	a.Play(severalDatabases)
	b.Play("SET doomed 1 => OK\nREPLICAOF " + hostAndPort(first) + " => OK")
	b.Await("INFO replication", "master_link_status:up")
	b.Play(inSeveralDatabases + "\nSET k v => -READONLY...")
	assert.Equal(t, "off", first.Info("reply_promise"))

	listener := dialogue.Dial(t, second.Addr())
	listener.Play("SUBSCRIBE news => [subscribe news 1]")
	a.Play("PUBLISH news hello => 0\nSET streamed 1 => OK")
	listener.Play("=> [message news hello]")

	a.Await("INFO replication", "state=online")
	a.Play("FAILOVER => OK")
	a.Await("INFO replication", "master_link_status:up")
	b.Play("SELECT 7 => OK\nINCR streamed => 2\nWAIT 1 0 => 1")
	a.Play("GET streamed => 2\nCLIENT CAPA redirect => OK\nGET streamed => -REDIRECT " + second.Addr())
	assert.Equal(t, "0", second.Info("sync_full"))
	a.Play("REPLICAOF NO ONE => OK\nINCR streamed => 3")
}
