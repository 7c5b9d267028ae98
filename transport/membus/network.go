// Package membus is the cluster bus for tests. A Network connects transports in
// memory, with no sockets. Faults breaks the links of any transport, this one
// or a real one, in the ways that networks and processes fail.
package membus

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/internal/link"
)

// Network is a space of made-up ip:port addresses. The zero value is ready to use.
type Network struct {
	mu        sync.Mutex
	listeners map[netip.AddrPort]*listener
}

// New returns a transport that reaches the others made by this network. It
// dials from Options.SourceIP, or else from 127.0.0.1.
func (n *Network) New(opts transport.Options) transport.Transport {
	return link.NewDirect(opts, pipes{n})
}

// pipes keeps link.Network's methods out of Network's public ones.
type pipes struct{ *Network }

func (p pipes) Listen(addr string) (net.Listener, error) {
	at, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listeners[at] != nil {
		return nil, errors.New("address already in use")
	}
	if p.listeners == nil {
		p.listeners = map[netip.AddrPort]*listener{}
	}
	l := &listener{network: p.Network, at: at, conns: make(chan net.Conn), closed: make(chan struct{})}
	p.listeners[at] = l
	return l, nil
}

func (p pipes) Dial(ctx context.Context, source netip.Addr, addr string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil, err
	}
	if !source.IsValid() {
		source = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	from := netip.AddrPortFrom(source, 0)
	p.mu.Lock()
	l := p.listeners[to]
	p.mu.Unlock()
	if l != nil {
		near, far := net.Pipe()
		select {
		case l.conns <- conn{far, to, from}:
			return conn{near, from, to}, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-l.closed:
		}
	}
	return nil, fmt.Errorf("dial %s: %w", addr, transport.ErrRefused)
}

type listener struct {
	network *Network
	at      netip.AddrPort
	conns   chan net.Conn
	closed  chan struct{}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.listeners[l.at] == l {
		delete(l.network.listeners, l.at)
		close(l.closed)
	}
	return nil
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.at) }

type conn struct {
	net.Conn
	local, remote netip.AddrPort
}

func (c conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.local) }
func (c conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }
