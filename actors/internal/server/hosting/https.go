package hosting

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// tlsHandshakeRecord is the first byte that a TLS client sends. No HTTP request begins with it.
const tlsHandshakeRecord = 0x16

// eitherListener serves HTTPS and plain HTTP on one port, since health checks often have no certificate.
type eitherListener struct {
	net.Listener
	config *tls.Config
}

func (l eitherListener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	// The choice waits for the first read, so a silent client holds up no other.
	return &eitherConn{raw, sync.OnceValue(func() net.Conn {
		peeked := peekedConn{raw, bufio.NewReader(raw)}
		if first, err := peeked.in.Peek(1); err == nil && first[0] == tlsHandshakeRecord {
			return tls.Server(peeked, l.config)
		}
		return peeked
	})}, nil
}

type eitherConn struct {
	net.Conn
	chosen func() net.Conn
}

func (c *eitherConn) Read(data []byte) (int, error)  { return c.chosen().Read(data) }
func (c *eitherConn) Write(data []byte) (int, error) { return c.chosen().Write(data) }

type peekedConn struct {
	net.Conn
	in *bufio.Reader
}

func (c peekedConn) Read(data []byte) (int, error) { return c.in.Read(data) }

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// tlsState returns what a server would have put in r.TLS if it could see through an eitherConn.
func tlsState(r *http.Request) *tls.ConnectionState {
	if conn, ok := r.Context().Value(connKey{}).(*eitherConn); ok {
		if secure, ok := conn.chosen().(*tls.Conn); ok {
			return new(secure.ConnectionState())
		}
	}
	return r.TLS
}
