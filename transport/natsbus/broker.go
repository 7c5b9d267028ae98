package natsbus

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/troupekv/troupe/transport"
)

// broker is the embedded NATS server and the links that may use it.
type broker struct {
	mu      sync.Mutex
	server  *server.Server
	stopped bool

	linksMu sync.Mutex
	links   map[string]*inbound // by token
}

func newBroker() *broker {
	return &broker{links: map[string]*inbound{}}
}

func (b *broker) start() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.stopped {
		return transport.ErrClosed
	}
	if b.server != nil {
		return nil
	}
	s, err := server.NewServer(&server.Options{
		DontListen:                 true,
		NoSigs:                     true,
		NoLog:                      true,
		NoSystemAccount:            true,
		CustomClientAuthentication: b,
		MaxPayload:                 chunkBytes,
		MaxPending:                 4 * window, // a client has one sender
		MaxSubs:                    1,
		AuthTimeout:                patience.Seconds(),
		WriteDeadline:              patience,
	})
	if err != nil {
		return fmt.Errorf("embedded NATS server: %w", err)
	}
	s.Start()
	b.server = s
	return nil
}

func (b *broker) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stopped = true
	if b.server != nil {
		b.server.Shutdown()
		b.server.WaitForShutdown()
	}
}

// connect may be called only between start and stop.
func (b *broker) connect() (net.Conn, error) { return b.server.InProcessConn() }

// openLane opens the acceptor's end of a lane.
func (b *broker) openLane(h hello, in *inbound) (*lane, error) {
	local, err := b.connect()
	if err != nil {
		return nil, err
	}
	// The server refuses a link that has gone meanwhile. The pipe has no buffer,
	// so its refusal and the client's greeting would wait for each other.
	defer context.AfterFunc(in.alive, func() { local.Close() })()
	return openLane(local, h, acceptor)
}

// admit registers the link of a control lane, or finds that of a bulk lane.
func (b *broker) admit(h hello) (*inbound, error) {
	b.linksMu.Lock()
	defer b.linksMu.Unlock()
	in, known := b.links[h.token]
	switch {
	case h.class == transport.Bulk && !known:
		return nil, errors.New("a bulk lane for a link that is not up")
	case h.class == transport.Control && known:
		return nil, errors.New("a second control lane for one link")
	case !known:
		in = &inbound{bulk: make(chan *lane)}
		in.alive, in.end = context.WithCancel(context.Background())
		b.links[h.token] = in
	}
	return in, nil
}

func (b *broker) dismiss(token string) {
	b.linksMu.Lock()
	defer b.linksMu.Unlock()
	b.links[token].end()
	delete(b.links, token)
}

// Check lets in the clients of admitted links, each to its own link's subjects.
func (b *broker) Check(client server.ClientAuthentication) bool {
	token := client.GetOpts().Token
	b.linksMu.Lock()
	_, known := b.links[token]
	b.linksMu.Unlock()
	if !known || client.Kind() != server.CLIENT {
		return false
	}
	own := &server.SubjectPermission{Allow: []string{"bus." + token + ".>"}}
	client.RegisterUser(&server.User{Permissions: &server.Permissions{Publish: own, Subscribe: own}})
	return true
}
