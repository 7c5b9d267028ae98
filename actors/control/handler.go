package control

import (
	"errors"
	"net/netip"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/bus"
)

// handler takes the transport's events: those of one dialled link or, if dialled is nil, those of all accepted links.
type handler struct {
	*links
	dialled *numbered
}

// numberedOf returns nil for an accepted link that never came up.
func (h handler) numberedOf(l transport.Link) *numbered {
	if h.dialled != nil {
		return h.dialled
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.inbound[l]
}

func (h handler) Up(l transport.Link) {
	select {
	case <-h.ready:
	case <-h.plane.life.Done():
		return
	}
	n := h.dialled
	if n == nil {
		h.mu.Lock()
		h.lastInbound--
		n = &numbered{id: h.lastInbound, link: l}
		h.inbound[l], h.byID[n.id] = n, n
		h.mu.Unlock()
	}
	h.plane.tell(msg.Topology, msg.LinkUp{Link: n.id, LocalIP: ipText(l.LocalIP()), RemoteIP: ipText(l.RemoteIP())})
}

func ipText(ip netip.Addr) string {
	if !ip.IsValid() {
		return ""
	}
	return ip.Unmap().String()
}

func (h handler) Frame(l transport.Link, frame []byte) {
	n := h.numberedOf(l)
	if n == nil {
		return
	}
	message, err := n.codec.Decode(frame)
	if err != nil {
		h.plane.log.Warn("closes a bus link", "peer", l.RemoteIP(), "reason", err)
		l.Close()
		return
	}
	if message.Type >= bus.TypeCount {
		return
	}
	h.received.count(message.Type, frame)
	if message.Type == bus.Publish || message.Type == bus.PublishShard || message.Type == bus.Module {
		h.plane.deliver(l, message)
		return
	}
	select {
	case h.waiting <- struct{}{}:
		h.plane.tell(msg.Topology, msg.Packet{Link: n.id, Message: message})
	case <-h.plane.life.Done():
	}
}

func (h handler) Down(l transport.Link, err error) {
	if errors.Is(err, transport.ErrOverflow) {
		h.overflowed.Add(1)
	}
	h.audit.forget(l)
	if n := h.numberedOf(l); n != nil {
		h.drop(n.id, l)
		h.plane.tell(msg.Topology, msg.LinkDown{Link: n.id, Err: err})
	}
}
