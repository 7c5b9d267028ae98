package migration_test

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/testcluster"
)

func connect(t *testing.T, addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, Protocol: 2, MaxRetries: -1, ReadTimeout: patience})
	t.Cleanup(func() { client.Close() })
	return client
}

// lone starts a cluster of one node, which takes any key.
func lone(t *testing.T, options testcluster.Options) *testcluster.Node {
	return testcluster.Start(t, options).Nodes()[0]
}

func TestMigrate(t *testing.T) {
	t.Parallel()
	source, target := lone(t, testcluster.Options{}), lone(t, testcluster.Options{})
	to := target.Addr()

	t.Run("moves a key with its expiry", func(t *testing.T) {
		do(t, source, "SET", "a", "1", "EX", 1000)
		assert.Equal(t, "OK", do(t, source, migrate(to, "a")...))
		assert.Nil(t, do(t, source, "GET", "a"))
		assert.Equal(t, "1", do(t, target, "GET", "a"))
		assert.InDelta(t, 950, do(t, target, "TTL", "a"), 50)
		assert.Equal(t, "NOKEY", do(t, source, migrate(to, "a")...))
		assert.Equal(t, "1", source.Info("migrate_cached_sockets"))
	})
	t.Run("COPY and REPLACE", func(t *testing.T) {
		do(t, source, "RPUSH", "b", "x")
		do(t, source, migrate(to, "b", "COPY")...)
		do(t, source, "RPUSH", "b", "y")
		assert.Equal(t, "ERR Target instance replied with error: BUSYKEY Target key name already exists.",
			refused(t, source, migrate(to, "b")...))
		do(t, source, migrate(to, "b", "REPLACE")...)
		assert.Equal(t, []any{"x", "y"}, do(t, target, "LRANGE", "b", 0, -1))
	})
	t.Run("deletes only the keys that arrived", func(t *testing.T) {
		fill(t, source, "c", 3000)
		do(t, target, "SET", "{c}1", "1")
		keys := []any{"KEYS", "{c}0", "{c}missing"}
		for i := range 3000 {
			keys = append(keys, fmt.Sprint("{c}", i))
		}
		assert.Contains(t, refused(t, source, migrate(to, "", keys...)...), "BUSYKEY")
		assert.Equal(t, []any{"{c}1"}, do(t, source, "KEYS", "{c}*"))
		requireFilled(t, target, "c", 3000)
	})
	t.Run("inside MULTI", func(t *testing.T) {
		replies, err := connect(t, source.Addr()).TxPipelined(t.Context(), func(p redis.Pipeliner) error {
			p.Set(t.Context(), "d", "1", 0)
			p.Do(t.Context(), migrate(to, "d")...)
			p.Exists(t.Context(), "d")
			return nil
		})
		require.NoError(t, err)
		assert.Zero(t, replies[2].(*redis.IntCmd).Val())
		assert.Equal(t, "1", do(t, target, "GET", "d"))
	})
	t.Run("replaces a cached connection that has died", func(t *testing.T) {
		do(t, target, "CLIENT", "KILL", "TYPE", "normal")
		do(t, source, "SET", "e", "1")
		assert.Equal(t, "OK", do(t, source, migrate(to, "e")...))
	})
	t.Run("keeps the key after any failure", func(t *testing.T) {
		do(t, source, "SET", "f", "1")
		closed, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		closed.Close()
		host, port, _ := net.SplitHostPort(to)
		for want, args := range map[string][]any{
			"IOERR error or timeout connecting":                migrate(closed.Addr().String(), "f"),
			"ERR syntax error":                                 migrate(to, "f", "AUTH2", "user"),
			"must be set to the empty string":                  migrate(to, "f", "KEYS", "f"),
			"Target instance replied with error: ERR ":         migrate(to, "f", "AUTH", "keys"),
			"Target instance replied with error: TRYAGAIN":     migrate(source.Addr(), "f", "REPLACE"),
			"Target instance replied with error: ERR DB index": {"MIGRATE", host, port, "f", 1, 60000},
			"ERR value is not an integer":                      {"MIGRATE", host, port, "f", 0, "soon"},
		} {
			assert.Contains(t, refused(t, source, args...), want)
		}
		assert.Nil(t, do(t, target, "GET", "f"))
		target.Freeze()
		assert.Contains(t, refused(t, source, migrateWithin(50*time.Millisecond, to, "f")...), "IOERR error or timeout")
		target.Thaw()
		assert.Equal(t, "1", do(t, source, "GET", "f"))
		assert.Equal(t, "OK", do(t, source, migrate(to, "f")...), "the target has no copy to refuse it for")
	})
}

func TestEveryDatabaseOfASlotMoves(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Replicas: 1, Config: map[string]string{"cluster-databases": "4"}})
	source, target, slot := c.Owner("a"), c.Owner("b"), fmt.Sprint(testcluster.Slot("a"))
	from := dialogue.Dial(t, source.Addr())
	from.Play("SET a zero => OK\nSELECT 3 => OK\nSET a three => OK\nCLUSTER MIGRATESLOTS SLOTSRANGE " + slot + " " + slot + " NODE " + target.ID() + " => OK")
	from.Await("CLUSTER GETSLOTMIGRATIONS", "success")
	c.FailOver(target.Replicas()[0])
	target = c.Owner("a")
	to := dialogue.Dial(t, target.Addr())
	to.Play("GET a => zero\nSELECT 3 => OK\nGET a => three")

	// And back, key by key.
	address := strings.Replace(source.Addr(), ":", " ", 1)
	from.Play("CLUSTER SETSLOT " + slot + " IMPORTING " + source.ID() + " => -ERR Target node is myself")
	from.Play("CLUSTER SETSLOT " + slot + " IMPORTING " + target.ID() + " => OK")
	to.Play(`
		CLUSTER SETSLOT ` + slot + ` MIGRATING ` + source.ID() + ` => OK
		MOVE a 1 => -TRYAGAIN...
		MIGRATE ` + address + ` a 3 60000 => OK
		CLUSTER SETSLOT ` + slot + ` NODE ` + source.ID() + ` => -ERR Can't assign...
		SELECT 0 => OK
		MIGRATE ` + address + ` a 0 60000 => OK`)
	from.Play("CLUSTER SETSLOT " + slot + " NODE " + source.ID() + " => OK\nGET a => three\nSELECT 0 => OK\nGET a => zero")
}
