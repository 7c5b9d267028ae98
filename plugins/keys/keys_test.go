package keys_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins/internal/plugintest"
	"github.com/troupekv/troupe/transport/resp"
)

func TestCommands(t *testing.T) {
	node := plugintest.Start(t)
	for name, transcript := range map[string]string{
		"existence": `
			RANDOMKEY               => nil
			SET {t}a 1
			RANDOMKEY               => "{t}a"
			EXISTS {t}a {t}b {t}a   => 2
			TOUCH {t}a {t}b         => 1
			TYPE {t}b               => none
			DEL {t}a {t}b {t}a      => 1
			UNLINK {t}a             => 0
			SET {t}a 1
			DELEX {t}a              => 1
			DBSIZE                  => 0`,
		"expiry": `
			EXPIRE k 100                    => 0
			TTL k                           => -2
			SET k v
			EXPIRETIME k                    => -1
			EXPIREAT k 9000000000 GT        => 0
			EXPIREAT k 9000000000 XX LT     => 0
			EXPIREAT k 9000000000 LT        => 1
			EXPIREAT k 9000000001 NX        => 0
			PEXPIREAT k 9000000000000 GT    => 0
			PEXPIREAT k 9000000000500 GT    => 1
			EXPIRETIME k                    => 9000000001
			PEXPIRE k 5000000               => 1
			PTTL k                          =~ 49\d{5}|5000000
			PERSIST k                       => 1
			PERSIST k                       => 0
			EXPIRE k 9223372036854775       => -ERR invalid expire time in 'expire' command
			EXPIRE k 1 NX GT                => -ERR NX and XX, GT or LT options ...
			EXPIRE k 1 soon                 => -ERR Unsupported option soon
			EXPIRE k 0                      => 1
			DBSIZE                          => 0`,
		"rename and copy": `
			RENAME {t}a {t}b         => -ERR no such key
			SET {t}a 1 EXAT 9000000000
			RPUSH {t}b x
			RENAME {t}a {t}a         => OK
			RENAMENX {t}a {t}b       => 0
			COPY {t}a {t}b           => 0
			COPY {t}a {t}c DB 0      => 1
			EXPIRETIME {t}c          => 9000000000
			COPY {t}b {t}c REPLACE   => 1
			TTL {t}c                 => -1
			RENAME {t}a {t}b         => OK
			MGET {t}a {t}b           => [nil "1"]
			EXPIRETIME {t}b          => 9000000000
			COPY {t}b {t}b           => -ERR source and destination objects are the same
			COPY {t}b {t}d DB 1      => -ERR DB index is out of range
			MOVE {t}b 1              => -ERR DB index is out of range
			SWAPDB 0 1               => -ERR SWAPDB is not allowed in cluster mode`,
		"listing": `
			MSET {t}a 1 {t}b 2
			SET "" 3
			RPUSH {u}a x
			KEYS *                        ~> ["" "{t}a" "{t}b" "{u}a"]
			KEYS ""                       => [""]
			KEYS {t}*                     ~> ["{t}a" "{t}b"]
			KEYS {?}a                     ~> ["{t}a" "{u}a"]
			SCAN 0 TYPE LIST COUNT 99999  => ["0" ["{u}a"]]
			SCAN x                        => -ERR invalid cursor
			FLUSHDB now                   => -ERR syntax error
			FLUSHDB ASYNC                 => OK
			KEYS *                        => []`,
		"a scan deletes the expired keys that it meets": `
			DEBUG SET-ACTIVE-EXPIRE 0
			SET k v PX 1
			DEBUG SLEEP 0.003
			DBSIZE   => 1
			SCAN 0   => ["0" []]
			DBSIZE   => 0
			DEBUG SET-ACTIVE-EXPIRE 1`,
		"inspection": `
			OBJECT ENCODING k           => nil
			MEMORY USAGE k              => nil
			SETRANGE k 1000 v
			OBJECT ENCODING k           => "raw"
			OBJECT REFCOUNT k           => 1
			OBJECT IDLETIME k           =~ \d\d?
			OBJECT FREQ k               => -ERR An LFU maxmemory policy is not selected...
			MEMORY USAGE k SAMPLES 0    =~ [12]\d\d\d
			MEMORY USAGE k SAMPLES -1   => -ERR syntax error`,
	} {
		t.Run(name, func(t *testing.T) { node.Run(t, transcript) })
	}
	t.Run("restore", func(t *testing.T) { testRestore(t, node) })
	t.Run("scan", func(t *testing.T) { testScanWhileGrowing(t, node) })
}

func testRestore(t *testing.T, node plugintest.Node) {
	c := node.Dial(t, 2)
	c.Must("SET", "k", "dumped")
	node.Run(t, fmt.Sprintf(`
		DUMP k                                   => nil
		SET k old
		RESTORE k 0 %[1]s                        => -BUSYKEY ...
		RESTORE k 0 damaged REPLACE              => -ERR DUMP payload version or checksum are wrong
		RESTORE k 1 damaged REPLACE ABSTTL       => -ERR DUMP payload version or checksum are wrong
		RESTORE k -1 %[1]s REPLACE               => -ERR Invalid TTL value, must be >= 0
		RESTORE k 0 %[1]s IDLETIME 1 FREQ 1      => -ERR syntax error
		GET k                                    => "old"
		RESTORE k 5000000 %[1]s REPLACE          => OK
		GET k                                    => "dumped"
		TTL k                                    =~ 49\d\d|5000
		RESTORE k 1 %[1]s REPLACE ABSTTL         => OK
		EXISTS k                                 => 0
		RESTORE-ASKING k 0 %[1]s IDLETIME 5050   => OK
		OBJECT IDLETIME k                        =~ 50\d\d`, c.Must("DUMP", "k")))
}

func testScanWhileGrowing(t *testing.T, node plugintest.Node) {
	c := node.Dial(t, 2)
	for _, pattern := range []string{"*old*", "{t}old*"} {
		c.Must("FLUSHALL")
		unseen := map[string]bool{}
		for i := range 200 {
			key := fmt.Sprint("{t}old", i)
			if pattern[0] == '*' && i%2 == 0 {
				key = fmt.Sprint("old", i)
			}
			c.Must("SET", key, "")
			unseen[key] = true
		}
		for step, cursor := 0, "0"; step == 0 || cursor != "0"; step++ {
			require.Less(t, step, 5000, "the scan does not end")
			reply := c.Must("SCAN", cursor, "MATCH", pattern)
			cursor = reply.Items[0].Text
			for _, key := range reply.Items[1].Items {
				delete(unseen, key.Text)
			}
			c.Must("MSET", fmt.Sprint("{t}a", step), "", fmt.Sprint("{t}b", step), "", fmt.Sprint("{t}c", step), "")
		}
		assert.Empty(t, unseen, pattern)
	}
}

func TestRenameCopiesNoLargeValue(t *testing.T) {
	const size = 8 << 20
	c := plugintest.Start(t).Dial(t, 2)
	c.Must("SETRANGE", "{t}a", fmt.Sprint(size-1), "x")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 10 {
		c.Play("RENAME {t}a {t}b\nRENAMENX {t}b {t}a")
	}
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size))
	c.Play(`
		GETRANGE {t}a -2 -1 => "\x00x"
		EXISTS {t}b         => 0`)
}

func TestCopyOfALargeValueSharesNothing(t *testing.T) {
	c := plugintest.Start(t).Dial(t, 2)
	for name, change := range map[string]string{
		"list":   `redis.call("rpush", KEYS[1], text); redis.call("lset", KEYS[1], i - 1, text)`,
		"hash":   `redis.call("hset", KEYS[1], i, text)`,
		"set":    `redis.call("sadd", KEYS[1], text)`,
		"zset":   `redis.call("zadd", KEYS[1], ARGV[1] * i, i)`,
		"stream": `local id = redis.call("xadd", KEYS[1], ARGV[1] .. "-*", "f", text); redis.call("xdel", KEYS[1], "1-" .. 2 * i)`,
	} {
		apply := func(key, round string) {
			c.Must("EVAL", `for i = 1, 2000 do local text = string.rep(ARGV[1], i % 300) .. i; `+change+` end`, "1", key, round)
		}
		digest := func(key string) string { return c.Must("DEBUG", "DIGEST-VALUE", key).String() }
		c.Must("FLUSHALL")
		apply("{t}a", "1")
		original := digest("{t}a")
		c.Must("COPY", "{t}a", "{t}b")
		apply("{t}a", "2")
		assert.Equal(t, original, digest("{t}b"), name)
		apply("{t}b", "2")
		assert.Equal(t, digest("{t}a"), digest("{t}b"), name)
	}
}

func TestCountsFollowEveryChange(t *testing.T) {
	plugintest.Start(t).Run(t, `
		DBSIZE        => 0
		SET a 1
		SET b 1 EX 1000
		DBSIZE        => 2
		INFO keyspace =~ (?s).*keys=2,expires=1,.*
		PERSIST b
		INFO keyspace =~ (?s).*keys=2,expires=0,.*
		DEL a
		DBSIZE        => 1
		RANDOMKEY     => "b"
		FLUSHALL
		DBSIZE        => 0
		RANDOMKEY     => nil`)
}

func TestARelaxedRestoreTriesAPayloadOfALaterVersion(t *testing.T) {
	later := rdb.NewEncoder(nil, 200)
	later.Raw([]byte("\x00\x01v"))
	require.NoError(t, later.Seal())
	plugintest.Start(t).Run(t, fmt.Sprintf(`
		RESTORE k 0 %[1]s                     => -ERR DUMP payload version or checksum are wrong
		CONFIG SET rdb-version-check relaxed  => OK
		RESTORE k 0 damaged-and-long          => -ERR DUMP payload version or checksum are wrong
		RESTORE k 0 %[1]s                     => OK
		GET k                                 => "v"
		CONFIG SET rdb-version-check strict   => OK`, resp.AppendQuoted(nil, later.Buffered())))
}
