package standard_test

import (
	"cmp"
	"encoding/binary"
	"flag"
	"fmt"
	"hash/crc64"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
	"github.com/troupekv/troupe/testcluster"
)

var mixedRounds = flag.Uint64("mixed.rounds", 1, "how many seeds the test of mixed shards tries")

// TestMixedShardsHoldTheSameData sends random commands to Troupe with a real replica, and then,
// after a failover, to the real server. For a long run, add -mixed.rounds 200.
func TestMixedShardsHoldTheSameData(t *testing.T) {
	t.Parallel()
	servers := []realServer{valkeyServer, {"TROUPE_REDIS_SERVER", "redis-server"}, redis8Server}
	for _, server := range servers {
		t.Run(server.name, func(t *testing.T) {
			t.Parallel()
			theirs := server.start(t, "--repl-diskless-sync-delay", "0", "--enable-debug-command", "yes", "--cluster-node-timeout", "60000").Dial(t, 2)
			node := testcluster.Start(t, testcluster.Options{Transport: "tcp", Config: map[string]string{"cluster-node-timeout": "60000"}}).Nodes()[0]
			ours := plugintest.Node{Addr: node.Addr()}.Dial(t, 2)
			host, port, _ := net.SplitHostPort(node.Addr())
			theirs.Must("CLUSTER", "MEET", host, port, regexp.MustCompile(`@(\d+)`).FindStringSubmatch(ours.Must("CLUSTER", "NODES").Text)[1])
			waitFor(t, "the server to follow", func() bool { return theirs.Do("CLUSTER", "REPLICATE", node.ID()).Kind != '-' })

			shard := mixedShard{t: t, master: ours, replica: theirs}
			shard.play()
			shard.restoreNewerPayloads()
			shard.syncExpiringFields()
			shard.run("ZADD {t}large 1 "+strings.Repeat("x", 200)+" 2 b", "SET {t}to 1", "ZRANGESTORE {t}to {t}large 0 9 BYSCORE LIMIT -1 1")
			require.Contains(t, theirs.Must("INFO", "stats").Text, "unexpected_error_replies:0\r\n")

			waitFor(t, "the replica to be known", func() bool { return len(ours.Must("CLUSTER", "REPLICAS", node.ID()).Items) == 1 })
			theirs.Must("CLUSTER", "FAILOVER")
			shard = mixedShard{t: t, master: theirs, replica: ours}
			shard.play()
			shard.syncExpiringFields()
			require.NotContains(t, node.Log(), "cannot take")
			shard.sendWhatTroupeLacks(node)
		})
	}
}

type mixedShard struct {
	t               *testing.T
	master, replica *plugintest.Conn
	// recent holds the commands since the last comparison.
	recent []string
}

func (s *mixedShard) play() {
	const steps, compareEvery = 300, 6
	waitFor(s.t, "the link", func() bool {
		return strings.Contains(s.replica.Must("INFO", "replication").Text, "master_link_status:up") && s.master.Do("DEL", "k").Kind != '-'
	})
	s.replica.Must("READONLY")
	s.master.Must("FLUSHALL")
	s.run("SET {t}a abc", "SET {t}b b", "BITOP DIFF {t}diff {t}a {t}b", "ZADD {t}z 5 m", "ZUNIONSTORE {t}count 2 {t}z {t}z AGGREGATE COUNT",
		"HSETEX {t}h FIELDS 1 f v")
	for i := range 60 {
		s.send("GEOADD", "{t}grid", fmt.Sprint(i%5-2), fmt.Sprint(i%3-1), fmt.Sprint(i))
		s.send("RPUSH", "{t}ties", fmt.Sprint(i))
	}
	s.run("GEOSEARCHSTORE {t}any {t}grid FROMLONLAT 0.1 0.1 BYRADIUS 400 km COUNT 3 ANY",
		"GEOSEARCHSTORE {t}nearest {t}grid FROMLONLAT 0.1 0.2 BYRADIUS 400 km COUNT 6",
		"SORT {t}ties BY {t}none* ALPHA STORE {t}whole", "SORT {t}ties BY {t}none* ALPHA LIMIT 2 9 STORE {t}part")

	shapes := [][]shape{loadShapes(s.t, "commands.txt"), loadShapes(s.t, "replicated.txt")}
	for seed := *firstSeed; seed < *firstSeed+*mixedRounds; seed++ {
		s.master.Must("FLUSHALL")
		g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
		for step := 1; step <= steps; step++ {
			from := shapes[step%len(shapes)]
			// When a BITFIELD fails, a real master lengthens the string and tells no replica.
			if args := g.expand(from[g.IntN(len(from))].words); !slices.Contains(args, "FAIL") {
				s.send(args...)
			}
			if step%compareEvery == 0 {
				s.compare()
			}
		}
	}
}

// send sends a command that the master may refuse, in a transaction so that it cannot block.
func (s *mixedShard) send(args ...string) {
	s.recent = append(s.recent, fmt.Sprintf("%.300s", fmt.Sprintf("%.30q", args)))
	s.master.Must("MULTI")
	s.master.Do(args...)
	s.master.Do("EXEC")
}

func (s *mixedShard) run(commands ...string) {
	for _, command := range commands {
		s.send(strings.Fields(command)...)
	}
	s.compare()
}

// restoreNewerPayloads restores values and functions from payloads that Redis 7.0 or Valkey would refuse.
func (s *mixedShard) restoreNewerPayloads() {
	s.master.Must("XADD", "{t}stream", "*", "field", "value")
	s.master.Must("FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('f', function() end)")
	for _, key := range s.master.Must("KEYS", "*").Items {
		payload := s.master.Must("DUMP", key.Text).Text
		s.master.Must("RESTORE", key.Text+"2", "0", payload, "REPLACE")
		if s.master.Must("TYPE", key.Text).Text == "string" {
			s.master.Must("RESTORE", key.Text+"3", "900000000", asVersion(payload, 12), "REPLACE", "IDLETIME", "5")
		}
	}
	s.master.Must("FUNCTION", "RESTORE", asVersion(s.master.Must("FUNCTION", "DUMP").Text, 12), "FLUSH")
	s.compare()
}

func (s *mixedShard) sendWhatTroupeLacks(replica *testcluster.Node) {
	s.run("FLUSHALL", "HSET {t}h f v")
	s.master.Must("CONFIG", "RESETSTAT")
	if s.master.Do("ARSET", "{t}array", "0", "v").Kind == '-' {
		return // Only Redis 8 has it.
	}
	waitFor(s.t, "the replica to back off", func() bool { return strings.Contains(replica.Log(), "in=30s") })
	require.Contains(s.t, s.master.Must("INFO", "stats").Text, "sync_full:1\r\n")
	require.Regexp(s.t, `(?i)unknown command "arset"`, replica.Info("master_link_down_reason"))
	require.Equal(s.t, "v", s.replica.Must("HGET", "{t}h", "f").Text)
}

// syncExpiringFields has a full sync carry hashes with expiring fields, if both servers have those.
func (s *mixedShard) syncExpiringFields() {
	s.master.Must("FLUSHALL")
	s.run("HSET {t}small a 1 b 2", "HSET {t}large a 1 c 3 b "+strings.Repeat("x", 200))
	if refusal := s.master.Do("HEXPIRE", "{t}small", "9999", "FIELDS", "1", "a"); refusal.Kind == '-' {
		require.Regexp(s.t, `unknown command|key "{t}small": replica \S+ cannot hold a field with an expiry`, refusal.Text)
		return
	}
	s.run("HEXPIRE {t}large 7777 FIELDS 1 a", "HEXPIRE {t}large 8888 FIELDS 1 b")
	s.master.Must("RESTORE", "{t}restored", "9999999", s.master.Must("DUMP", "{t}large").Text)
	s.compare()
	s.master.Must("CONFIG", "RESETSTAT")
	s.master.Must("DEBUG", "CHANGE-REPL-ID")
	s.master.Must("CLIENT", "KILL", "TYPE", "replica")
	waitFor(s.t, "a full sync", func() bool { return strings.Contains(s.master.Must("INFO", "stats").Text, "sync_full:1") })
	s.compare()
}

func (s *mixedShard) compare() {
	s.master.Must("SET", "{t}last", "1")
	require.Equal(s.t, "1", s.master.Must("WAIT", "1", "30000").Text, strings.Join(s.recent, "\n"))
	want, got := contents(s.master), contents(s.replica)
	for key := range want {
		require.Equal(s.t, want[key], got[key], "%s, after:\n%s", key, strings.Join(s.recent, "\n"))
	}
	require.Len(s.t, got, len(want), strings.Join(s.recent, "\n"))
	s.recent = nil
}

// contents describes every key in a way that is the same on all servers.
func contents(c *plugintest.Conn) map[string][]string {
	all := map[string][]string{}
	for _, item := range c.Must("KEYS", "*").Items {
		all[item.Text] = append(valueOf(c, item.Text), c.Must("PEXPIRETIME", item.Text).Text)
	}
	return all
}

func valueOf(c *plugintest.Conn, key string) (words []string) {
	switch c.Must("TYPE", key).Text {
	case "string":
		if value := c.Must("GET", key).Text; !strings.HasPrefix(value, "HYLL") {
			return []string{value}
		}
		return flatten(c.Do("PFCOUNT", key, key)) // With two keys it stores no count.
	case "hash":
		for pair := range slices.Chunk(flatten(c.Must("HGETALL", key)), 2) {
			words = append(words, fmt.Sprintf("%q", pair))
		}
		slices.Sort(words)
		for i, at := range c.Do(expiriesOf(c, key)...).Items {
			if at.Text != "-1" {
				words[i] += at.Text
			}
		}
	case "list":
		return flatten(c.Must("LRANGE", key, "0", "-1"))
	case "set":
		return slices.Sorted(slices.Values(flatten(c.Must("SMEMBERS", key))))
	case "zset":
		for pair := range slices.Chunk(flatten(c.Must("ZRANGE", key, "0", "-1", "WITHSCORES")), 2) {
			score, _ := strconv.ParseFloat(pair[1], 64)
			words = append(words, pair[0], fmt.Sprint(cmp.Or(score, 0))) // -0 is 0.
		}
	case "stream":
		words = flatten(c.Must("XRANGE", key, "-", "+"))
		for _, group := range c.Must("XINFO", "GROUPS", key).Items {
			name, lastDelivered := group.Items[1].Text, group.Items[7].Text
			words = append(append(words, name, lastDelivered), flatten(c.Must("XPENDING", key, name))...)
		}
	}
	return words
}

func flatten(r reply) (words []string) {
	if r.Kind != '*' {
		return []string{r.Text}
	}
	for _, item := range r.Items {
		words = append(words, flatten(item)...)
	}
	return words
}

// asVersion seals a payload anew, as a server of that RDB version would.
func asVersion(payload string, version byte) string {
	const jones = 0x95ac9329ac4bc9b5
	body := append([]byte(payload[:len(payload)-10]), version, 0)
	return string(binary.LittleEndian.AppendUint64(body, ^crc64.Update(^uint64(0), crc64.MakeTable(jones), body)))
}
