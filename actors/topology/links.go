package topology

import (
	"errors"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/bus"
)

const (
	// maxPings is how many unanswered pings a link remembers.
	maxPings = 8
	// maxLoneLinks bounds the links that belong to no member: strangers' and seeds'.
	maxLoneLinks = 4096
)

// network is this node's links, and the numbering of what it sends on them.
type network struct {
	links    map[msg.LinkID]*link
	lastLink msg.LinkID
	// run names this start of the process, and seq counts its packets.
	run, seq uint32
	// ownIPSet tells that a peer has reached this node since its start, which shows its IP.
	ownIPSet bool
}

func newNetwork(run uint32) network { return network{links: map[msg.LinkID]*link{}, run: run} }

// link is a connection. Pings leave on the links that this node dials, and
// answers return on the link that asked.
type link struct {
	id msg.LinkID
	// peer is nil on a stranger's link and on a visit to a seed.
	peer              *member
	created, heard    time.Time
	up                bool
	localIP, remoteIP string
	pings             []ping
}

type ping struct {
	seq  uint32
	sent time.Time
}

func (m *Machine) dial(addr string, p *member) *link {
	m.lastLink++
	l := &link{id: m.lastLink, peer: p, created: m.now, heard: m.now}
	m.links[l.id] = l
	m.out.Add(msg.Dial{Link: l.id, Addr: addr})
	return l
}

func (m *Machine) probe(in msg.Probe) {
	p := m.byID[in.Peer]
	if p == nil || p == m.me {
		return
	}
	// A link is kept if the peer is heard on the other: it is slow, not cut off.
	if in.Rebuild && !p.pingSent.IsZero() && (m.now.Sub(p.heard) >= m.timeout()/4 || m.now.Sub(p.pingSent) >= m.timeout()) {
		m.hangUp(p.out)
	}
	m.ping(p)
}

// ping dials the member if need be, and returns the ping's sequence number.
func (m *Machine) ping(p *member) uint32 {
	if p.pingSent.IsZero() {
		p.pingSent = m.now
		m.out.Tell(msg.Failure, msg.Asked{Peer: p.ID})
	}
	if p.out == nil {
		p.out = m.dial(p.BusAddr(), p)
		m.route(p)
	}
	m.nameNewOwners(p)
	kind := bus.Ping
	if p.meet {
		kind = bus.Meet
	}
	packet := m.heartbeat(kind, p, m.sample(p))
	if p.Is(cluster.Handshake | cluster.NoAddress) {
		packet.Troupe.Marks |= bus.Transient
	}
	l := p.out
	if len(l.pings) == maxPings {
		l.pings = l.pings[:maxPings-1]
	}
	l.pings = append(l.pings, ping{seq: packet.Troupe.Seq, sent: m.now})
	p.lastPing = packet.Troupe.Seq
	m.send(l, packet)
	return packet.Troupe.Seq
}

func (m *Machine) route(p *member) {
	if !p.Is(cluster.Handshake | cluster.NoAddress) {
		m.out.Add(msg.Route{Link: p.out.id, Peer: p.ID})
	}
}

// visit pings a seed. If the seed knows this node, it learns its new address.
func (m *Machine) visit(addr string) {
	for _, p := range m.members {
		if p.BusAddr() == addr && (p == m.me || p.connected() && p.pingSent.IsZero()) {
			return
		}
	}
	if m.crowded() {
		return
	}
	packet := m.heartbeat(bus.Ping, nil, m.sample(nil))
	packet.Troupe.Marks |= bus.Transient
	m.send(m.dial(addr, nil), packet)
}

func (m *Machine) crowded() bool { return len(m.links) >= 2*len(m.members)+maxLoneLinks }

func (m *Machine) linkUp(in msg.LinkUp) {
	if in.Link.Inbound() {
		if m.crowded() {
			m.env.Log.Warn("refused a bus link: too many belong to no known node", "from", in.RemoteIP)
			m.out.Add(msg.Hangup{Link: in.Link})
			return
		}
		m.links[in.Link] = &link{id: in.Link, created: m.now, heard: m.now}
	}
	if l := m.links[in.Link]; l != nil {
		l.up, l.localIP, l.remoteIP = true, in.LocalIP, in.RemoteIP
	}
}

func (m *Machine) linkDown(in msg.LinkDown) {
	l := m.links[in.Link]
	if l == nil {
		return
	}
	m.detach(l)
	p := l.peer
	m.logLinkDown(l, in.Err)
	if p == nil || l.id.Inbound() {
		return
	}
	m.out.Tell(msg.Gossip, msg.Lost{Peer: p.ID})
	if !errors.Is(in.Err, transport.ErrRefused) || p.in != nil {
		return
	}
	m.excuse(p)
	if p.reached && m.env.Config.FastFailover {
		// Dead or alive, the peer has lost its link to this node, and with it
		// this node's share of its lease.
		p.reached, p.gone, p.promised = false, true, time.Time{}
		m.out.Tell(msg.Failure, msg.Gone{Peer: p.ID})
	}
}

func (m *Machine) logLinkDown(l *link, err error) {
	log, addr := m.env.Log.Debug, l.remoteIP
	if l.peer != nil {
		addr = l.peer.BusAddr()
	}
	if errors.Is(err, transport.ErrWrongTransport) || errors.Is(err, transport.ErrGarbage) || errors.Is(err, transport.ErrOverflow) {
		log = m.env.Log.Warn
		// Dialling again gives the same result, which is worth one line.
		if p := l.peer; p != nil && !l.id.Inbound() {
			if p.warned {
				return
			}
			p.warned = true
		}
	}
	log("a bus link closed", "peer", addr, "reason", err)
}

// hangUp closes the link, if there is one.
func (m *Machine) hangUp(l *link) {
	if l != nil {
		m.detach(l)
		m.out.Add(msg.Hangup{Link: l.id})
	}
}

func (m *Machine) detach(l *link) {
	delete(m.links, l.id)
	switch p := l.peer; {
	case p == nil:
	case p.in == l:
		p.in = nil
	case p.out == l:
		p.out, p.rosterSent, p.recordSent, p.lastPing = nil, 0, nil, 0
		m.setShare(p, time.Time{})
	}
}

// attach notes whose inbound link this is. A member has one; an older one is dead.
func (m *Machine) attach(l *link, p *member) {
	if l.peer == nil {
		m.hangUp(p.in)
		l.peer, p.in = p, l
	}
}

// sweepLinks closes the silent links of strangers and seeds.
func (m *Machine) sweepLinks() {
	var lone []msg.LinkID
	for id, l := range m.links {
		if l.peer == nil && m.now.Sub(l.heard) > m.handshakeTimeout() {
			lone = append(lone, id)
		}
	}
	slices.Sort(lone)
	for _, id := range lone {
		m.hangUp(m.links[id])
	}
}

// pingAfter makes sure that the member is sent a ping with a later sequence number.
func (m *Machine) pingAfter(p *member, seq uint32) {
	if p.connected() && !p.echoedAfter(seq) && int32(p.lastPing-seq) <= 0 {
		m.ping(p)
	}
}
