package migration

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/migration/protocol"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	// writeStep is how much must leave within the timeout.
	writeStep   = 64 << 10
	replyBuffer = 4 << 10
	maxReply    = 1 << 20
)

func refusedWith(err error, prefixes ...string) bool {
	text, _ := errors.AsType[protocol.Refusal](err)
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(string(text), prefix) })
}

// conn speaks to another server's client port. It fails only when it makes no progress for as long as its timeout.
type conn struct {
	net.Conn
	in      *bufio.Reader
	timeout time.Duration
}

func newConn(raw net.Conn, timeout time.Duration, buffer int) *conn {
	c := &conn{Conn: raw, timeout: timeout}
	c.in = bufio.NewReaderSize(c, buffer)
	return c
}

func (c *conn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c *conn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		if err = c.SetWriteDeadline(time.Now().Add(c.timeout)); err == nil {
			var n int
			n, err = c.Conn.Write(p[written:min(written+writeStep, len(p))])
			written += n
		}
	}
	return written, err
}

func (m *Migration) dial(ctx context.Context, addr string, timeout time.Duration) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	raw, err := m.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	return newConn(raw, timeout, replyBuffer), nil
}

// closeWith closes the connection when ctx ends, unless stop is called first.
func (c *conn) closeWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { c.Close() })
}

func (c *conn) send(args ...string) error {
	_, err := c.Write(resp.AppendCommand(nil, args...))
	return err
}

// call sends a command and returns its reply.
func (c *conn) call(args ...string) (string, error) {
	if err := c.send(args...); err != nil {
		return "", err
	}
	return c.reply()
}

// reply reads a status, a number or a string.
func (c *conn) reply() (string, error) {
	line, err := c.in.ReadSlice('\n')
	if err != nil {
		return "", err
	}
	text := strings.TrimRight(string(line[1:]), "\r\n")
	switch line[0] {
	case '+', ':':
		return text, nil
	case '-':
		return "", protocol.Refusal(text)
	case '$':
		if size, err := strconv.ParseInt(text, 10, 64); err == nil && size >= 0 && size <= maxReply {
			var body strings.Builder
			_, err = io.CopyN(&body, c.in, size+2)
			return strings.TrimSuffix(body.String(), "\r\n"), err
		}
	}
	return "", fmt.Errorf("unexpected reply %.40q", line)
}
