package session_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// dependents maps commands that depend on "SET k text" to their replies.
var dependents = map[string]string{
	"GET k":                                 "text",
	"GET {k}missing":                        "nil",
	"SET k other NX":                        "nil",
	"LPUSH k x":                             "-WRONGTYPE ...",
	"WATCH k":                               "OK",
	"DBSIZE":                                "1",
	"KEYS *":                                "[k]",
	"SCAN 0":                                "[0 [k]]",
	"RANDOMKEY":                             "k",
	"FUNCTION LIST":                         "[]",
	`EVAL "return redis.call('get','k')" 0`: "text",
	`EVAL_RO "return redis.call('get','k')" 1 k`:    "text",
	`EVAL_RO "return redis.call('dbsize')" 1 quiet`: "1",
}

func holdDependents(m *master) map[*dialogue.Conn]string {
	replies := map[*dialogue.Conn]string{m.held("SET k text"): "OK"}
	for command, reply := range dependents {
		replies[m.held(command)] = reply
	}
	return replies
}

func TestWhatDependsOnAWriteWaitsForItsCommitAndNothingElseDoes(t *testing.T) {
	m := newMaster(t)
	replies := holdDependents(m)
	m.dial().Play("PING => PONG\nGET quiet => nil\nDEL quiet => 0\nCLIENT LIST => id=...\nSPUBLISH k x => 0\nnope => -ERR unknown...")
	require.Equal(t, fmt.Sprint(len(replies)), m.info("replies_held"))
	m.commit()
	for c, reply := range replies {
		c.Play("=> " + reply)
	}
	m.await("replies_held", 0)
	require.Equal(t, fmt.Sprint(len(replies)), m.info("replies_held_total"))
	require.NotEqual(t, "0", m.info("replies_held_usec"))
	m.dial().Play("GET k => text\nDBSIZE => 1")
}

func TestAReplyThatCannotCommitClosesItsConnection(t *testing.T) {
	for name, fail := range map[string]func(*master){
		"demoted": (*master).follow,
		"stalled": func(m *master) { m.Watermark.Tenure().Stall(true) },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMaster(t)
			replies, idle := holdDependents(m), m.dial()
			fail(m)
			for c := range replies {
				c.Play("=> (closed)")
			}
			idle.Play("PING => PONG")
			m.await("connected_clients", 1)
		})
	}
}

func TestASessionReadsOnAndReleasesRepliesInOrderAsFarAsTheyAreCommitted(t *testing.T) {
	m := newMaster(t)
	c := m.held("INCR n")
	first := m.Stream.Offset()
	c.Send("PING\r\nINCR n\r\nECHO last")
	m.await("total_net_output_bytes", len(":1\r\n+PONG\r\n:2\r\n$4\r\nlast\r\n"))
	m.Watermark.Acknowledge("other", first)
	c.Play("=> 1")
	m.follow()
	require.Contains(t, []string{"PONG", dialogue.Closed}, c.Next())
	c.Play("=> (closed)")
}

func TestManyHeldBatchesKeepTheirOrder(t *testing.T) {
	const batches = 600
	m := newMaster(t)
	c := m.dial()
	var offsets []int64
	for i := range batches {
		before := m.Stream.Offset()
		c.Send("INCR n")
		for m.Stream.Offset() == before {
			time.Sleep(10 * time.Microsecond)
		}
		if i%7 == 0 {
			offsets = append(offsets, m.Stream.Offset())
		}
	}
	for _, offset := range offsets {
		m.Watermark.Acknowledge("other", offset)
	}
	m.commit()
	for i := range batches {
		require.Equal(t, fmt.Sprint(i+1), c.Next())
	}
}

func TestANodeWideReadWaitsForAWriteThatItSawInMidTurn(t *testing.T) {
	for command, reply := range map[string]string{"DBSIZE": "0", "SCAN 0": "[0 []]", "RANDOMKEY": "nil"} {
		deleted, finish := make(chan struct{}), make(chan struct{})
		m := newMaster(t, plugins.Command{Name: "slowdel", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW),
			Run: func(c plugins.Call) error {
				c.Overwrite(c.Args()[1], plugins.Any).Delete()
				close(deleted)
				<-finish
				c.Reply().OK()
				return nil
			}})
		m.committed("SET k 1")
		m.dial().Send("SLOWDEL k")
		<-deleted
		c := m.dial()
		c.Send(command)
		dialogue.Until(t, "the read waits for the turn", func() bool { return m.Slots.Queued() > 0 })
		m.holds(c, func() { close(finish) })
		m.commit()
		c.Play("=> " + reply)
	}
}

func TestASilencedWriteHoldsTheRepliesAfterIt(t *testing.T) {
	m := newMaster(t)
	c := m.held("CLIENT REPLY OFF\r\nSET k 1")
	c.Send("CLIENT REPLY ON")
	m.await("total_net_output_bytes", len("+OK\r\n"))
	m.follow()
	c.Play("=> (closed)")
}

func TestEveryKindOfDeletionIsAWrite(t *testing.T) {
	for name, remove := range map[string]func(*master, *exec.Runner){
		"expiry by a read": func(m *master, _ *exec.Runner) {
			m.Exec.AdvanceClock(time.Hour)
			m.held("GET k")
		},
		"expiry by the sweeper": func(m *master, r *exec.Runner) {
			m.Exec.AdvanceClock(time.Hour)
			r.ExpireSome(hashslot.Of([]byte("k")), 10)
		},
		"FLUSHALL":         func(m *master, _ *exec.Runner) { m.held("FLUSHALL") },
		"a keyless script": func(m *master, _ *exec.Runner) { m.held(`EVAL "redis.call('del','k')" 0`) },
		"an import": func(m *master, _ *exec.Runner) {
			_, err := m.Exec.NewApplier(exec.FromImport).Apply(t.Context(), resp.AppendCommand(nil, "DEL", "k"))
			require.NoError(t, err)
		},
		"an earlier master's": func(m *master, _ *exec.Runner) {
			_, err := m.Exec.NewApplier(exec.FromMaster).Apply(t.Context(), resp.AppendCommand(nil, "DEL", "k"))
			require.NoError(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMaster(t)
			m.committed("SET k 1 EX 1000")
			r := m.Exec.NewRunner(exec.Client{})
			r.Begin()
			remove(m, r)
			c := m.held("EXISTS k")
			m.commit()
			c.Play("=> 0")
		})
	}
}

func TestAReplicaHoldsNoReadAndNewDataForgetsOldPositions(t *testing.T) {
	m := newMaster(t)
	m.follow()
	_, err := m.Exec.NewApplier(exec.FromMaster).Apply(t.Context(), resp.AppendCommand(nil, "SET", "k", "1"))
	require.NoError(t, err)
	m.Exec.SetCopyOf("other")
	m.leaseLost.Store(true)
	c := m.dial()
	c.Play("READONLY => OK\nGET k => 1\nDBSIZE => 1\nBLPOP q 0 => -MOVED ...")

	require.NoError(t, m.Exec.NewRunner(exec.Client{}).Install(m.Snapshots.Empty(), func() { m.Stream.Restart(commitlog.NewID(), 0) }))
	m.leaseLost.Store(false)
	m.lead()
	m.holds(c, func() { c.Send("GET k") })
	m.Watermark.Tenure().Require(commitlog.InSync{Replicas: []string{"other"}})
	m.commit()
	c.Play("=> nil")
}

func TestARedirectThatDependsOnKeysWaits(t *testing.T) {
	m := newMaster(t)
	m.committed("MSET k 1 {k}stays 1")
	m.held("DEL k")
	m.lead(cluster.Move{Slot: hashslot.Of([]byte("k")), Peer: "other"})
	asked, retried := m.held("GET k"), m.held("MGET k {k}stays")
	m.commit()
	asked.Play("=> -ASK ...")
	retried.Play("=> -TRYAGAIN ...")
}

func TestATransactionWaitsForItsWritesAndForTheWriteThatAbortedIt(t *testing.T) {
	for _, queued := range []string{"GET k", "GET elsewhere", "PING"} {
		m := newMaster(t)
		watcher, writer := m.dial(), m.dial()
		watcher.Play("WATCH k => OK\nMULTI => OK\n" + queued + " => QUEUED")
		writer.Play("MULTI => OK\nINCR k => QUEUED\nINCR k => QUEUED")
		m.holds(writer, func() { writer.Send("EXEC") })
		m.holds(watcher, func() { watcher.Send("EXEC") })
		m.commit()
		writer.Play("=> [1 2]")
		watcher.Play("=> nil")
	}
}

func TestABlockedClientWaitsForTheCommitOfItsPop(t *testing.T) {
	m := newMaster(t)
	c := m.dial()
	c.Send("BLPOP q 0")
	m.await("blocked_clients", 1)
	m.holds(c, func() { m.held("RPUSH q a") })
	m.Watermark.Acknowledge("other", m.Stream.Offset()-1)
	require.Equal(t, "0", m.info("replies_held_total"), "the push alone is not enough")
	m.commit()
	c.Play("=> [q a]\nBLPOP q 0")
	m.await("blocked_clients", 1)
	m.holds(c, func() { m.held("RPUSH q b") })
	m.follow()
	c.Play("=> (closed)")
}

func TestABlockedClientsTimeoutWaitsForItsSlot(t *testing.T) {
	m := newMaster(t)
	c := m.dial()
	id := c.Ask("CLIENT ID")
	c.Send("BLPOP q 0")
	m.await("blocked_clients", 1)
	m.held("SET {q}other 1")
	m.holds(c, func() { m.dial().Play("CLIENT UNBLOCK " + id + " => 1") })
	m.commit()
	c.Play("=> nil")
}

func TestADeferredReplyWaitsForItsClientsWritesAndItsOwn(t *testing.T) {
	m := newMaster(t, plugins.Command{Name: "take", Arity: 2, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW),
		Run: func(c plugins.Call) error {
			lock := exec.LockKeys(c, c.Args()[1:])
			return c.Defer(func(_ context.Context, reply *resp.Writer) error {
				defer lock.Unlock()
				for _, value := range lock.Values {
					lock.Delete([][]byte{value.Key()}, func() bool { return true })
				}
				reply.Int(int64(len(lock.Values)))
				return nil
			})
		}})
	m.committed("SET k 1")
	taker, writer := m.held("TAKE k"), m.held("CLIENT REPLY SKIP\r\nSET other 1\r\nTAKE quiet")
	m.await("blocked_clients", 0)
	m.follow()
	taker.Play("=> (closed)")
	writer.Play("=> (closed)")
}

func TestAClientThatIsLeavingGetsItsHeldReplies(t *testing.T) {
	m := newMaster(t, plugins.Command{Name: "detach", Arity: 1, Run: func(c plugins.Call) error {
		clients.Of(c).Detach(func(conn net.Conn, _ []byte) { _, _ = io.WriteString(conn, "+DETACHED\r\n") })
		return nil
	}})
	quitter, halfClosed, detached := m.held("INCR a\r\nQUIT"), m.held("INCR b"), m.held("INCR c\r\nDETACH")
	malformed := m.held("INCR d\r\n*1\r\n$x")
	require.NoError(t, halfClosed.Conn.(*net.TCPConn).CloseWrite())
	m.dial().Play("PING => PONG")
	m.commit()
	quitter.Play("=> 1\n=> OK\n=> (closed)")
	halfClosed.Play("=> 1\n=> (closed)")
	detached.Play("=> 1\n=> DETACHED\n=> (closed)")
	malformed.Play("=> 1\n=> -ERR Protocol error...\n=> (closed)")
}

func TestAKilledClientsRepliesAreDropped(t *testing.T) {
	m := newMaster(t)
	open, leaving := m.held("INCR a"), m.held("INCR b\r\nQUIT")
	m.dial().Play("CLIENT KILL TYPE normal => 2")
	open.Play("=> (closed)")
	leaving.Play("=> (closed)")
	m.await("connected_clients", 1)
}

func TestHeldRepliesCountAsOutput(t *testing.T) {
	m := newMaster(t)
	m.committed("SETRANGE big 1000000 x")
	c := m.held("INCR n\r\n" + strings.Repeat("GET big\r\n", 20) + "INCR n")
	m.await("blocked_clients", 1)
	require.Regexp(t, ` omem=17\d{6} `, m.dial().Ask("CLIENT LIST"), "its commands have stopped")
	m.commit()
	c.Play("=> 1")
	for range 20 {
		require.Len(t, c.Next(), 1000001)
	}
	m.holds(c, func() {})
	m.commit()
	c.Play("=> 2")

	m.configure("client-output-buffer-limit", "normal 2mb 0 0")
	m.held("INCR n").Play("GET big\nGET big\nGET big\n=> (closed)")
	require.Equal(t, "1", m.info("client_output_buffer_limit_disconnections"))
}

func TestAnInvalidationStaysBehindTheHeldReplyThatItMakesStale(t *testing.T) {
	m := newMaster(t)
	c := m.dial()
	c.Play("HELLO 3 => {server ...\nCLIENT TRACKING ON => OK")
	m.held("SET k 1")
	m.holds(c, func() { c.Send("GET k") })
	m.held("SET k 2")
	m.commit()
	c.Play("=> 1\n=> >[invalidate [k]]")
}

func TestACommandWithoutAConnectionWaitsToo(t *testing.T) {
	m := newMaster(t)
	type outcome struct {
		reply string
		err   error
	}
	run := func(ctx context.Context, then func()) outcome {
		before, done := m.Stream.Offset(), make(chan outcome)
		go func() {
			reply, err := m.do(ctx, "INCR", "n")
			done <- outcome{reply, err}
		}()
		dialogue.Until(t, "the command has run", func() bool { return m.Stream.Offset() > before })
		then()
		return <-done
	}
	require.Equal(t, outcome{reply: ":1\r\n"}, run(t.Context(), m.commit))
	ctx, cancel := context.WithCancel(t.Context())
	require.Equal(t, outcome{err: context.Canceled}, run(ctx, cancel))
	require.Equal(t, outcome{err: commitlog.ErrUncommitted}, run(t.Context(), m.follow))
}

func TestHoldingAndReleasingAllocateNothing(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools")
	}
	m := newMaster(t)
	c, request, reply := m.held("SET k 1"), resp.AppendCommand(nil, "SET", "k", "1"), make([]byte, len("+OK\r\n"))
	s := m.server.Sessions()[0]
	require.Zero(t, testing.AllocsPerRun(200, func() {
		m.commit()
		_, _ = io.ReadFull(c.Conn, reply)
		_, _ = c.Write(request)
		for !s.Holding() {
			time.Sleep(10 * time.Microsecond)
		}
	}))
	require.Equal(t, "+OK\r\n", string(reply))
}
