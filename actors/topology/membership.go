package topology

import (
	"cmp"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// maxHandshakes bounds the addresses that peers can make this node dial.
const maxHandshakes = 2048

func (m *Machine) handshakeTimeout() time.Duration { return max(m.timeout(), time.Second) }

// startHandshake dials an address to learn who is there.
func (m *Machine) startHandshake(addr cluster.Address, meet bool) {
	pending := 0
	for _, p := range m.members {
		if p.Is(cluster.Handshake) {
			if pending++; p.BusAddr() == addr.BusAddr() {
				p.meet = p.meet || meet
				return
			}
		}
	}
	if pending >= maxHandshakes || len(m.members) >= cluster.MaxNodes {
		m.env.Log.Warn("refused a handshake: too many nodes", "address", addr.BusAddr())
		return
	}
	p := m.add(m.randomID(), cluster.Handshake)
	p.Address, p.meet = addr, meet
}

// welcome handles a stranger's MEET, and reports whether it may join.
func (m *Machine) welcome(l *link, in *bus.Message) bool {
	// Valkey sends MEET on its own to nodes that have dropped it. Such a node
	// still knows its cluster, unlike one that an operator has reset.
	if m.bans.Has(m.now, in.Sender) && !in.Troupe.Has(bus.IsTroupe) && len(in.Gossip) > 0 {
		m.env.Log.Info("refused a MEET from a forgotten node", "node", in.Sender)
		return false
	}
	if addr := m.wireAddress(cmp.Or(in.IP, l.remoteIP), in.Port, in.OtherPort, in.BusPort); addr.IP != "" {
		m.startHandshake(addr, false)
	}
	m.learnGossip(in)
	return true
}

// confirmPeer checks who answers on a dialled link, and reports whether the link lives on.
func (m *Machine) confirmPeer(l *link, in *bus.Message) bool {
	p := l.peer
	switch {
	case p.Is(cluster.Handshake):
		return in.Type == bus.Pong && m.finishHandshake(l, in)
	case p.ID != in.Sender:
		if m.setFlag(p, cluster.NoAddress, true) {
			m.env.Log.Warn("another node answers at a member's address", "member", p.ID, "address", p.BusAddr(), "found", in.Sender)
		}
		m.hangUp(l)
		m.out.Tell(msg.Gossip, msg.Lost{Peer: p.ID})
		return false
	case m.setFlag(p, cluster.NoAddress, false):
		m.route(p)
	}
	return true
}

func (m *Machine) finishHandshake(l *link, in *bus.Message) bool {
	placeholder := l.peer
	addr := m.wireAddress(cmp.Or(in.IP, placeholder.IP), in.Port, in.OtherPort, uint16(placeholder.BusPort))
	if p := m.known(in.Sender); p != nil {
		m.remove(placeholder)
		if p != m.me && !(p.connected() && p.pingSent.IsZero()) {
			m.moveMember(p, addr)
		}
		return false
	}
	if m.bans.Has(m.now, in.Sender) {
		m.bans.Lift(m.now, in.Sender)
		m.announcement.unbanned = append(m.announcement.unbanned, in.Sender)
	}
	placeholder.out = nil
	m.remove(placeholder)
	p := m.add(in.Sender, 0)
	p.Address, p.meet, p.out, l.peer, l.pings = addr, placeholder.meet, l, p, nil
	m.route(p)
	m.introduce(p)
	m.env.Log.Info("met a node", "node", p.ID, "address", p.BusAddr())
	return true
}

// learnOwnIP takes the address at which peers reach this node, once for each
// start, since it may have moved, and again when an operator sends a MEET to it.
func (m *Machine) learnOwnIP(l *link, meet bool) {
	if m.env.Config.Announce.IP != "" || m.ownIPSet && !meet || l.localIP == "" {
		return
	}
	m.ownIPSet = l.id.Inbound()
	if m.me.IP != l.localIP {
		m.me.IP = l.localIP
		m.changed()
	}
}

func (m *Machine) learnAddress(l *link, p *member, in *bus.Message) {
	addr := m.wireAddress(cmp.Or(in.IP, l.remoteIP, p.IP), in.Port, in.OtherPort, in.BusPort)
	if !l.id.Inbound() {
		addr.IP, addr.BusPort = p.IP, p.BusPort
	}
	m.moveMember(p, addr)
}

func (m *Machine) moveMember(p *member, addr cluster.Address) {
	if addr.Hostname = p.Hostname; addr == p.Address {
		return
	}
	m.env.Log.Info("a node's address changed", "node", p.ID, "address", addr.ClientAddr(m.env.Config.TLS), "bus", addr.BusAddr())
	if addr.IP != p.IP || addr.BusPort != p.BusPort {
		m.hangUp(p.out)
		m.setFlag(p, cluster.NoAddress, false)
		m.introduce(p)
	}
	p.Address = addr
	m.changed()
}

func (m *Machine) sweepMembers() {
	m.bans.Sweep(m.now)
	for _, p := range slices.Backward(m.members) {
		if p.Is(cluster.Handshake) && m.now.Sub(p.created) > m.handshakeTimeout() {
			m.env.Log.Warn("gave up a handshake: no node answered", "address", p.BusAddr())
			m.remove(p)
		}
	}
}

func (m *Machine) add(id string, flags cluster.Flags) *member {
	p := &member{Node: cluster.Node{ID: id, ShardID: id, Flags: flags}, slots: m.none, claimed: m.none, created: m.now}
	m.members, m.byID[id] = append(m.members, p), p
	m.toggleInRoster(p)
	return p
}

func (m *Machine) remove(p *member) {
	m.hangUp(p.out)
	m.hangUp(p.in)
	m.setSuspected(p, false)
	m.setForeign(p, false)
	if p.Votes() {
		m.setSlots(p, m.none)
	}
	m.members = slices.DeleteFunc(m.members, func(q *member) bool { return q == p })
	delete(m.byID, p.ID)
	m.toggleInRoster(p)
}

func (m *Machine) forget(p *member, reason string) {
	m.env.Log.Info("forgot a node", "node", p.ID, "reason", reason)
	m.remove(p)
}
