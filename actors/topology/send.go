package topology

import (
	"maps"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// audience is a set of nodes that should hear of a change at once.
type audience uint8

const (
	myShard audience = 1 << iota
	// deciders are the masters with slots and the replicas of suspected masters.
	deciders
	everyone
)

// news is what the next Flush pushes to other nodes. Changes in one batch share a packet.
type news struct {
	audience audience
	about    []*member
	pardoned []string
}

func (m *Machine) announce(to audience) { m.news.audience |= to }

// introduce tells everyone of a member that is new or has moved.
func (m *Machine) introduce(p *member) {
	m.news.about = append(m.news.about, p)
	m.announce(everyone)
}

func (m *Machine) spreadNews() {
	news := m.news
	if news.audience == 0 {
		return
	}
	m.news.audience, m.news.about, m.news.pardoned = 0, nil, nil
	gossip := m.describe(slices.Concat(m.silent, news.about))
	for _, p := range m.members {
		if p.out == nil || p.Is(cluster.Handshake|cluster.NoAddress) || !m.among(p, news.audience) {
			continue
		}
		packet := m.heartbeat(bus.Pong, p, gossip)
		if p.Is(cluster.Troupe) {
			packet.Extensions.Pardoned = news.pardoned
		}
		m.send(p.out, packet)
	}
}

func (m *Machine) among(p *member, a audience) bool {
	return a&everyone != 0 ||
		a&myShard != 0 && p.ShardID == m.me.ShardID ||
		a&deciders != 0 && (p.Votes() || !m.shardMaster(p).healthy())
}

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
		Sender: m.me.ID, MasterID: m.me.MasterID, Flags: wireFlags(m.me.Flags),
		CurrentEpoch: m.currentEpoch, ConfigEpoch: master.ConfigEpoch, Slots: (*bus.Slots)(m.advertised()),
		Offset: m.env.Replication().Offset, IP: m.env.Config.Announce.IP, BusPort: uint16(m.me.BusPort),
		ClusterDown: !m.view.Up(), ReadsExtensions: true,
		Troupe: bus.Troupe{Marks: m.ownMarks(), Run: m.run, Seq: m.seq, Roster: m.roster},
	}}
	packet.Port, packet.OtherPort = m.wirePorts(m.me.Address)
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

func (p *member) unsynced() bool {
	if p.Is(cluster.Troupe) {
		return p.marks&bus.Unsynced != 0
	}
	return p.Is(cluster.Replica) && p.offset == 0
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
	e := bus.Extensions{Hostname: m.me.Hostname, Name: m.me.Name, ShardID: m.me.ShardID}
	if len(m.bans) == 0 {
		return e
	}
	for _, id := range slices.Sorted(maps.Keys(m.bans)) {
		if left := m.bans[id].Sub(m.now) / time.Second; left > 0 {
			e.Forgotten = append(e.Forgotten, bus.Ban{ID: id, Seconds: uint64(left)})
		}
	}
	return e
}

// sample describes a random tenth of the members, at least three, and all that are silent.
func (m *Machine) sample(to *member) []bus.Gossip {
	wanted := max(len(m.members)/10, 3)
	picked := make([]*member, 0, wanted+len(m.silent))
	start := m.env.Rand.IntN(len(m.members))
	for i := 0; i < len(m.members) && len(picked) < wanted; i++ {
		p := m.members[(start+i)%len(m.members)]
		if p != m.me && p != to && !p.Is(cluster.Suspected|cluster.Handshake|cluster.NoAddress) {
			picked = append(picked, p)
		}
	}
	return m.describe(append(picked, m.silent...))
}

// describe returns gossip about the members.
func (m *Machine) describe(members []*member) []bus.Gossip {
	gossip := make([]bus.Gossip, 0, len(members))
	for _, p := range members {
		if p == m.me || p.Is(cluster.Handshake) {
			continue
		}
		g := bus.Gossip{
			ID: p.ID, IP: p.IP, BusPort: uint16(p.BusPort), Flags: wireFlags(p.Flags),
			PingSent: uint32(unixMilli(p.pingSent) / 1000), PongReceived: uint32(unixMilli(p.pongReceived) / 1000),
		}
		// Redis and Valkey copy a newcomer's flags, and later see it as a replica
		// only if it was a master or one before. Else they would never vote for it.
		if !p.Is(cluster.Replica) {
			g.Flags |= bus.Master
		}
		g.Port, g.OtherPort = m.wirePorts(p.Address)
		gossip = append(gossip, g)
	}
	return gossip
}

func unixMilli(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func wireFlags(flags cluster.Flags) bus.NodeFlags {
	on := func(flag cluster.Flags, wire bus.NodeFlags) bus.NodeFlags {
		if flags&flag == 0 {
			return 0
		}
		return wire
	}
	return on(cluster.Myself, bus.Myself) | on(cluster.Master, bus.Master) | on(cluster.Replica, bus.Replica) |
		on(cluster.Suspected, bus.Suspected) | on(cluster.Failed, bus.Failed) |
		on(cluster.NoAddress, bus.NoAddress) | on(cluster.NoFailover, bus.NoFailover)
}

func (m *Machine) wirePorts(a cluster.Address) (port, other uint16) {
	if m.env.Config.TLS {
		return uint16(a.TLSPort), uint16(a.Port)
	}
	return uint16(a.Port), uint16(a.TLSPort)
}

func (m *Machine) wireAddress(ip string, port, other, busPort uint16) cluster.Address {
	if m.env.Config.TLS {
		port, other = other, port
	}
	return cluster.Address{IP: ip, Port: int(port), TLSPort: int(other), BusPort: int(busPort)}
}
