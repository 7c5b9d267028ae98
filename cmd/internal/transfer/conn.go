// Package transfer copies a cluster's data as a whole: into files, out of files, and from a live server.
//
// It reads as a replica does and writes as a client does, so either end may be a cluster of any
// size or a plain server, and may run Troupe, Redis or Valkey.
package transfer

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	// patience is how long a server may stay silent, or out of reach. A master that prepares a snapshot sends blank lines.
	patience   = time.Minute
	bufferSize = 256 << 10
	// maxNesting is far more than any command's reply has.
	maxNesting = 64
)

// conn is a connection that closes when its context ends.
type conn struct {
	net.Conn
	in      *bufio.Reader
	unwatch func() bool
}

func dial(ctx context.Context, d admin.Dialer, addr string) (*conn, error) {
	dialer := &net.Dialer{Timeout: 5 * time.Second}
	connect := dialer.DialContext
	if d.TLS != nil {
		connect = (&tls.Dialer{NetDialer: dialer, Config: d.TLS}).DialContext
	}
	raw, err := connect(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: raw, unwatch: context.AfterFunc(ctx, func() { raw.Close() })}
	c.in = bufio.NewReaderSize(c, bufferSize)
	if d.User == "" && d.Password == "" {
		return c, nil
	}
	login := []string{"AUTH", d.Password}
	if d.User != "" {
		login = []string{"AUTH", d.User, d.Password}
	}
	if _, err := c.call(login...); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *conn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c *conn) Close() error {
	c.unwatch()
	return c.Conn.Close()
}

func (c *conn) send(args ...string) error {
	_, err := c.Write(resp.AppendCommand(nil, args...))
	return err
}

// call returns an error reply as a refusal.
func (c *conn) call(args ...string) (reply, error) {
	if err := c.send(args...); err != nil {
		return reply{}, err
	}
	answer, err := c.reply()
	if err == nil {
		err = answer.err()
	}
	return answer, err
}

// line skips blank lines. The result is valid until the next read.
func (c *conn) line() ([]byte, error) {
	for {
		line, err := c.in.ReadSlice('\n')
		if err != nil || len(line) > 2 {
			return line[:max(len(line)-2, 0)], err
		}
	}
}

// reply is one answer in RESP2. Its kind is the first byte, or 0 for a null.
type reply struct {
	kind  byte
	text  string
	items []reply
}

// refusal is an error reply.
type refusal string

func (r refusal) Error() string { return string(r) }

func (r reply) err() error {
	if r.kind == '-' {
		return refusal(r.text)
	}
	return nil
}

func (r reply) refusedWith(code string) bool { return r.kind == '-' && strings.HasPrefix(r.text, code) }

func (c *conn) reply() (reply, error) { return c.replyAt(0) }

func (c *conn) replyAt(depth int) (reply, error) {
	line, err := c.line()
	if err != nil {
		return reply{}, err
	}
	r := reply{kind: line[0]}
	switch size, isNumber := resp.ParseInt(line[1:]); {
	case string(line) == "+OK":
	case r.kind == '+' || r.kind == '-' || r.kind == ':':
		r.text = string(line[1:])
	case !isNumber || r.kind != '$' && r.kind != '*':
		return r, fmt.Errorf("unexpected reply %.40q", line)
	case size < 0:
		r.kind = 0
	case r.kind == '$':
		var text strings.Builder
		_, err = io.CopyN(&text, c.in, size+2)
		r.text = strings.TrimSuffix(text.String(), "\r\n")
	case depth == maxNesting:
		return r, fmt.Errorf("a reply is nested more than %d deep", maxNesting)
	default:
		for ; size > 0 && err == nil; size-- {
			var item reply
			item, err = c.replyAt(depth + 1)
			r.items = append(r.items, item)
		}
	}
	return r, err
}
