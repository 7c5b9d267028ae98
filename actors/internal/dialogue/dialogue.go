// Package dialogue is a client for the actors' tests. It sends inline commands
// and shows each reply on one line, such as [OK 1 nil -ERR no].
package dialogue

import (
	"bufio"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Closed is the reply of a connection that the node has closed.
const Closed = "(closed)"

// Conn is one connection. Only the test's goroutine may use it.
type Conn struct {
	net.Conn
	t  testing.TB
	in *bufio.Reader
}

// Dial connects until the test ends.
func Dial(t testing.TB, addr string) *Conn {
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return &Conn{conn, t, bufio.NewReader(conn)}
}

// Send sends a line.
func (c *Conn) Send(line string) {
	_, _ = io.WriteString(c, line+"\r\n") // A closed connection shows in the reply.
}

// Ask sends a line and returns the next reply.
func (c *Conn) Ask(line string) string {
	c.Send(line)
	return c.Next()
}

// Play runs lines of the form "command => reply". A reply that ends in "..."
// is a prefix. Without a command a line only reads, and without an arrow it only sends.
func (c *Conn) Play(script string) {
	c.t.Helper()
	for line := range strings.Lines(script) {
		command, want, expects := strings.Cut(line, "=>")
		if command = strings.TrimSpace(command); command != "" {
			c.Send(command)
		}
		if !expects {
			continue
		}
		got := c.Next()
		want, isPrefix := strings.CutSuffix(strings.TrimSpace(want), "...")
		if isPrefix {
			got = got[:min(len(got), len(want))]
		}
		require.Equal(c.t, want, got, command)
	}
}

// Await asks until the reply contains want.
func (c *Conn) Await(line, want string) {
	c.t.Helper()
	Until(c.t, line+" gives "+want, func() bool { return strings.Contains(c.Ask(line), want) })
}

// Until waits for a condition, which it checks on the test's goroutine.
func Until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	poll := time.NewTicker(2 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(time.Minute); !holds(); <-poll.C {
		require.True(t, time.Now().Before(deadline), "timed out waiting until "+what)
	}
}

// Next reads a reply. Arrays and sets are shown as [], maps as {} and pushes as >[].
func (c *Conn) Next() string {
	c.t.Helper()
	require.NoError(c.t, c.SetReadDeadline(time.Now().Add(time.Minute)))
	line, err := c.in.ReadString('\n')
	if err != nil {
		require.NotErrorIs(c.t, err, os.ErrDeadlineExceeded)
		return Closed
	}
	kind, text := line[0], strings.TrimSuffix(line[1:], "\r\n")
	length, _ := strconv.Atoi(text)
	switch {
	case kind == '-':
		return "-" + text
	case strings.IndexByte("+:,#(", kind) >= 0:
		return text
	case kind == '_' || length < 0:
		return "nil"
	case kind == '$' || kind == '=':
		body := make([]byte, length+2)
		if _, err := io.ReadFull(c.in, body); err != nil {
			return Closed
		}
		return string(body[:length])
	case kind == '%':
		return "{" + c.elements(2*length) + "}"
	case kind == '>':
		return ">[" + c.elements(length) + "]"
	}
	return "[" + c.elements(length) + "]"
}

func (c *Conn) elements(count int) string {
	shown := make([]string, count)
	for i := range shown {
		shown[i] = c.Next()
	}
	return strings.Join(shown, " ")
}
