package session_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/testcluster"
	"github.com/troupekv/troupe/transport/resp"
)

const mb = 1 << 20

// slow keeps the kernel from taking much of what c does not read.
func slow(t *testing.T, c *dialogue.Conn) *dialogue.Conn {
	require.NoError(t, c.Conn.(*net.TCPConn).SetReadBuffer(128<<10))
	return c
}

// send sends a command that is too long to go inline.
func send(c *dialogue.Conn, args ...string) {
	_, _ = c.Write(resp.AppendCommand(nil, args...)) // A closed connection shows in the reply.
}

func number(t *testing.T, cluster *testcluster.Cluster, field string) int {
	n, err := strconv.Atoi(cluster.Nodes()[0].Info(field))
	require.NoError(t, err)
	return n
}

// allocated is what the process allocates during work, so its test cannot be parallel.
func allocated(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

// hoarders each make the node keep more than 3 MB for a client.
var hoarders = map[string]func(*dialogue.Conn){
	"unread replies": func(c *dialogue.Conn) { c.Send(strings.Repeat("GET big\r\n", 30)) },
	"unfinished request": func(c *dialogue.Conn) {
		_, _ = io.WriteString(c, "*2\r\n$4\r\nECHO\r\n$9000000\r\n"+strings.Repeat("x", 4*mb))
	},
	"transaction":  func(c *dialogue.Conn) { c.Send("MULTI"); send(c, "ECHO", strings.Repeat("x", 4*mb)) },
	"watch":        func(c *dialogue.Conn) { send(c, "WATCH", strings.Repeat("x", 2*mb)) },
	"subscription": func(c *dialogue.Conn) { c.Send("CLIENT REPLY OFF"); send(c, "SUBSCRIBE", strings.Repeat("x", 4*mb)) },
	"prefix": func(c *dialogue.Conn) {
		send(c, "CLIENT", "TRACKING", "ON", "BCAST", "PREFIX", strings.Repeat("x", 4*mb))
	},
}

func TestWhateverAClientMakesTheNodeKeepCountsAndCanEvictIt(t *testing.T) {
	cluster, dial := start(t, nil)
	admin, evicted := dial(), 0
	admin.Play("SETRANGE big 1000000 x => 1000001")
	idle := number(t, cluster, "used_memory")
	for name, hoard := range hoarders {
		c := slow(t, dial())
		hoard(c)
		dialogue.Until(t, name+" counts", func() bool { return number(t, cluster, "used_memory") > idle+3*mb })
		admin.Play("CONFIG SET maxmemory-clients 2mb => OK")
		evicted++
		admin.Await("INFO stats", fmt.Sprint("evicted_clients:", evicted))
		admin.Await("INFO memory", "mem_clients_normal:0")
		admin.Play("CONFIG SET maxmemory-clients 0 => OK")
	}
}

func TestEvictionTakesTheLargestClientThatIsNotExempt(t *testing.T) {
	cluster, dial := start(t, map[string]string{"maxmemory": "100mb", "maxmemory-clients": "10%"})
	queue := func(c *dialogue.Conn, size int) {
		c.Play("MULTI => OK")
		send(c, "SET", "k", strings.Repeat("x", size))
		c.Play("=> QUEUED")
	}
	exempt, large, small, last := dial(), dial(), dial(), dial()
	exempt.Play(`
		CONFIG GET maxmemory-clients      => [maxmemory-clients 10%]
		CONFIG SET maxmemory-clients 101% => -ERR ...
		CLIENT NO-EVICT ON                => OK`)
	queue(exempt, 3*mb)
	exempt.Play("SET k " + strings.Repeat("x", 60<<10) + " => QUEUED")
	queue(large, 3*mb)
	queue(small, mb)
	require.Zero(t, number(t, cluster, "evicted_clients"))
	last.Play("MULTI => OK" + strings.Repeat("\nSET k "+strings.Repeat("x", 60<<10)+" => QUEUED", 34))
	small.Play(strings.Repeat("SET k "+strings.Repeat("x", 60<<10)+" => QUEUED\n", 20))
	large.Play("=> (closed)")
	for _, c := range []*dialogue.Conn{exempt, small, last} {
		c.Play("DISCARD => OK")
	}
	require.Equal(t, 1, number(t, cluster, "evicted_clients"))
}

func TestSlowReadersWaitBeforeTheyCrowdOutTheData(t *testing.T) {
	const readers, gets = 8, 200
	cluster, dial := start(t, map[string]string{"maxmemory": "16mb", "maxmemory-policy": "allkeys-lru"})
	admin := dial()
	admin.Play("SETRANGE k 99999 x => 100000")
	var conns []*dialogue.Conn
	for range readers {
		c := slow(t, dial())
		c.Send(strings.Repeat("GET k\r\n", gets))
		conns = append(conns, c)
	}
	admin.Await("INFO clients", fmt.Sprint("blocked_clients:", readers))
	require.Less(t, number(t, cluster, "mem_clients_normal"), 8*mb)
	for range gets {
		require.Equal(t, 100000, len(conns[0].Next()))
	}
	require.Zero(t, number(t, cluster, "evicted_keys"))
}

func TestAClientThatNeverReadsIsHeldUpHoweverItsCommandsArrive(t *testing.T) {
	m := newMaster(t)
	m.committed("SETRANGE k 60000 x")
	c := slow(t, m.dial())
	c.Play("PING => PONG")
	s := m.server.Sessions()[1]
	for sent := int64(2); !s.Info().Blocked; sent++ {
		require.Less(t, sent, int64(1000))
		c.Send("GET k")
		for s.Info().Commands < sent && !s.Info().Blocked {
			runtime.Gosched()
		}
	}
}

func TestAReplyThatCannotFitIsRefusedBeforeItIsBuilt(t *testing.T) {
	c := dialogue.Dial(t, testcluster.Start(t, testcluster.Options{Transport: "tcp"}).Addrs()[0])
	c.Play("SETRANGE k 1000000 x => 1000001\nSADD s m => 1\nZADD z 1 m => 1\nHSET h f v => 1")
	send(c, "HSET", "wide", "f", strings.Repeat("x", mb))
	c.Play("=> 1")
	refuses := func(command string) {
		require.Less(t, allocated(func() { c.Play(command + " => -ERR reply is too large...\nPING => PONG") }), 32*mb, command)
	}
	for _, command := range []string{
		"HRANDFIELD h -1000000000000", "HRANDFIELD wide -3000 WITHVALUES", "SRANDMEMBER s -9223372036854775807",
		"ZRANDMEMBER z -1000000000 WITHSCORES", "MGET" + strings.Repeat(" k", 3000), "HMGET wide" + strings.Repeat(" f", 3000),
	} {
		refuses(command)
	}
	c.Play("CONFIG SET maxmemory 100mb => OK")
	refuses("SRANDMEMBER s -100000000")
	c.Play("MULTI => OK\nSRANDMEMBER s -100000000 => QUEUED\nEXEC => (closed)")
}

func TestALargeValueAndALargeReplyTakeOneCopy(t *testing.T) {
	const size = 24 * mb
	m := newMaster(t)
	c, value := m.dial(), strings.Repeat("0123456789abcdef", size/16)
	request := resp.AppendCommand(resp.AppendCommand(nil, "SET", "k", value), "APPEND", "{k}2", "tail")
	require.Less(t, allocated(func() {
		_, err := c.Write(request)
		require.NoError(t, err)
		dialogue.Until(t, "both are written", func() bool { return m.Stream.Offset() >= int64(len(request)) })
	}), 2*size+size/2, "the value, and its copy in the stream")

	require.Less(t, allocated(func() {
		c.Send("MGET k {k}2\r\nECHO after")
		dialogue.Until(t, "the reply is held", func() bool { return strings.Contains(m.server.Sessions()[0].Describe(), " omem=251") })
	}), size+size/2)
	require.GreaterOrEqual(t, m.Memory.Clients.Load(), int64(size))
	m.commit()
	c.Play("=> OK\n=> 4")
	require.True(t, c.Next() == "["+value+" tail]")
	c.Play("=> after")
	dialogue.Until(t, "nothing is counted", func() bool { return m.Memory.Clients.Load() == 0 })
}

func TestALargeWriteEntersTheStreamWithOneCopyThatLaterWritesLeaveAlone(t *testing.T) {
	const size = 12 * mb
	value := strings.Repeat("x", size)
	encode := func(commands ...string) (encoded []byte) {
		for _, command := range commands {
			args := strings.Fields(command)
			if i := slices.Index(args, "value"); i >= 0 {
				args[i] = value
			}
			encoded = resp.AppendCommand(encoded, args...)
		}
		return encoded
	}
	for _, commands := range [][]string{
		{"SET k value", "SETRANGE k 100000 y"},
		{"SET k value PXAT 99999999999999", "SETRANGE k 100000 y"},
		{"MULTI", "SET k value", "SETRANGE k 100000 y", "EXEC"},
		{"APPEND k value", "SETRANGE k 100000 y"},
	} {
		m := newMaster(t)
		cursor, err := m.Stream.Open(0, func() int64 { return 0 })
		require.NoError(t, err)
		c, request := m.dial(), encode(append(commands, "SET {k}2 last")...)
		limit := 3*size - size/8
		if strings.Contains(commands[0], "PXAT") || strings.HasPrefix(commands[0], "APPEND") {
			// Their one copy comes from slices.Grow, which allocates twice under the race detector.
			limit += allocated(func() { runtime.KeepAlive(slices.Grow([]byte(nil), size)) }) - size
		}
		require.Less(t, allocated(func() {
			_, err := c.Write(request)
			require.NoError(t, err)
			dialogue.Until(t, "all is written", func() bool { return m.Stream.Offset() == int64(len(request)) })
		}), limit, commands)
		for rest := request; len(rest) > 0; {
			data, err := cursor.Poll()
			require.NoError(t, err)
			require.True(t, bytes.HasPrefix(rest, data), commands)
			rest = rest[len(data):]
		}
		m.commit()
		m.dial().Play("GETRANGE k 99999 100001 => xyx")
	}
}

func TestALongMGETCountsEachKeyOnce(t *testing.T) {
	cluster, dial := start(t, nil)
	c := dial()
	c.Play("SETRANGE k 1100000 x => 1100001\nSET {k}2 v => OK\nRPUSH {k}list a => 1")
	require.True(t, strings.HasSuffix(c.Ask("MGET k {k}2 {k}missing {k}list {k}2"), "x v nil nil v]"))
	require.Equal(t, 4, number(t, cluster, "keyspace_hits"))
	require.Equal(t, 1, number(t, cluster, "keyspace_misses"))
}

func TestNothingKeepsASessionThatHasEnded(t *testing.T) {
	m := newMaster(t)
	c := m.dial()
	c.Play("SUBSCRIBE c => [subscribe c 1]")
	ended := weak.Make(m.server.Sessions()[0])
	c.Close()
	dialogue.Until(t, "it is collected", func() bool {
		runtime.GC()
		return ended.Value() == nil
	})
}

func TestSubscribersShareOneCopyOfAMessage(t *testing.T) {
	const subscribers, size = 50, 6 * mb
	m := newMaster(t)
	var conns []*dialogue.Conn
	for range subscribers {
		c := slow(t, m.dial())
		c.Play("SUBSCRIBE c => [subscribe c 1]")
		conns = append(conns, c)
	}
	publisher, payload := m.dial(), strings.Repeat("x", size)
	require.Less(t, allocated(func() {
		publisher.Send("PUBLISH c before")
		send(publisher, "PUBLISH", "c", payload)
		publisher.Play("=> 50\n=> 50\nPUBLISH c after => 50")
		dialogue.Until(t, "all have been sent it", func() bool {
			_, out := m.server.Traffic()
			return out > subscribers*size
		})
	}), 6*size)
	require.Less(t, m.Memory.Clients.Load(), int64(2*size))
	conns[0].Play("=> [message c before]")
	require.True(t, conns[0].Next() == "[message c "+payload+"]")
	conns[0].Play("=> [message c after]\nPING => [pong ]")
	for _, c := range conns {
		c.Close()
	}
	dialogue.Until(t, "nothing is counted", func() bool { return m.Memory.Clients.Load() == 0 })
}
