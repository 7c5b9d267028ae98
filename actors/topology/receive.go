package topology

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

func (m *Machine) receive(l *link, in *bus.Message) {
	l.heard = m.now
	if in.Type == bus.Ping || in.Type == bus.Meet || m.me.IP == "" {
		m.learnOwnIP(l, in.Type == bus.Meet)
	}
	if !l.id.Inbound() && l.peer != nil && !m.confirmPeer(l, in) {
		return
	}
	p := m.peer(in.Sender)
	if p == nil {
		m.receiveFromStranger(l, in)
	} else {
		m.receiveFromPeer(l, p, in)
	}
	if !l.id.Inbound() && l.peer == nil && in.Type == bus.Pong {
		m.hangUp(l) // the visit to a seed is over
	}
}

// receiveFromStranger answers pings, which is how a handshake learns this
// node's id, but believes nothing short of a MEET.
func (m *Machine) receiveFromStranger(l *link, in *bus.Message) {
	if in.Type != bus.Ping && in.Type != bus.Meet {
		return
	}
	var gossip []bus.Gossip
	if in.Type == bus.Meet && in.Sender != m.me.ID && m.welcome(l, in) {
		gossip = m.describe(m.members)
	}
	pong := m.heartbeat(bus.Pong, nil, gossip)
	if in.ReadsExtensions {
		pong.Extensions = m.extensions()
	}
	pong.Troupe.Marks |= bus.Stranger
	pong.Troupe.Echo = in.Troupe.Seq
	m.send(l, pong)
}

func (m *Machine) receiveFromPeer(l *link, p *member, in *bus.Message) {
	heard := msg.Heard{Message: in, Answer: in.Type == bus.Pong && l == p.out, Outdated: p.overtaken(in)}
	m.noteContact(l, p, heard)
	if in.CurrentEpoch > m.currentEpoch {
		m.currentEpoch = in.CurrentEpoch
		m.changed()
	}
	switch in.Type {
	case bus.Ping, bus.Pong, bus.Meet:
		m.receiveHeartbeat(l, p, heard)
	case bus.Fail:
		m.receiveFail(p, in.About)
	case bus.Update:
		m.receiveUpdate(p, in)
	case bus.AuthRequest:
		m.receiveVoteRequest(l, p, in)
	case bus.ManualStart:
		m.receiveManualStart(p)
	}
	m.out.Tell(msg.Failure, heard)
	if heard.Answer || p.out == nil {
		m.out.Tell(msg.Gossip, heard)
	}
	if master := m.me.MasterID; master != "" && (!in.Type.Heartbeat() || p.ID == master || in.MasterID == master) {
		m.out.Tell(msg.Election, heard)
	}
}

func (m *Machine) noteContact(l *link, p *member, heard msg.Heard) {
	in := heard.Message
	p.heard, p.readsExtensions = m.now, in.ReadsExtensions
	m.setFlag(p, cluster.Troupe, in.Troupe.Has(bus.IsTroupe))
	m.setForeign(p, !in.Troupe.Has(bus.KeepsRecords))
	if !heard.Outdated {
		m.unshown = m.unshown || (p.marks^in.Troupe.Marks)&(bus.Excluded|bus.Recovering|bus.Stalled) != 0
		p.offset, p.marks = in.Offset, in.Troupe.Marks
		m.unshown = m.unshown || p.unsynced() != p.Is(cluster.Unsynced)
	}
	if l.id.Inbound() && !in.Troupe.Has(bus.Transient) {
		m.attach(l, p)
		p.meet = false
	}
	if heard.Answer {
		p.pongReceived, p.pingSent, p.reached, p.echoed = m.now, time.Time{}, true, in.Troupe.Echo
		p.meet = p.meet && in.Troupe.Has(bus.Stranger)
		p.warned, p.gone = false, false
		m.takeShare(l, in)
		m.setSuspected(p, false)
	}
}

func (m *Machine) receiveHeartbeat(l *link, p *member, heard msg.Heard) {
	in := heard.Message
	m.learnRegisters(p, in.Extensions.Registers)
	if !heard.Outdated {
		m.learnAddress(l, p, in)
		m.learnRole(p, in)
		if p.paused = in.Paused; p.paused && p.ID == m.me.MasterID {
			p.promised = time.Time{} // it serves nothing until it has asked anew
		}
		m.learnExtensions(p, in)
		m.learnGossip(in)
		m.noteReplicaReport(p, heard)
		if in.Troupe.Has(bus.Yielding) {
			m.receiveFail(p, p.ID)
		}
	}
	if m.links[l.id] == nil {
		return
	}
	// The correction goes ahead of the pong, on the same link.
	stale := in.MasterID == "" && m.correct(l, p, in) != nil
	if in.Type != bus.Pong {
		pong := m.heartbeat(bus.Pong, p, m.gossipFor(p, in))
		pong.Troupe.Echo = in.Troupe.Seq
		pong.Extensions.Registers = m.registers.Answer(pong.Extensions.Registers, in.Extensions.Registers)
		if !stale && p.in == l {
			pong.Troupe.Promise = m.promise(p)
		}
		m.send(l, pong)
	} else if p.out != nil && m.lacksRoster(p, in) {
		m.send(p.out, m.heartbeat(bus.Pong, p, m.gossipFor(p, in)))
	}
}

func (m *Machine) learnExtensions(p *member, in *bus.Message) {
	e := &in.Extensions
	// A peer that reads extensions sends its shard's id with any of its own.
	complete := e.ShardID != "" || !in.ReadsExtensions
	if (complete || e.Hostname != "") && (p.Hostname != e.Hostname || p.Name != e.Name) {
		p.Hostname, p.Name = e.Hostname, e.Name
		m.changed()
	}
	if m.setFlag(p, cluster.NoFailover, in.Flags&bus.NoFailover != 0) {
		m.changed()
	}
	if key := cluster.PublicKey(e.PublicKey); key != (cluster.PublicKey{}) && key != p.PublicKey {
		p.PublicKey, m.unshown = key, true
	}
	for _, id := range e.Unbanned {
		m.bans.Lift(m.now, id)
	}
	for _, ban := range e.Forgotten {
		m.learnBan(ban)
	}
	if p.ID == m.me.MasterID && p.Is(cluster.Troupe) && in.MasterID == "" && complete && !in.Troupe.Has(bus.Stranger) {
		m.copyMoves(e.Moves)
		m.learnLinkKey(p, e)
	}
}
