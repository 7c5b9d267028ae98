package hashes_test

import (
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
	"github.com/troupekv/troupe/testcluster"
)

// shard starts a master and a replica whose sweep is paused.
func shard(t *testing.T) (c *testcluster.Cluster, master, replica *plugintest.Conn) {
	c = testcluster.Start(t, testcluster.Options{Replicas: 1, Config: map[string]string{"cluster-node-timeout": "60000"}})
	master, replica = plugintest.Node{Addr: c.Addrs()[0]}.Dial(t, 2), plugintest.Node{Addr: c.Addrs()[1]}.Dial(t, 2)
	master.Must("DEBUG", "SET-ACTIVE-EXPIRE", "0")
	replica.Must("READONLY")
	return c, master, replica
}

func TestAnExpiredFieldIsHiddenAndAWriteRemovesItOnReplicasToo(t *testing.T) {
	for _, packedUpTo := range []string{"0", "128"} {
		c, master, replica := shard(t)
		master.Must("CONFIG", "SET", "hash-max-listpack-entries", packedUpTo)
		master.Must(strings.Fields("HSETEX h EX 100 FIELDS 6 a 1 b 2 c 3 d 4 e 5 f 6")...)
		master.Must("HSET", "h", "kept", "7")
		master.Play(`HTTL h FIELDS 3 a kept x => [100 -1 -2]`)
		c.AdvanceClock(101 * time.Second)
		for _, node := range []*plugintest.Conn{master, replica} {
			node.Play(`
				HGET h a => nil
				HLEN h => 1
				HGETALL h => ["kept" "7"]
				HRANDFIELD h => "kept"
				HRANDFIELD h -2 => ["kept" "kept"]
				HRANDFIELD h 5 => ["kept"]
				HSCAN h 0 COUNT 100 => ["0" ["kept" "7"]]
				HTTL h FIELDS 1 a => [-2]
				HEXISTS h a => 0`)
		}
		master.Play(`
			HINCRBY h a 5 => 5
			HSETNX h b 1 => 1
			HSETEX h KEEPTTL FIELDS 1 c 1 => 1
			HEXPIRE h 10 FIELDS 1 d => [-2]
			HDEL h e => 0
			HSET h f 1 => 1
			HTTL h FIELDS 4 a b c f => [-1 -1 -1 -1]`)
		require.Equal(t, master.Must("DEBUG", "DIGEST"), replica.Must("DEBUG", "DIGEST"))
		require.Equal(t, "6", c.Nodes()[0].Info("expired_fields"))
		master.Must("CONFIG", "RESETSTAT")
		require.Equal(t, "0", c.Nodes()[0].Info("expired_fields"))
	}
}

func TestTheSweepRemovesFieldsAndThenTheirKey(t *testing.T) {
	c, master, replica := shard(t)
	master.Must("CONFIG", "SET", "notify-keyspace-events", "Khg")
	events := plugintest.Node{Addr: c.Addrs()[0]}.Dial(t, 2)
	events.Must("SUBSCRIBE", "__keyspace@0__:small")
	args := []string{"HSETEX", "{a}large", "EX", "50", "FIELDS", "3000"}
	for i := range 3000 {
		args = append(args, strconv.Itoa(i), "v")
	}
	master.Must(args...)
	master.Must("HSET", "{a}large", "kept", "v")
	master.Must("COPY", "{a}large", "{a}copy")
	master.Must("RENAME", "{a}large", "{a}renamed")
	master.Must("HSETEX", "small", "EX", "100", "FIELDS", "1", "f", "v")
	master.Must("DEBUG", "RELOAD")

	c.AdvanceClock(101 * time.Second)
	master.Must("DEBUG", "SET-ACTIVE-EXPIRE", "1")
	for _, event := range []string{"hset", "hexpire", "hexpired", "del"} {
		require.Equal(t, event, events.Receive().Items[2].Text)
	}
	require.Eventually(t, func() bool { return c.Nodes()[0].Info("expired_fields") == "6001" }, time.Minute, time.Millisecond)
	master.Play(`DBSIZE => 2`)
	require.Equal(t, master.Must("DEBUG", "DIGEST"), replica.Must("DEBUG", "DIGEST"))
}

func TestAHashWhoseLastExpiryGoesIsAsSmallAsBefore(t *testing.T) {
	_, master, _ := shard(t)
	master.Must("HSET", "h", "a", "1")
	size, payload := master.Must("MEMORY", "USAGE", "h"), master.Must("DUMP", "h")
	master.Play("HEXPIRE h 10 FIELDS 1 a => [1]\nHPERSIST h FIELDS 1 a => [1]")
	require.Equal(t, size, master.Must("MEMORY", "USAGE", "h"))
	require.Equal(t, payload, master.Must("DUMP", "h"))
}

func TestBadListsOfFieldsAndBadTimesAreRefused(t *testing.T) {
	_, master, _ := shard(t)
	for command, cause := range map[string]string{
		"HEXPIRE h 1 FIELDS 2 a":                "numfields",
		"HEXPIRE h 1 FIELDS 1 a b":              "numfields",
		"HEXPIRE h 1 FIELDS 0 a":                "numfields",
		"HEXPIRE h 1 SOON FIELDS 1 a":           "Unsupported option SOON",
		"HEXPIRE h 1 GT LT FIELDS 1 a":          "not compatible",
		"HEXPIRE h -1 FIELDS 1 a":               "invalid expire time in 'hexpire'",
		"HEXPIRE h 9223372036854775 FIELDS 1 a": "invalid expire time",
		"HTTL h FILDS 1 a":                      "syntax",
		"HGETEX h EX 1 PERSIST FIELDS 1 a":      "syntax",
		"HSETEX h FNX FXX FIELDS 1 a 1":         "syntax",
		"HSETEX h FIELDS 2 a 1 b":               "numfields",
	} {
		require.Contains(t, master.Do(strings.Fields(command)...).Text, cause, command)
	}
	master.Play(`
		HSETEX h FIELDS 1 a 1 EX 9                 => 1
		HPEXPIREAT h 9223372036854775807 FIELDS 1 a => [1]
		HPEXPIRETIME h FIELDS 1 a                  => [70368744177663]
	`)
}

// Each file has the hash h with a=1, which expires in the year 2223, and b=2.
func TestStoredFilesWithExpiringFieldsOpen(t *testing.T) {
	for _, name := range []string{"version12.rdb", "version80.rdb"} {
		dir := t.TempDir()
		stored, err := os.ReadFile("testdata/" + name)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(dir+"/dump.rdb", stored, 0o600))
		c := testcluster.Start(t, testcluster.Options{Config: map[string]string{"dir": dir}})
		plugintest.Node{Addr: c.Addrs()[0]}.Dial(t, 2).Play(`
			HPEXPIRETIME h FIELDS 2 a b => [8000000000000 -1]
			HMGET h a b => ["1" "2"]`)
	}
}

func TestExpiriesMoveWithTheirSlotAndSurviveARestart(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Replicas: 1})
	source, target := c.Owner("b"), c.Owner("a")
	from, to := plugintest.Node{Addr: source.Addr()}.Dial(t, 2), plugintest.Node{Addr: target.Addr()}.Dial(t, 2)
	host, port, _ := net.SplitHostPort(target.Addr())
	for _, key := range []string{"{b}", "{f}"} {
		from.Must("HSETEX", key, "PXAT", "8000000000000", "FIELDS", "1", "a", "1")
		from.Must("HSET", key, "b", "2")
	}
	to.Must("CLUSTER", "SETSLOT", "3168", "IMPORTING", source.ID())
	from.Must("CLUSTER", "SETSLOT", "3168", "MIGRATING", target.ID())
	from.Must("MIGRATE", host, port, "{f}", "0", "60000")
	to.Must("CLUSTER", "SETSLOT", "3168", "NODE", target.ID())
	from.Must("CLUSTER", "SETSLOT", "3168", "NODE", target.ID())
	c.Settle()
	c.MoveSlot(3300, target)

	target.Kill()
	target.Restart()
	c.Settle()
	for _, key := range []string{"{b}", "{f}"} {
		for _, node := range append(c.Owner(key).Replicas(), c.Owner(key)) {
			plugintest.Node{Addr: node.Addr()}.Dial(t, 2).Play("READONLY\nHPEXPIRETIME " + key + " FIELDS 2 a b => [8000000000000 -1]")
		}
	}
}
