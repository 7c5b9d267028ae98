package topology

import (
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// issueLinkKey returns the key with which a replica and this master prove their ids to each other.
func (s *sender) issueLinkKey(p *member) cluster.LinkKey {
	if p.issuedKey == (cluster.LinkKey{}) {
		for i := range p.issuedKey {
			p.issuedKey[i] = byte(s.env.Rand.Uint32())
		}
		s.unshown = true
	}
	return p.issuedKey
}

// packet returns a message whose header shows the present state.
func (s *sender) packet(kind bus.Type) *bus.Message {
	s.network.seq++
	master := s.shardMaster(s.me)
	packet := &bus.Message{Type: kind, Header: bus.Header{
		Sender: s.me.ID, MasterID: s.me.MasterID, Flags: s.me.Flags.Wire(),
		CurrentEpoch: s.currentEpoch, ConfigEpoch: master.ConfigEpoch, Slots: (*bus.Slots)(s.advertised()),
		Offset: s.env.Replication().Offset, IP: s.env.Config.Announce.IP, BusPort: uint16(s.me.BusPort),
		ClusterDown: !s.view.Up(), ReadsExtensions: true,
		Troupe: bus.Troupe{Marks: s.role.marks(), Run: s.network.run, Seq: s.network.seq, Roster: s.roster},
	}}
	packet.Port, packet.OtherPort = s.me.WirePorts(s.env.Config.TLS)
	if s.role.leadership.dropping() {
		packet.Troupe.Marks |= bus.Dropping // It is too brief to be announced, as the other marks are.
	}
	if s.role.pause != nil && s.role.pause.drained {
		packet.Paused, packet.Offset = true, s.role.pause.offset
	}
	return packet
}

// heartbeat returns a ping, pong or meet for a member, or for a stranger if that is nil.
func (s *sender) heartbeat(kind bus.Type, to *member, gossip []bus.Gossip) *bus.Message {
	packet := s.packet(kind)
	packet.Gossip = gossip
	if to == nil || !to.readsExtensions {
		// Redis 7.0 reads a host name without ever saying so.
		packet.Extensions.Hostname = s.me.Hostname
		return packet
	}
	if packet.Extensions = s.extensions(); to.readsClientAddress {
		packet.Extensions.ForClients = s.me.ForClients
	}
	if !to.Is(cluster.Troupe) {
		return packet
	}
	e := &packet.Extensions
	if !to.Is(cluster.Foreign) {
		e.Registers = s.role.registerFor(to)
		e.PublicKey, e.Profile = s.env.Config.PublicKey, s.profile()
	}
	if to.ID == s.me.MasterID {
		r := s.env.Replication()
		e.History, e.PreviousHistory, e.PreviousOffset, e.Copy = r.ID, r.PreviousID, r.PreviousOffset, r.Copy
	}
	if to.MasterID == s.me.ID && !to.Is(cluster.Foreign) {
		e.LinkKey = s.issueLinkKey(to)
	}
	if s.me.Is(cluster.Master) && to.ShardID == s.me.ShardID {
		for _, move := range s.sortedMoves() {
			e.Moves = append(e.Moves, bus.Move(move))
		}
	}
	return packet
}

func (s *sender) extensions() bus.Extensions {
	return bus.Extensions{Hostname: s.me.Hostname, Name: s.me.Name, ShardID: s.me.ShardID, Forgotten: s.bans.ToTell(s.now)}
}

// profile is shared by the packets for as long as it stays the same.
func (s *sender) profile() *bus.Profile {
	own := s.me.Profile
	if own.Layout = s.me.layout; s.lastProfile == nil || *s.lastProfile != own {
		s.lastProfile = new(own)
	}
	return s.lastProfile
}
