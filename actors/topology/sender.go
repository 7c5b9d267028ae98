package topology

import (
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// sender builds packets from the present state, and sends them.
type sender struct {
	*table
	network   *network
	role      *role
	ownChange *ownChange

	// announcedMarks is the state of this node that the others were last told.
	announcedMarks bus.Marks
	lastProfile    *bus.Profile
}

// correct sends an UPDATE for each newer claim on the slots in a header, and
// returns the masters that hold them.
func (s *sender) correct(l *link, claimant *member, in *bus.Message) (newer []*member) {
	slots := (*cluster.SlotSet)(in.Slots)
	if in.ConfigEpoch >= claimant.ConfigEpoch && sameSlots(claimant.slots, slots) {
		return nil
	}
	for _, q := range s.members {
		if q.ID == in.Sender || !q.OwnsSlots() || q.ConfigEpoch <= in.ConfigEpoch || !q.slots.Overlaps(slots) {
			continue
		}
		if held := q.held(); held.Overlaps(slots) {
			s.sendUpdate(l, q, held)
			newer = append(newer, q)
		}
	}
	return newer
}

func (s *sender) sendUpdate(l *link, about *member, slots *cluster.SlotSet) {
	s.network.send(l, s.update(about, about.ConfigEpoch, slots))
}

// sendOffer tells a master of slots that this node has claimed under its own epoch, and has assigned to it.
func (s *sender) sendOffer(to *member, slots *cluster.SlotSet) {
	s.network.send(to.out, s.update(to, s.me.ConfigEpoch, slots))
}

func (s *sender) update(about *member, epoch uint64, slots *cluster.SlotSet) *bus.Message {
	update := s.packet(bus.Update)
	update.About, update.AboutEpoch, update.AboutSlots = about.ID, epoch, (*bus.Slots)(slots)
	return update
}

func (s *sender) broadcastFail(p *member) {
	packet := s.packet(bus.Fail)
	packet.About = p.ID
	s.network.broadcast(packet)
}

func (s *sender) pingVoters() {
	for _, p := range s.members {
		if p != s.me && p.Votes() {
			s.ping(p)
		}
	}
}

func (s *sender) probe(in msg.Probe) {
	p := s.byID[in.Peer]
	if p == nil || p == s.me {
		return
	}
	// A link is kept if the peer is heard on the other: it is slow, not cut off.
	if in.Rebuild && !p.pingSent.IsZero() && (s.now.Sub(p.heard) >= s.timeout()/4 || s.now.Sub(p.pingSent) >= s.timeout()) {
		s.network.hangUp(p.out)
	}
	s.ping(p)
}

// ping dials the member if need be, and returns the ping's sequence number.
func (s *sender) ping(p *member) uint32 {
	if p.pingSent.IsZero() {
		p.pingSent = s.now
		s.out.Tell(msg.Failure, msg.Asked{Peer: p.ID})
	}
	if p.out == nil {
		p.out = s.network.dial(p.BusAddr(), p)
		s.network.route(p)
	}
	s.nameNewOwners(p)
	kind := bus.Ping
	if p.meet {
		kind = bus.Meet
	}
	var packet *bus.Message
	if p.Is(cluster.Handshake | cluster.NoAddress) {
		// Whoever answers there would take what is meant for the member as its own.
		packet = s.heartbeat(kind, nil, s.sample(p))
		packet.Troupe.Marks |= bus.Transient
	} else {
		packet = s.heartbeat(kind, p, s.sample(p))
	}
	l := p.out
	if len(l.pings) == maxPings {
		l.pings = l.pings[:maxPings-1]
	}
	l.pings = append(l.pings, ping{seq: packet.Troupe.Seq, sent: s.now})
	p.lastPing = packet.Troupe.Seq
	s.network.send(l, packet)
	return packet.Troupe.Seq
}

// visit pings a seed. If the seed knows this node, it learns its new address.
func (s *sender) visit(addr string) {
	for _, p := range s.members {
		if p.BusAddr() == addr && (p == s.me || p.connected() && p.pingSent.IsZero()) {
			return
		}
	}
	if s.network.crowded() {
		return
	}
	packet := s.heartbeat(bus.Ping, nil, s.sample(nil))
	packet.Troupe.Marks |= bus.Transient
	s.network.send(s.network.dial(addr, nil), packet)
}

// pingAfter makes sure that the member is sent a ping with a later sequence number.
func (s *sender) pingAfter(p *member, seq uint32) {
	if p.connected() && !p.echoedAfter(seq) && int32(p.lastPing-seq) <= 0 {
		s.ping(p)
	}
}

func (s *sender) propagateOwnChange() {
	all := true
	for _, p := range s.replicasOf(s.me) {
		if p.Is(cluster.Troupe) {
			s.pingAfter(p, s.ownChange.seq)
			s.pingAfter(p, p.adoptedAt)
			all = all && s.ownChange.savedBy(p)
		}
	}
	if all {
		s.ownChange.newOwners = nil
	}
}

// nameNewOwners tells a replica, ahead of a ping, who has taken slots from its master.
func (s *sender) nameNewOwners(p *member) {
	for _, owner := range s.ownChange.newOwners {
		if p.MasterID == s.me.ID && !s.ownChange.savedBy(p) && owner.OwnsSlots() {
			s.sendUpdate(p.out, owner, owner.held())
		}
	}
}
