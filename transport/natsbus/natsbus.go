// Package natsbus carries the cluster bus over embedded NATS.
//
// Each node runs one NATS server behind its bus port and reaches its peers'
// servers as a client. The servers are not clustered: a route mesh can neither
// forget a peer nor rebuild one link, and it merges unrelated clusters.
//
// A link has a lane for each class of frames, so that heartbeats never wait
// behind a flood. A lane is two NATS clients of the accepting node's server,
// one remote and one in-process, which are confined to the lane's subjects and
// grant each other credit, since NATS itself has no back-pressure. The bulk
// lane opens on first use. If the server drops either client, the link goes down.
//
// The transport, not the server, owns the sockets. That way it can bind several
// addresses, share TLS with tcpbus, and hang up on a frozen peer at once.
package natsbus

import (
	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/internal/link"
)

type bus struct {
	hub    *link.Hub
	broker *broker
}

// New returns a transport that uses NATS. Its server starts with Listen.
func New(opts transport.Options) transport.Transport {
	return &bus{hub: link.NewHub(opts, link.TCP{}), broker: newBroker()}
}

func (b *bus) Listen(addrs []string, h transport.Handler) error {
	if err := b.broker.start(); err != nil {
		return err
	}
	return b.hub.Listen(addrs, func(s *link.Socket) error { return b.accept(s, h) })
}

func (b *bus) Dial(addr string, h transport.Handler) transport.Link {
	return b.hub.Start(h, func(l *link.Link) error { return b.dial(l, addr) })
}

func (b *bus) Close() {
	b.hub.Close()
	b.broker.stop()
}

// carry moves one class of the link's frames over a lane until the link is down.
func carry(l *link.Link, ln *lane, class transport.Class) error {
	l.Go(func() error { return l.Transmit(ln, class) })
	l.Go(func() error { return l.Receive(ln) })
	select {
	case <-l.Context().Done():
		return l.Wait()
	case <-ln.ctx.Done():
		l.Fail(ln.err()) // before the workers can report a consequence as the cause
		return ln.err()
	}
}
