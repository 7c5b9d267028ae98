package plugintest

import (
	"bufio"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/transport/resp"
)

// patience ends a test whose reply never comes.
const patience = time.Minute

// Conn is a client that shows replies as they were sent. A broken connection
// fails the test, so only the test's own goroutine may use it.
type Conn struct {
	t        testing.TB
	conn     net.Conn
	in       *bufio.Reader
	protocol int
}

// Dial connects in RESP2 or RESP3 until the test ends.
func (n Node) Dial(t testing.TB, protocol int) *Conn {
	t.Helper()
	conn, err := net.DialTimeout("tcp", n.Addr, patience)
	require.NoError(t, err)
	c := &Conn{t: t, conn: conn, in: bufio.NewReader(conn), protocol: protocol}
	t.Cleanup(c.Close)
	if protocol == 3 {
		c.Must("HELLO", "3")
	}
	return c
}

// Close hangs up.
func (c *Conn) Close() { c.conn.Close() }

// Send sends a command without waiting for its reply, as for one that blocks.
func (c *Conn) Send(args ...string) {
	c.t.Helper()
	require.NoError(c.t, c.conn.SetWriteDeadline(time.Now().Add(patience)))
	_, err := c.conn.Write(resp.AppendCommand(nil, args...))
	require.NoError(c.t, err)
}

// Receive waits for the next reply.
func (c *Conn) Receive() Reply {
	c.t.Helper()
	require.NoError(c.t, c.conn.SetReadDeadline(time.Now().Add(patience)))
	parsed, err := resp.ReadReply(c.in)
	reply := replyOf(parsed)
	require.NoError(c.t, err)
	return reply
}

// Do runs a command.
func (c *Conn) Do(args ...string) Reply {
	c.t.Helper()
	c.Send(args...)
	return c.Receive()
}

// Must runs a command that must not fail.
func (c *Conn) Must(args ...string) Reply {
	c.t.Helper()
	reply := c.Do(args...)
	if reply.Kind == '-' {
		c.t.Fatalf("%.200q: %s", args, reply.Text)
	}
	return reply
}
