package acl_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/node"
	"github.com/troupekv/troupe/plugins/standard"
	"github.com/troupekv/troupe/transport/resp"
)

const patience = 20 * time.Second

// client speaks RESP2 on one connection, and never reconnects.
type client struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
}

func dial(t *testing.T, addr string) *client {
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	return &client{t, conn, bufio.NewReader(conn)}
}

// send takes a command as redis-cli does.
func (c *client) send(line string) {
	args, _ := resp.SplitArgs([]byte(line))
	_, err := c.conn.Write(resp.AppendCommand(nil, args...))
	require.NoError(c.t, err)
}

// read returns a reply as text, with arrays in brackets.
func (c *client) read() string {
	c.t.Helper()
	line, err := c.in.ReadString('\n')
	require.NoError(c.t, err)
	text := strings.TrimSpace(line[1:])
	length, _ := strconv.Atoi(text)
	switch {
	case line[0] == '$' && length >= 0:
		body := make([]byte, length+2)
		_, err := io.ReadFull(c.in, body)
		require.NoError(c.t, err)
		return string(body[:length])
	case line[0] == '*' && length >= 0:
		items := make([]string, length)
		for i := range items {
			items[i] = c.read()
		}
		return fmt.Sprint(items)
	}
	return text
}

func (c *client) do(line string) string {
	c.t.Helper()
	c.send(line)
	return c.read()
}

// gets requires a reply that begins with want.
func (c *client) gets(line, want string) {
	c.t.Helper()
	got := c.do(line)
	require.True(c.t, strings.HasPrefix(got, want), "%s\nwant: %s\n got: %s", line, want, got)
}

func (c *client) ok(lines ...string) {
	c.t.Helper()
	for _, line := range lines {
		c.gets(line, "OK")
	}
}

func (c *client) awaits(line, part string) {
	c.t.Helper()
	for !strings.Contains(c.do(line), part) { // The connection's deadline ends this.
		time.Sleep(5 * time.Millisecond)
	}
}

func (c *client) isClosed() {
	c.t.Helper()
	_, err := c.in.ReadByte()
	require.ErrorIs(c.t, err, io.EOF)
}

// disguise is a loopback listener whose clients can be made to seem remote.
type disguise struct {
	net.Listener
	remote atomic.Bool
}

type remoteConn struct{ net.Conn }

func (remoteConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1} }

func (d *disguise) Accept() (net.Conn, error) {
	conn, err := d.Listener.Accept()
	if err == nil && d.remote.Load() {
		conn = remoteConn{conn}
	}
	return conn, err
}

// home is a directory with a node's configuration, from which it can start again.
type home struct {
	t        *testing.T
	dir      string
	flags    []string
	listener *disguise
}

func newHome(t *testing.T, config string) *home {
	h := &home{t: t, dir: t.TempDir()}
	h.write("troupe.conf", config)
	return h
}

func (h *home) write(name, text string) {
	require.NoError(h.t, os.WriteFile(filepath.Join(h.dir, name), []byte(strings.ReplaceAll(text, "$DIR", h.dir)), 0o600))
}

func (h *home) read(name string) string {
	text, err := os.ReadFile(filepath.Join(h.dir, name))
	require.NoError(h.t, err)
	return string(text)
}

func (h *home) tryStart() (*node.Node, error) {
	clients, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(h.t, err)
	bus, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(h.t, err)
	h.listener = &disguise{Listener: clients}
	return node.Start(node.Options{
		Args:    append([]string{filepath.Join(h.dir, "troupe.conf"), "--dir", h.dir, "--cluster-transport", "tcp", "--save", ""}, h.flags...),
		Plugins: standard.Plugins(), Log: io.Discard, Listener: h.listener, BusListener: bus,
	})
}

func (h *home) start() *node.Node {
	n, err := h.tryStart()
	require.NoError(h.t, err)
	h.t.Cleanup(n.Close)
	return n
}
