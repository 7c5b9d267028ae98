package search

import "github.com/troupekv/troupe/actors/internal/cluster/quorum"

// packet shows a register. It is absent if from and to are the same.
type packet struct {
	register uint32
	from, to id
}

// pings reports whether a ping can matter now. Only masters and candidates send
// any: to a voter that they await, to a node that knows better, and to a replica that has joined unawares.
func (m *mover) pings(n, peer *node) bool {
	if n == peer || n.master != n.self && !n.campaigning || m.spent(n) {
		return false
	}
	own := n.proposer.Register
	return n.awaited[peer.self] || n.register != peer.register && (quorum.Merge(&own, peer.proposer.Register) ||
		peer.master == n.self && !peer.admitted() && quorum.Admits(n.record(), peer.ownCopy()))
}

// spent reports whether a node can do nothing more without a ballot, and none is left.
func (m *mover) spent(n *node) bool {
	return m.from.left.Ballots == 0 && n.proposer.Outbid() && !n.leadership.leading
}

func (m *mover) packets() {
	if w, late := m.from, m.from.delayed; late.from != late.to {
		w.delayed = packet{}
		m.add(w, late.to, event{kind: hearsLate, peer: late.from, register: late.register})
	}
	for _, n := range m.nodes[:holders] {
		if n.self == nodeB && m.from.left.OneReplica {
			continue
		}
		for _, peer := range m.nodes {
			if m.pings(n, peer) {
				m.ping(n, peer)
			}
			// To follow matters only to a node that may yet join, or have the longest log.
			if left := m.from.left; n != peer && n.master != peer.self && peer.leadership.leading && left.Joins+left.Crashes > 0 {
				m.add(m.from, n.self, event{kind: follows, peer: peer.self, register: peer.register})
			}
		}
	}
}

func (m *mover) ping(n, peer *node) {
	heard := m.from
	m.space.apply(&heard, peer.self, event{kind: isPinged, peer: n.self, register: n.register})
	answer := m.space.nodes[heard.nodes[peer.self]].register
	m.add(heard, n.self, event{kind: pings, peer: peer.self, register: answer})

	if w := m.from; w.delayed.from == w.delayed.to && spend(&w.left.Delays) {
		w.delayed = packet{n.register, n.self, peer.self}
		heard.left, heard.delayed = w.left, packet{answer, peer.self, n.self}
		m.moves = append(m.moves, move{n.self, event{kind: pingIsDelayed, peer: peer.self}, w}, move{n.self, event{kind: pongIsDelayed, peer: peer.self}, heard})
	}
}
