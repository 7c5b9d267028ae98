package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"github.com/troupekv/troupe/transport"
)

// Network makes connections, whose addresses are of type *net.TCPAddr.
type Network interface {
	Listen(addr string) (net.Listener, error)
	// Dial reports transport.ErrRefused if nothing listens at addr.
	Dial(ctx context.Context, source netip.Addr, addr string) (net.Conn, error)
}

// TCP is the operating system's network.
type TCP struct{}

// Listen keeps an IP to its own version, so that 0.0.0.0 and :: can both be bound.
func (TCP) Listen(addr string) (net.Listener, error) {
	ip, err := netip.ParseAddrPort(addr)
	switch {
	case err != nil:
		return net.Listen("tcp", addr)
	case ip.Addr().Is4():
		return net.Listen("tcp4", addr)
	}
	return net.Listen("tcp6", addr)
}

func (TCP) Dial(ctx context.Context, source netip.Addr, addr string) (net.Conn, error) {
	var dialer net.Dialer
	if peer, err := netip.ParseAddrPort(addr); err == nil && source.BitLen() == peer.Addr().BitLen() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(source, 0))
	}
	conn, err := dialer.DialContext(ctx, "tcp", addr)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("dial %s: %w", addr, transport.ErrRefused)
	}
	return conn, err
}
