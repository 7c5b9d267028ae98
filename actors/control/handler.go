package control

import (
	"errors"
	"net/netip"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/bus"
)

// handler takes the events of one dialled link, or with a zero id of all accepted ones.
type handler struct {
	*links
	dialled msg.LinkID
}

// id returns zero for an accepted link that never came up.
func (h handler) id(l transport.Link) msg.LinkID {
	if h.dialled != 0 {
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
	id := h.dialled
	if id == 0 {
		h.mu.Lock()
		h.lastInbound--
		id = h.lastInbound
		h.inbound[l], h.byID[id] = id, l
		h.mu.Unlock()
	}
	h.plane.tell(msg.Topology, msg.LinkUp{Link: id, LocalIP: ipText(l.LocalIP()), RemoteIP: ipText(l.RemoteIP())})
}

func ipText(ip netip.Addr) string {
	if !ip.IsValid() {
		return ""
	}
	return ip.Unmap().String()
}

func (h handler) Frame(l transport.Link, frame []byte) {
	message, err := bus.Decode(frame)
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
		h.plane.tell(msg.Topology, msg.Packet{Link: h.id(l), Message: message})
	case <-h.plane.life.Done():
	}
}

func (h handler) Down(l transport.Link, err error) {
	if errors.Is(err, transport.ErrOverflow) {
		h.overflowed.Add(1)
	}
	h.audit.forget(l)
	id := h.id(l)
	if id == 0 {
		return
	}
	h.drop(id, l)
	h.plane.tell(msg.Topology, msg.LinkDown{Link: id, Err: err})
}
