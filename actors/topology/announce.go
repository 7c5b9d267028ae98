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
	// electors are the voters and the replicas of suspected masters.
	electors
	everyone
)

// announcement is what the next Flush pushes to other nodes. Changes in one batch share a packet.
type announcement struct {
	audience audience
	about    []*member
	unbanned []string
}

func (t *table) announce(to audience) { t.announcement.audience |= to }

// introduce tells everyone of a member that is new or has moved.
func (t *table) introduce(p *member) {
	t.announcement.about = append(t.announcement.about, p)
	t.announce(everyone)
}

func (s *sender) sendAnnouncement() {
	due := s.announcement
	if s.announcement = (announcement{}); due.audience == 0 {
		return
	}
	// Gossip about a node that has just been forgotten would bring it back.
	about := slices.DeleteFunc(due.about, func(p *member) bool { return s.byID[p.ID] != p })
	gossip := s.describe(slices.Concat(s.silent, about))
	for _, p := range s.members {
		if p.out == nil || p.Is(cluster.Handshake|cluster.NoAddress) || !s.among(p, due.audience) {
			continue
		}
		packet := s.heartbeat(bus.Pong, p, gossip)
		if p.Is(cluster.Troupe) {
			packet.Extensions.Unbanned = due.unbanned
		}
		s.network.send(p.out, packet)
	}
}

func (s *sender) among(p *member, a audience) bool {
	return a&everyone != 0 ||
		a&myShard != 0 && p.ShardID == s.me.ShardID ||
		a&electors != 0 && (p.Votes() || !s.shardMaster(p).healthy())
}

// watchMarks announces a change of this node's state, such as a replica's fitness to take over.
func (s *sender) watchMarks() {
	if marks := s.role.marks(); marks != s.announcedMarks {
		s.announcedMarks, s.unshown = marks, true
		s.announce(everyone)
	}
}
