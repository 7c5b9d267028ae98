package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/troupekv/troupe/transport"
)

const (
	acceptRetry = 50 * time.Millisecond
	// rejectLinger is how long a rejected peer gets to read the reason.
	rejectLinger = time.Second
)

// Socket is a connection that has passed its TLS handshakes. It closes when its
// context ends, and at the dial timeout unless it is Established by then.
type Socket struct {
	net.Conn // the innermost TLS layer, or raw
	raw      net.Conn
	unwatch  func() bool
}

func (h *Hub) newSocket(ctx context.Context, raw net.Conn) *Socket {
	_ = raw.SetDeadline(time.Now().Add(h.opts.DialTimeout)) // fails only on a closed socket
	return &Socket{Conn: raw, raw: raw, unwatch: context.AfterFunc(ctx, func() { raw.Close() })}
}

// Established lifts the dial timeout.
func (s *Socket) Established() { _ = s.raw.SetDeadline(time.Time{}) }

// Close skips TLS's farewell, which would block on a frozen peer.
func (s *Socket) Close() error {
	s.unwatch()
	return s.raw.Close()
}

// IPs returns the addresses of this end and of the peer.
func (s *Socket) IPs() (local, remote netip.Addr) {
	return ipOf(s.raw.LocalAddr()), ipOf(s.raw.RemoteAddr())
}

func ipOf(addr net.Addr) netip.Addr {
	tcp, _ := addr.(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap()
}

// Reject tells a peer on the other transport which one this is, and waits for
// it to hang up: closing on unread bytes would reset the answer away.
func (s *Socket) Reject(magic string) {
	_ = s.raw.SetDeadline(time.Now().Add(rejectLinger))
	if _, err := io.WriteString(s, magic); err == nil {
		_, _ = io.Copy(io.Discard, s)
	}
}

// Connect dials addr. The socket lives no longer than ctx.
func (h *Hub) Connect(ctx context.Context, addr string) (*Socket, error) {
	dialing, cancel := context.WithTimeout(ctx, h.opts.DialTimeout)
	defer cancel()
	raw, err := h.network.Dial(dialing, h.opts.SourceIP, addr)
	if err != nil {
		return nil, err
	}
	s := h.newSocket(ctx, raw)
	if err := h.secure(s, func(layer tlsLayer) *tls.Conn { return layer.dial(s.Conn, addr) }); err != nil {
		s.Close()
		h.WarnDial(ctx, addr, err)
		return nil, err
	}
	return s, nil
}

// WarnDial logs a handshake that a reachable peer did not complete, which
// usually means that the two nodes are configured differently.
func (h *Hub) WarnDial(ctx context.Context, addr string, err error) {
	if ctx.Err() == nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		h.warn("cannot open a bus link", "peer", addr, "reason", err)
	}
}

// Listen calls serve for each accepted socket, on a goroutine of its own, and
// closes the socket afterwards. An error from serve is logged as a refusal.
func (h *Hub) Listen(addrs []string, serve func(*Socket) error) error {
	listeners, err := h.bind(addrs)
	if err != nil {
		return err
	}
	started := h.spawn("listener", func() {
		for _, listener := range listeners {
			h.spawn("listener", func() { h.accept(listener, serve) })
		}
		<-h.ctx.Done()
		closeAll(listeners)
	})
	if !started {
		closeAll(listeners)
		return transport.ErrClosed
	}
	return nil
}

func (h *Hub) bind(addrs []string) ([]net.Listener, error) {
	if len(h.opts.Listeners) > 0 {
		return h.opts.Listeners, nil
	}
	var listeners []net.Listener
	for _, addr := range addrs {
		listener, err := h.network.Listen(addr)
		if err != nil {
			closeAll(listeners)
			return nil, fmt.Errorf("cluster bus on %s: %w", addr, err)
		}
		listeners = append(listeners, listener)
	}
	return listeners, nil
}

func (h *Hub) accept(listener net.Listener, serve func(*Socket) error) {
	for {
		raw, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // such as running out of descriptors, which passes
			h.warn("cannot accept a bus connection", "reason", err)
			time.Sleep(acceptRetry)
		case !h.spawn("link", func() { h.admit(raw, serve) }):
			raw.Close()
		}
	}
}

func (h *Hub) admit(raw net.Conn, serve func(*Socket) error) {
	s := h.newSocket(h.ctx, raw)
	defer s.Close()
	err := h.secure(s, func(layer tlsLayer) *tls.Conn { return layer.accept(s.Conn) })
	if err == nil {
		err = serve(s)
	}
	// A peer that hangs up in silence is a port check or a cancelled dial.
	if err != nil && !errors.Is(err, io.EOF) {
		h.warn("refused a bus connection", "peer", raw.RemoteAddr().String(), "reason", err)
	}
}

func closeAll(listeners []net.Listener) {
	for _, listener := range listeners {
		listener.Close()
	}
}
