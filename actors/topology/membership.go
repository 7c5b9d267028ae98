package topology

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/msg"
	"github.com/troupekv/troupe/transport/bus"
)

const (
	banTime = 60 * time.Second
	// maxMembers and maxHandshakes bound what peers can make this node remember.
	maxMembers    = 16384
	maxHandshakes = 2048
	// smallCluster is the size up to which every node passes on each newcomer.
	// In a larger one that is left to the node that met it.
	smallCluster = 32
)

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
	if pending >= maxHandshakes || len(m.members) >= maxMembers {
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
	if m.banned(in.Sender) && !in.Troupe.Has(bus.IsTroupe) && len(in.Gossip) > 0 {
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
	if m.banned(in.Sender) {
		m.pardon(in.Sender)
		m.news.pardoned = append(m.news.pardoned, in.Sender)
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

func (m *Machine) learnGossip(in *bus.Message) {
	for i := range in.Gossip {
		g := &in.Gossip[i]
		if g.Flags&(bus.NoAddress|bus.Handshake) != 0 || g.IP == "" {
			continue
		}
		p := m.byID[g.ID]
		switch {
		case p == nil && !m.banned(g.ID) && len(m.members) < maxMembers:
			p = m.add(g.ID, 0)
			p.Address = m.wireAddress(g.IP, g.Port, g.OtherPort, g.BusPort)
			m.env.Log.Info("learnt of a node by gossip", "node", p.ID, "from", in.Sender)
			if len(m.members) <= smallCluster {
				m.introduce(p)
			}
		case p != nil && p != m.me && m.reachesBetter(g, p):
			m.moveMember(p, m.wireAddress(g.IP, g.Port, g.OtherPort, g.BusPort))
		}
	}
}

// reachesBetter reports whether the gossip's sender is in touch with a member
// that this node cannot reach.
func (m *Machine) reachesBetter(g *bus.Gossip, p *member) bool {
	if p.connected() && p.healthy() || g.Flags&(bus.Suspected|bus.Failed) != 0 {
		return false
	}
	return g.PingSent == 0 && g.PongReceived != 0 && m.now.Sub(p.heard) > m.timeout()/2
}

func (m *Machine) banned(id string) bool { return m.now.Before(m.bans[id]) }

func (m *Machine) forget(p *member, ban time.Duration, reason string) {
	m.env.Log.Info("forgot a node", "node", p.ID, "reason", reason)
	if !p.Is(cluster.Handshake) {
		m.bans[p.ID] = m.now.Add(ban)
	}
	delete(m.pardons, p.ID)
	m.remove(p)
}

func (m *Machine) learnBan(ban bus.Ban) {
	if ban.ID == m.me.ID || ban.ID == m.me.MasterID || m.banned(ban.ID) || m.now.Before(m.pardons[ban.ID]) {
		return
	}
	left := time.Duration(min(ban.Seconds, uint64(banTime/time.Second))) * time.Second
	if p := m.known(ban.ID); p != nil {
		m.forget(p, left, "a peer has forgotten it")
	} else if len(m.bans) < maxMembers {
		m.bans[ban.ID] = m.now.Add(left)
	}
}

// pardon lifts a ban, and keeps peers that have not heard of that from renewing it.
func (m *Machine) pardon(id string) {
	delete(m.bans, id)
	if len(m.pardons) < maxMembers {
		m.pardons[id] = m.now.Add(banTime)
	}
}

func (m *Machine) sweepMembers() {
	over := func(_ string, until time.Time) bool { return !m.now.Before(until) }
	maps.DeleteFunc(m.bans, over)
	maps.DeleteFunc(m.pardons, over)
	for _, p := range slices.Backward(m.members) {
		if p.Is(cluster.Handshake) && m.now.Sub(p.created) > m.handshakeTimeout() {
			m.env.Log.Warn("gave up a handshake: no node answered", "address", p.BusAddr())
			m.remove(p)
		}
	}
}
