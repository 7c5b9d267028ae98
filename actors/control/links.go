package control

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/bus"
)

// maxWaitingPackets bounds topology's mailbox. Beyond it, links wait.
const maxWaitingPackets = 1024

// numbered is a link as topology knows it.
type numbered struct {
	id    msg.LinkID
	link  transport.Link
	codec bus.Codec
}

// links connects topology's numbered links to the transport's.
type links struct {
	plane *Plane
	// ready is closed once the actors exist.
	ready   chan struct{}
	waiting chan struct{}

	mu          sync.RWMutex
	byID        map[msg.LinkID]*numbered
	inbound     map[transport.Link]*numbered
	lastInbound msg.LinkID
	// routes holds each peer's route. It is replaced, never changed.
	routes atomic.Pointer[map[string]*route]
	audit  audit

	sent, received traffic
	overflowed     atomic.Int64
}

func newLinks(p *Plane) *links {
	b := &links{
		plane: p, ready: make(chan struct{}), waiting: make(chan struct{}, maxWaitingPackets),
		byID: map[msg.LinkID]*numbered{}, inbound: map[transport.Link]*numbered{},
		audit: audit{plane: p, byLink: map[transport.Link]*tally{}, bySender: map[string]*tally{}},
	}
	b.routes.Store(&map[string]*route{})
	return b
}

func (b *links) find(id msg.LinkID) *numbered {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.byID[id]
}

func (b *links) dial(e msg.Dial) {
	// The lock keeps the link's Down from running before it is registered.
	b.mu.Lock()
	defer b.mu.Unlock()
	n := &numbered{id: e.Link}
	n.link, b.byID[e.Link] = b.plane.opts.Transport.Dial(e.Addr, handler{b, n}), n
}

func (b *links) route(e msg.Route) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n := b.byID[e.Link]; n != nil {
		b.ensureRoute(e.Peer).use(n.link)
	}
}

func (b *links) routeTo(peer string) *route {
	if r := (*b.routes.Load())[peer]; r != nil {
		return r
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ensureRoute(peer)
}

// ensureRoute needs the lock. When it adds a route, it drops those of forgotten nodes.
func (b *links) ensureRoute(peer string) *route {
	routes := *b.routes.Load()
	if routes[peer] == nil {
		routes = maps.Clone(routes)
		maps.DeleteFunc(routes, func(id string, r *route) bool { return r.currentLink() == nil && b.plane.View().Node(id) == nil })
		routes[peer] = newRoute(b.plane, peer)
		b.routes.Store(&routes)
	}
	return routes[peer]
}

func (b *links) drop(id msg.LinkID, l transport.Link) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.byID, id)
	delete(b.inbound, l)
	for _, r := range *b.routes.Load() {
		if r.currentLink() == l {
			r.use(nil)
		}
	}
}

func (b *links) send(e msg.Send) {
	if n := b.find(e.Link); n != nil {
		b.sendFrame(n.link, e.Message.Type, n.codec.Encode(e.Message), transport.Control)
	}
}

func (b *links) sendFrame(l transport.Link, kind bus.Type, frame []byte, class transport.Class) {
	b.sent.count(kind, frame)
	l.Send(frame, class)
}

func (b *links) hangUp(id msg.LinkID) {
	if n := b.find(id); n != nil {
		n.link.Close()
	}
}

// release makes room for a packet in topology's mailbox.
func (b *links) release() { <-b.waiting }
