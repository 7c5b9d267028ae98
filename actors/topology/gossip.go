package topology

import (
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/news"
	"github.com/troupekv/troupe/transport/bus"
)

// smallCluster is the size up to which every node passes on each newcomer.
// In a larger one that is left to the node that met it.
const smallCluster = 32

// sample returns the gossip of a routine heartbeat. It names every suspected member, since those are failure reports.
func (m *Machine) sample(to *member) []bus.Gossip {
	picked := news.Sample(m.env.Rand, m.members, func(p *member) bool {
		return p != m.me && p != to && !p.Is(cluster.Suspected|cluster.Handshake|cluster.NoAddress)
	})
	return m.describe(append(picked, m.silent...))
}

// describe returns gossip about the members.
func (m *Machine) describe(members []*member) []bus.Gossip {
	gossip := make([]bus.Gossip, 0, len(members))
	for _, p := range members {
		if p != m.me && !p.Is(cluster.Handshake) {
			gossip = append(gossip, news.Of(&p.Node, p.pingSent, p.pongReceived, m.env.Config.TLS))
		}
	}
	return gossip
}

func (m *Machine) gossipFor(p *member, in *bus.Message) []bus.Gossip {
	if m.lacksRoster(p, in) {
		p.rosterSent = m.roster
	} else if in.Type != bus.Meet && !in.Troupe.Has(bus.Transient) {
		return m.sample(p)
	}
	return m.describe(m.members)
}

// lacksRoster reports whether a Troupe peer knows other nodes than this one
// does, and has yet to be sent them all.
func (m *Machine) lacksRoster(p *member, in *bus.Message) bool {
	t := in.Troupe
	return t.Has(bus.IsTroupe) && !t.Has(bus.Stranger|bus.Transient) && t.Roster != m.roster && p.rosterSent != m.roster
}

func (m *Machine) learnGossip(in *bus.Message) {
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
			m.moveMember(p, addr)
		}
	}
}

func (m *Machine) outOfReach(p *member) bool {
	return !(p.connected() && p.healthy()) && m.now.Sub(p.heard) > m.timeout()/2
}

func (m *Machine) learnBan(ban bus.Ban) {
	p := m.known(ban.ID)
	if ban.ID != m.me.ID && ban.ID != m.me.MasterID && m.bans.Hear(m.now, ban, p != nil) && p != nil {
		m.forget(p, "a peer has forgotten it")
	}
}
