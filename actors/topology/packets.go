package topology

import (
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

func (m *Machine) send(l *link, packet *bus.Message) {
	m.out.Add(msg.Send{Link: l.id, Message: packet})
}

// broadcast sends one packet to every member that has a link.
func (m *Machine) broadcast(packet *bus.Message) {
	for _, p := range m.members {
		if p.out != nil && !p.Is(cluster.Handshake|cluster.NoAddress) {
			m.send(p.out, packet)
		}
	}
}

// packet returns a message whose header shows the present state.
func (m *Machine) packet(kind bus.Type) *bus.Message {
	m.seq++
	master := m.shardMaster(m.me)
	packet := &bus.Message{Type: kind, Header: bus.Header{
		Sender: m.me.ID, MasterID: m.me.MasterID, Flags: m.me.Flags.Wire(),
		CurrentEpoch: m.currentEpoch, ConfigEpoch: master.ConfigEpoch, Slots: (*bus.Slots)(m.advertised()),
		Offset: m.env.Replication().Offset, IP: m.env.Config.Announce.IP, BusPort: uint16(m.me.BusPort),
		ClusterDown: !m.view.Up(), ReadsExtensions: true,
		Troupe: bus.Troupe{Marks: m.ownMarks(), Run: m.run, Seq: m.seq, Roster: m.roster},
	}}
	packet.Port, packet.OtherPort = m.me.WirePorts(m.env.Config.TLS)
	if m.leadership.dropping() {
		packet.Troupe.Marks |= bus.Dropping // It is too brief to be announced, as the other marks are.
	}
	if m.pause != nil && m.pause.drained {
		packet.Paused, packet.Offset = true, m.pause.offset
	}
	return packet
}

func (m *Machine) ownMarks() bus.Marks {
	marks, standing := bus.IsTroupe|bus.KeepsRecords, m.standing()
	if standing == msg.Excluded {
		// That need not last, and a master that hands over can wait for it.
		marks, standing = marks|bus.Excluded, msg.Unguarded
	}
	if m.leadership.stalled {
		marks |= bus.Stalled
	}
	if m.recovery != nil {
		marks |= bus.Recovering
		if m.recovery.yielding {
			marks |= bus.Yielding
		}
	}
	if m.me.Is(cluster.Replica) {
		r := m.env.Replication()
		if !r.Synced || r.Loading {
			marks |= bus.Unsynced
		}
		if m.leaving || r.Objection(m.env.Config, standing, m.shardMaster(m.me).marks&bus.Recovering != 0) != "" {
			marks |= bus.Unfit
		}
	}
	return marks
}

// heartbeat returns a ping, pong or meet for a member, or for a stranger if that is nil.
func (m *Machine) heartbeat(kind bus.Type, to *member, gossip []bus.Gossip) *bus.Message {
	packet := m.packet(kind)
	packet.Gossip = gossip
	if to == nil || !to.readsExtensions {
		// Redis 7.0 reads a host name without ever saying so.
		packet.Extensions.Hostname = m.me.Hostname
		return packet
	}
	packet.Extensions = m.extensions()
	if !to.Is(cluster.Troupe) {
		return packet
	}
	e := &packet.Extensions
	if !to.Is(cluster.Foreign) {
		e.Registers = m.ownRegisterFor(to)
		e.PublicKey = m.env.Config.PublicKey
	}
	if to.ID == m.me.MasterID {
		r := m.env.Replication()
		e.History, e.PreviousHistory, e.PreviousOffset, e.Copy = r.ID, r.PreviousID, r.PreviousOffset, r.Copy
	}
	if to.MasterID == m.me.ID && !to.Is(cluster.Foreign) {
		e.LinkKey = m.issueLinkKey(to)
	}
	if m.me.Is(cluster.Master) && to.ShardID == m.me.ShardID {
		for _, move := range m.sortedMoves() {
			e.Moves = append(e.Moves, bus.Move(move))
		}
	}
	return packet
}

func (m *Machine) extensions() bus.Extensions {
	return bus.Extensions{Hostname: m.me.Hostname, Name: m.me.Name, ShardID: m.me.ShardID, Forgotten: m.bans.ToTell(m.now)}
}

func (m *Machine) wireAddress(ip string, port, other, busPort uint16) cluster.Address {
	return cluster.WireAddress(ip, port, other, busPort, m.env.Config.TLS)
}
