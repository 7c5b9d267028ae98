package chaos

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/cmd/internal/wait"
)

// A switchboard carries the traffic between nodes, each of which has a loopback
// IP of its own, and can cut one node off. Clients do not go through it.
type switchboard struct {
	isolated atomic.Pointer[string] // an IP
}

// forward relays connections from one address of a node to another, until the
// returned function is called.
func (s *switchboard) forward(ctx context.Context, from, to string) (stop func(), err error) {
	listener, err := net.Listen("tcp", from)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.relay(ctx, conn, to)
		}
	}()
	return func() {
		listener.Close()
		cancel()
	}, nil
}

func (s *switchboard) relay(ctx context.Context, caller net.Conn, to string) {
	defer caller.Close()
	source, target := caller.RemoteAddr().(*net.TCPAddr).IP, caller.LocalAddr().(*net.TCPAddr).IP
	passable := func() bool { return s.awaitRoute(ctx, source, target) }
	if !passable() {
		return
	}
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: source}} // the node must see who calls
	callee, err := dialer.DialContext(ctx, "tcp", to)
	if err != nil {
		return
	}
	defer callee.Close()
	ended := make(chan struct{}, 2)
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, gated{from, passable}) // either way, the connection is over
		ended <- struct{}{}
	}
	go pump(caller, callee)
	go pump(callee, caller)
	select {
	case <-ended:
	case <-ctx.Done():
	}
}

// awaitRoute blocks while either end is isolated, as TCP retransmits in vain.
func (s *switchboard) awaitRoute(ctx context.Context, a, b net.IP) bool {
	for {
		if ip := s.isolated.Load(); ip == nil || *ip != a.String() && *ip != b.String() {
			return true
		}
		if wait.Sleep(ctx, 10*time.Millisecond) != nil {
			return false
		}
	}
}

// gated holds back what it reads, even the end of the stream, until it may pass.
type gated struct {
	from     io.Reader
	passable func() bool
}

func (g gated) Read(p []byte) (int, error) {
	n, err := g.from.Read(p)
	if !g.passable() {
		return 0, net.ErrClosed
	}
	return n, err
}
