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

// network is this node's links, and the numbering of what it sends on them.
type network struct {
	*table

	links    map[msg.LinkID]*link
	lastLink msg.LinkID
	// run names this start of the process, and seq counts its packets.
	run, seq uint32
	// refusedAt is when the log last named a node of the other mode.
	refusedAt time.Time
}

const (
	// maxPings is how many unanswered pings a link remembers.
	maxPings = 8
	// maxLoneLinks bounds the links that belong to no member: strangers' and seeds'.
	maxLoneLinks = 4096
)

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

func (n *network) dial(addr string, p *member) *link {
	n.lastLink++
	l := &link{id: n.lastLink, peer: p, created: n.now, heard: n.now}
	n.links[l.id] = l
	n.out.Add(msg.Dial{Link: l.id, Addr: addr})
	return l
}

func (n *network) route(p *member) {
	if !p.Is(cluster.Handshake | cluster.NoAddress) {
		n.out.Add(msg.Route{Link: p.out.id, Peer: p.ID})
	}
}

func (n *network) crowded() bool { return len(n.links) >= 2*len(n.members)+maxLoneLinks }

func (n *network) up(in msg.LinkUp) {
	if in.Link.Inbound() {
		if n.crowded() {
			n.env.Log.Warn("refused a bus link: too many belong to no known node", "from", in.RemoteIP)
			n.out.Add(msg.Hangup{Link: in.Link})
			return
		}
		n.links[in.Link] = &link{id: in.Link, created: n.now, heard: n.now}
	}
	if l := n.links[in.Link]; l != nil {
		l.up, l.localIP, l.remoteIP = true, in.LocalIP, in.RemoteIP
	}
}

func (n *network) logDown(l *link, err error) {
	log, addr := n.env.Log.Debug, l.remoteIP
	if l.peer != nil {
		addr = l.peer.BusAddr()
	}
	if errors.Is(err, transport.ErrWrongTransport) || errors.Is(err, transport.ErrGarbage) || errors.Is(err, transport.ErrOverflow) {
		log = n.env.Log.Warn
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

// refuse keeps a member of a cluster and a standalone node apart.
func (n *network) refuse(l *link, in *bus.Message) {
	if n.now.Sub(n.refusedAt) > time.Minute {
		n.refusedAt = n.now
		n.env.Log.Warn("refused a node on the bus: its cluster-enabled differs from this node's", "node", in.Sender, "ip", l.remoteIP, "port", in.Port)
	}
	n.hangUp(l)
}

// hangUp closes the link, if there is one.
func (n *network) hangUp(l *link) {
	if l != nil {
		n.detach(l)
		n.out.Add(msg.Hangup{Link: l.id})
	}
}

func (n *network) detach(l *link) {
	delete(n.links, l.id)
	switch p := l.peer; {
	case p == nil:
	case p.in == l:
		p.in = nil
	case p.out == l:
		p.out, p.rosterSent, p.recordSent, p.lastPing = nil, 0, nil, 0
		n.setShare(p, time.Time{})
	}
}

// attach notes whose inbound link this is. A member has one; an older one is dead.
func (n *network) attach(l *link, p *member) {
	if l.peer == nil {
		n.hangUp(p.in)
		l.peer, p.in = p, l
	}
}

// sweep closes the silent links of strangers and seeds.
func (n *network) sweep() {
	var lone []msg.LinkID
	for id, l := range n.links {
		if l.peer == nil && n.now.Sub(l.heard) > n.handshakeTimeout() {
			lone = append(lone, id)
		}
	}
	slices.Sort(lone)
	for _, id := range lone {
		n.hangUp(n.links[id])
	}
}

func (n *network) send(l *link, packet *bus.Message) {
	n.out.Add(msg.Send{Link: l.id, Message: packet})
}

// broadcast sends one packet to every member that has a link.
func (n *network) broadcast(packet *bus.Message) {
	for _, p := range n.members {
		if p.out != nil && !p.Is(cluster.Handshake|cluster.NoAddress) {
			n.send(p.out, packet)
		}
	}
}
