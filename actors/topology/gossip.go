package topology

import (
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/news"
	"github.com/troupekv/troupe/transport/bus"
)

// sample returns the gossip of a routine heartbeat. It names every suspected member, since those are failure reports.
func (s *sender) sample(to *member) []bus.Gossip {
	knowsAll := to != nil && to.Is(cluster.Troupe) && to.roster == s.roster
	picked := news.Sample(s.env.Rand, s.members, news.SampleSize(len(s.members), knowsAll), func(p *member) bool {
		return p != s.me && p != to && !p.Is(cluster.Suspected|cluster.Handshake|cluster.NoAddress)
	})
	return s.describe(append(picked, s.silent...))
}

// describe returns gossip about the members.
func (s *sender) describe(members []*member) []bus.Gossip {
	gossip := make([]bus.Gossip, 0, len(members))
	for _, p := range members {
		if p != s.me && !p.Is(cluster.Handshake) {
			gossip = append(gossip, news.Of(&p.Node, p.pingSent, p.pongReceived, s.env.Config.TLS))
		}
	}
	return gossip
}

func (s *sender) gossipFor(p *member, in *bus.Message) []bus.Gossip {
	if s.lacksRoster(p, in) {
		p.rosterSent = s.roster
	} else if in.Type != bus.Meet && !in.Troupe.Has(bus.Transient) {
		return s.sample(p)
	}
	return s.describe(s.members)
}

// lacksRoster reports whether a Troupe peer knows other nodes than this one
// does, and has yet to be sent them all.
func (s *sender) lacksRoster(p *member, in *bus.Message) bool {
	t := in.Troupe
	return t.Has(bus.IsTroupe) && !t.Has(bus.Stranger|bus.Transient) && t.Roster != s.roster && p.rosterSent != s.roster
}
