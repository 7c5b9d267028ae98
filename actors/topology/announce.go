package topology

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// audience is a set of nodes that should hear of a change at once.
type audience uint8

const (
	myShard audience = 1 << iota
	// electors are the masters with slots and the replicas of suspected masters.
	electors
	everyone
)

// announcement is what the next Flush pushes to other nodes. Changes in one batch share a packet.
type announcement struct {
	audience audience
	about    []*member
	unbanned []string
}

func (m *Machine) announce(to audience) { m.announcement.audience |= to }

// introduce tells everyone of a member that is new or has moved.
func (m *Machine) introduce(p *member) {
	m.announcement.about = append(m.announcement.about, p)
	m.announce(everyone)
}

func (m *Machine) sendAnnouncement() {
	due := m.announcement
	if due.audience == 0 {
		return
	}
	m.announcement = announcement{}
	gossip := m.describe(slices.Concat(m.silent, due.about))
	for _, p := range m.members {
		if p.out == nil || p.Is(cluster.Handshake|cluster.NoAddress) || !m.among(p, due.audience) {
			continue
		}
		packet := m.heartbeat(bus.Pong, p, gossip)
		if p.Is(cluster.Troupe) {
			packet.Extensions.Unbanned = due.unbanned
		}
		m.send(p.out, packet)
	}
}

func (m *Machine) among(p *member, a audience) bool {
	return a&everyone != 0 ||
		a&myShard != 0 && p.ShardID == m.me.ShardID ||
		a&electors != 0 && (p.Votes() || !m.shardMaster(p).healthy())
}
