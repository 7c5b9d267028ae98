package session_test

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/testcluster"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// start returns a one-node cluster and a way to connect to it.
func start(t *testing.T, config map[string]string) (*testcluster.Cluster, func() *dialogue.Conn) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Transport: "tcp", Config: config})
	return c, func() *dialogue.Conn { return dialogue.Dial(t, c.Addrs()[0]) }
}

func TestConnectionCommands(t *testing.T) {
	_, dial := start(t, nil)
	dial().Play(`
		ping                       => PONG
		ECHO "a b"                 => a b
		nope x                     => -ERR unknown command 'nope', with args beginning with: 'x' ...
		CLIENT nope                => -ERR unknown subcommand 'nope'. Try CLIENT HELP.
		GET                        => -ERR wrong number of arguments for 'get' command
		CLIENT SETNAME             => -ERR wrong number of arguments for 'client|setname' command
		SELECT 0                   => OK
		SELECT 1                   => -ERR DB index is out of range
		MGET a b                   => -CROSSSLOT ...
		HELLO 4                    => -NOPROTO ...
		HELLO 3 SETNAME me         => {server redis version 7.2.4 proto 3 ...
		CLIENT GETNAME             => me
		CLIENT SETNAME "a\nb"      => -ERR Client names cannot ...
		CLIENT REPLY SKIP
		ECHO skipped
		CLIENT REPLY OFF
		ECHO silent
		CLIENT REPLY ON            => OK
		RESET                      => RESET
		CLIENT GETNAME             => nil
		QUIT                       => OK
		=> (closed)`)
}

func TestAMalformedRequestEndsTheConnectionAfterEarlierReplies(t *testing.T) {
	_, dial := start(t, nil)
	c := dial()
	c.Send("SET k 1\r\n*1\r\n$x")
	c.Play("=> OK\n=> -ERR Protocol error: invalid bulk length\n=> (closed)")
	dial().Play("POST / HTTP/1.1 => (closed)")
}

func TestAHalfClosedClientGetsItsReplies(t *testing.T) {
	_, dial := start(t, nil)
	c := dial()
	c.Send("INCR n\r\nINCR n")
	require.NoError(t, c.Conn.(*net.TCPConn).CloseWrite())
	c.Play("=> 1\n=> 2\n=> (closed)")
}

func TestAPipelineKeepsItsOrderThroughBlockingAndBackPressure(t *testing.T) {
	_, dial := start(t, nil)
	c, other := dial(), dial()
	c.Play("SETRANGE big 1000000 x => 1000001")
	c.Send("BLPOP list 0\r\n" + strings.Repeat("GET big\r\nINCR n\r\n", 60))
	other.Await("INFO clients", "blocked_clients:1")
	other.Play("GET n => nil\nRPUSH list v => 1\nEXISTS list => 0")
	other.Await("CLIENT LIST", "flags=b")
	require.NotEqual(t, "60", other.Ask("GET n"), "a client that does not read is held up")
	c.Play("=> [list v]")
	for i := range 60 {
		require.Len(t, c.Next(), 1000001)
		require.Equal(t, fmt.Sprint(i+1), c.Next())
	}
}

func TestLimitsCloseOnlyTheClientThatBreaksThem(t *testing.T) {
	_, dial := start(t, map[string]string{"client-query-buffer-limit": "1mb", "client-output-buffer-limit": "normal 1mb 0 0"})
	greedy, flooding, bystander := dial(), dial(), dial()
	greedy.Play("SADD s member => 1\nSRANDMEMBER s -1000000000 => (closed)")
	_, _ = io.WriteString(flooding, "*2\r\n$3\r\nGET\r\n$3000000\r\n"+strings.Repeat("x", 2<<20))
	flooding.Play("=> (closed)")
	bystander.Play("CONFIG SET maxclients 1 => OK")
	dial().Play("=> -ERR max number of clients reached")
	bystander.Play("SCARD s => 1")
}

func TestTransactions(t *testing.T) {
	cluster, dial := start(t, nil)
	c, other := dial(), dial()
	c.Play(`
		MULTI => OK
		SET k text => QUEUED
		INCR k => QUEUED
		BLPOP {k}none 0 => QUEUED
		DBSIZE => QUEUED
		EXEC => [OK -ERR value is not an integer or out of range nil 1]
		EXEC => -ERR EXEC without MULTI
		MULTI => OK
		DEL k => QUEUED
		nope => -ERR unknown ...
		EXEC => -EXECABORT ...
		MULTI => OK
		MULTI => -ERR Command 'multi' not allowed inside a transaction
		WATCH k => -ERR Command 'watch' not allowed inside a transaction
		CLIENT REPLY OFF => -ERR Command 'client|reply' not allowed inside a transaction
		EXEC => -EXECABORT ...
		MULTI => OK
		DEL k => QUEUED
		DEL elsewhere => QUEUED
		EXEC => -CROSSSLOT ...
		GET k => text`)
	for change, outcome := range map[string]string{"GET k": "[PONG]", "APPEND k x": "nil", "FLUSHALL": "nil"} {
		c.Play("SET k 1 => OK\nWATCH k => OK\nMULTI => OK\nPING => QUEUED")
		other.Ask(change)
		require.Equal(t, outcome, c.Ask("EXEC"), change)
	}
	c.Play("SET k 1 EX 1000 => OK\nWATCH k => OK\nMULTI => OK")
	cluster.AdvanceClock(time.Hour)
	c.Play("EXEC => nil")
}

func TestBlockedClientsAreServedInOrderAndCanLeave(t *testing.T) {
	_, dial := start(t, nil)
	admin := dial()
	var waiters []*dialogue.Conn
	var ids []string
	for i := range 5 {
		c := dial()
		ids, waiters = append(ids, c.Ask("CLIENT ID")), append(waiters, c)
		c.Send("BLPOP q 0")
		admin.Await("INFO clients", fmt.Sprint("blocked_clients:", i+1))
	}
	waiters[0].Close()
	admin.Play("CLIENT UNBLOCK " + ids[1] + " => 1\nCLIENT UNBLOCK " + ids[2] + " ERROR => 1")
	admin.Await("INFO clients", "blocked_clients:2")
	admin.Play("RPUSH q a b c => 3\nLRANGE q 0 -1 => [c]\nBLPOP none 0.01 => nil")
	for i, want := range []string{"nil", "-UNBLOCKED ...", "[q a]", "[q b]"} {
		waiters[i+1].Play("=> " + want)
	}
}

func TestAPauseHoldsWritesAndExpiryButNotReads(t *testing.T) {
	cluster, dial := start(t, nil)
	admin, writer := dial(), dial()
	admin.Play("SET old 1 EX 1000 => OK\nCLIENT PAUSE 600000 WRITE => OK")
	cluster.AdvanceClock(time.Hour)
	writer.Send("INCR n")
	admin.Await("INFO clients", "blocked_clients:1")
	admin.Play("GET n => nil\nGET old => nil\nDBSIZE => 1\nCLIENT UNPAUSE => OK")
	writer.Play("=> 1\nCLIENT PAUSE 10 => OK\nINCR n => 2")
}

func TestClientListAndKill(t *testing.T) {
	_, dial := start(t, nil)
	admin, victim := dial(), dial()
	victim.Play("CLIENT SETNAME victim => OK\nCLIENT SETINFO lib-name test => OK")
	id := victim.Ask("CLIENT ID")
	require.Regexp(t, `^id=`+id+` addr=\S+ .*name=victim .*cmd=client\|id .*lib-name=test .*\n$`, admin.Ask("CLIENT LIST ID "+id))
	admin.Play("CLIENT KILL ID " + id + " TYPE pubsub => 0\nCLIENT KILL ID " + id + " => 1\nCLIENT KILL 127.0.0.1:1 => -ERR No such client")
	victim.Play("=> (closed)")
}

func TestTheIdleTimeoutSparesAMonitor(t *testing.T) {
	_, dial := start(t, nil)
	monitor, idle := dial(), dial()
	monitor.Play("MONITOR => OK")
	// The monitor has been silent for longer, so the patrol that closes this client has looked at it too.
	idle.Play("CONFIG SET timeout 1 => OK\n=> (closed)")
	dial().Play("ECHO later => later")
	require.Contains(t, monitor.Next(), `"ECHO" "later"`)
}
