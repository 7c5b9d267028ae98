package topology

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/news"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// membership decides who belongs to the cluster, and at which address.
type membership struct {
	*table
	network *network
	records *records
	health  *health

	// ownIPSet tells that a peer has reached this node since its start, which shows its IP.
	ownIPSet bool
	// answers holds who answered at each seed. It is nil until the seeds have been looked up.
	answers map[string]string
}

// smallCluster is the size up to which every node passes on each newcomer.
// In a larger one that is left to the node that met it.
const smallCluster = 32

// maxHandshakes bounds the addresses that peers can make this node dial.
const maxHandshakes = 2048

func (m *membership) forgetNode(id string) error {
	p := m.byID[id]
	switch {
	case p == nil && m.bans.Has(m.now, id):
		m.bans.Add(id, m.now.Add(news.BanTime))
	case p == nil:
		return unknownNode(id)
	case p == m.me:
		return errors.New("ERR I tried hard but I can't forget myself...")
	case id == m.me.MasterID:
		return errors.New("ERR Can't forget my master!")
	default:
		m.ban(p, "CLUSTER FORGET")
	}
	return nil
}

// ban has every node forget the member.
func (m *membership) ban(p *member, reason string) {
	if !p.Is(cluster.Handshake) {
		m.bans.Add(p.ID, m.now.Add(news.BanTime))
	}
	m.forget(p, reason)
	m.announce(everyone)
}

func (m *membership) noteSeeds(needed []string) {
	answers := make(map[string]string, len(needed))
	for _, seed := range needed {
		answers[seed] = m.answers[seed]
	}
	m.unshown = m.unshown || m.env.Config.Plans() && !maps.Equal(answers, m.answers)
	m.answers = answers
}

// silentSeeds returns the seeds at which no member has answered.
func (m *membership) silentSeeds() (silent []string) {
	if m.answers == nil {
		return []string{"cluster-seeds"}
	}
	for _, seed := range slices.Sorted(maps.Keys(m.answers)) {
		if m.known(m.answers[seed]) == nil {
			silent = append(silent, seed)
		}
	}
	return silent
}

func (m *membership) learnGossip(in *bus.Message) {
	for i := range in.Gossip {
		entry := &in.Gossip[i]
		addr, known := news.Address(entry, m.env.Config.TLS)
		switch p := m.byID[entry.ID]; {
		case !known:
		case p == nil && !m.bans.Has(m.now, entry.ID) && len(m.members) < cluster.MaxNodes:
			p = m.add(entry.ID, 0)
			p.Address = addr
			m.env.Log.Info("learnt of a node by gossip", "node", p.ID, "from", in.Sender)
			if len(m.members) <= smallCluster {
				m.introduce(p)
			}
		case p != nil && p != m.me && news.InTouch(entry) && m.outOfReach(p):
			m.move(p, addr)
		}
	}
}

func (m *membership) outOfReach(p *member) bool {
	return !(p.connected() && p.healthy()) && m.now.Sub(p.heard) > m.timeout()/2
}

func (m *membership) learnBan(ban bus.Ban) {
	p := m.known(ban.ID)
	// A planner bans only what its own view can do without. This node's view may differ, and would then take
	// the lack of a voter or of an in-sync copy for an operator's word that it may go on without it.
	if own := m.records.own(); m.env.Config.Plans() && p != nil && (p.OwnsSlots() || quorum.HasVoter(own, p.ID) || quorum.Names(own, p.ID)) {
		return
	}
	if ban.ID != m.me.ID && ban.ID != m.me.MasterID && m.bans.Hear(m.now, ban, p != nil) && p != nil {
		m.forget(p, "a peer has forgotten it")
	}
}

// startHandshake dials an address to learn who is there.
func (m *membership) startHandshake(addr cluster.Address, meet bool) {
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
	p := m.add(m.env.RandomID(), cluster.Handshake)
	p.Address, p.meet = addr, meet
}

// welcome handles a stranger's MEET, and reports whether it may join.
func (m *membership) welcome(l *link, in *bus.Message) bool {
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
func (m *membership) confirmPeer(l *link, in *bus.Message) bool {
	p := l.peer
	switch {
	case p.Is(cluster.Handshake):
		return in.Type == bus.Pong && m.finishHandshake(l, in)
	case p.ID != in.Sender:
		if m.setFlag(p, cluster.NoAddress, true) {
			m.env.Log.Warn("another node answers at a member's address", "member", p.ID, "address", p.BusAddr(), "found", in.Sender)
		}
		m.network.hangUp(l)
		m.out.Tell(msg.Gossip, msg.Lost{Peer: p.ID})
		return false
	case m.setFlag(p, cluster.NoAddress, false):
		m.network.route(p)
	}
	return true
}

func (m *membership) finishHandshake(l *link, in *bus.Message) bool {
	placeholder := l.peer
	addr := m.wireAddress(cmp.Or(in.IP, placeholder.IP), in.Port, in.OtherPort, uint16(placeholder.BusPort))
	if _, isSeed := m.answers[placeholder.BusAddr()]; isSeed {
		m.answers[placeholder.BusAddr()] = in.Sender
	}
	if p := m.known(in.Sender); p != nil {
		m.remove(placeholder)
		if p != m.me && !(p.connected() && p.pingSent.IsZero()) {
			m.move(p, addr)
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
	m.network.route(p)
	m.introduce(p)
	m.env.Log.Info("met a node", "node", p.ID, "address", p.BusAddr())
	return true
}

// learnOwnIP takes the address at which peers reach this node, once for each
// start, since it may have moved, and again when an operator sends a MEET to it.
func (m *membership) learnOwnIP(l *link, meet bool) {
	if m.env.Config.Announce.IP != "" || m.ownIPSet && !meet || l.localIP == "" {
		return
	}
	m.ownIPSet = l.id.Inbound()
	if m.me.IP != l.localIP {
		m.me.IP = l.localIP
		m.changed()
	}
}

func (m *membership) learnAddress(l *link, p *member, in *bus.Message) {
	addr := m.wireAddress(cmp.Or(in.IP, l.remoteIP, p.IP), in.Port, in.OtherPort, in.BusPort)
	if !l.id.Inbound() {
		addr.IP, addr.BusPort = p.IP, p.BusPort
	}
	m.move(p, addr)
}

func (m *membership) move(p *member, addr cluster.Address) {
	if addr.Hostname = p.Hostname; addr == p.Address {
		return
	}
	m.env.Log.Info("a node's address changed", "node", p.ID, "address", addr.ClientAddr(m.env.Config.TLS), "bus", addr.BusAddr())
	if addr.IP != p.IP || addr.BusPort != p.BusPort {
		m.network.hangUp(p.out)
		m.setFlag(p, cluster.NoAddress, false)
		m.introduce(p)
	}
	p.Address = addr
	m.changed()
}

func (m *membership) sweep() {
	m.bans.Sweep(m.now)
	for _, p := range slices.Backward(m.members) {
		if p.Is(cluster.Handshake) && m.now.Sub(p.created) > m.handshakeTimeout() {
			m.env.Log.Warn("gave up a handshake: no node answered", "address", p.BusAddr())
			m.remove(p)
		}
	}
}

func (m *membership) remove(p *member) {
	m.network.hangUp(p.out)
	m.network.hangUp(p.in)
	m.health.setSuspected(p, false)
	m.setForeign(p, false)
	if p.OwnsSlots() {
		m.setSlots(p, m.none)
	}
	m.members = slices.DeleteFunc(m.members, func(q *member) bool { return q == p })
	delete(m.byID, p.ID)
	m.toggleInRoster(p)
}

func (m *membership) forget(p *member, reason string) {
	m.env.Log.Info("forgot a node", "node", p.ID, "reason", reason)
	m.remove(p)
}
