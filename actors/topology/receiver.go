package topology

import (
	"errors"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/bus"
)

// receiver hands each piece of a packet to the part that it concerns.
type receiver struct {
	*table
	network    *network
	records    *records
	role       *role
	sender     *sender
	lease      *lease
	health     *health
	membership *membership
	waiters    *waiters
	pauser     *pauser
	claims     *claims
	recoverer  *recoverer
	candidate  *candidate
	voter      *voter
	founder    *founder
	profiles   *profiles
}

func (r *receiver) learnLinkKey(master *member, e *bus.Extensions) {
	if key := cluster.LinkKey(e.LinkKey); key != (cluster.LinkKey{}) && key != master.receivedKey {
		master.receivedKey, r.unshown = key, true
	}
}

// manualStart pauses writes if a replica sent it. From a Troupe master
// it is an invitation to begin a manual failover.
func (r *receiver) manualStart(from *member) {
	if from.ID == r.me.MasterID && from.Is(cluster.Troupe) {
		if err := r.candidate.failover(msg.Failover{}); err != nil {
			r.env.Log.Warn("declined the master's handover", "reason", err)
		}
		return
	}
	if from.MasterID != r.me.ID || !r.me.Is(cluster.Master) {
		r.env.Log.Info("refused a manual failover", "node", from.ID, "reason", "it is not a replica of this node")
		return
	}
	r.pauser.begin(from)
}

func (r *receiver) receive(l *link, in *bus.Message) {
	if in.Troupe.Has(bus.Standalone) != r.env.Config.Standalone {
		r.network.refuse(l, in)
		return
	}
	l.heard = r.now
	if in.Type == bus.Ping || in.Type == bus.Meet || r.me.IP == "" {
		r.membership.learnOwnIP(l, in.Type == bus.Meet)
	}
	if !l.id.Inbound() && l.peer != nil && !r.membership.confirmPeer(l, in) {
		return
	}
	p := r.peer(in.Sender)
	if p == nil {
		r.fromStranger(l, in)
	} else {
		r.fromPeer(l, p, in)
	}
	if !l.id.Inbound() && l.peer == nil && in.Type == bus.Pong {
		r.network.hangUp(l) // the visit to a seed is over
	}
}

// fromStranger answers pings, which is how a handshake learns this
// node's id, but believes nothing short of a MEET.
func (r *receiver) fromStranger(l *link, in *bus.Message) {
	if in.Type != bus.Ping && in.Type != bus.Meet {
		return
	}
	var gossip []bus.Gossip
	if in.Type == bus.Meet && in.Sender != r.me.ID && r.membership.welcome(l, in) {
		gossip = r.sender.describe(r.members)
	}
	r.founder.greet(l, in)
	pong := r.sender.heartbeat(bus.Pong, nil, gossip)
	if in.ReadsExtensions {
		pong.Extensions = r.sender.extensions()
	}
	pong.Troupe.Marks |= bus.Stranger
	pong.Troupe.Echo = in.Troupe.Seq
	r.network.send(l, pong)
}

func (r *receiver) fromPeer(l *link, p *member, in *bus.Message) {
	heard := msg.Heard{Message: in, Answer: in.Type == bus.Pong && l == p.out, Outdated: p.overtaken(in)}
	r.noteContact(l, p, heard)
	if in.CurrentEpoch > r.currentEpoch {
		r.currentEpoch = in.CurrentEpoch
		r.changed()
	}
	switch in.Type {
	case bus.Ping, bus.Pong, bus.Meet:
		r.heartbeat(l, p, heard)
	case bus.Fail:
		r.health.receiveFail(p, in.About)
	case bus.Update:
		r.claims.receiveUpdate(p, in)
	case bus.AuthRequest:
		r.voter.receive(l, p, in)
	case bus.ManualStart:
		r.manualStart(p)
	}
	r.out.Tell(msg.Failure, heard)
	if heard.Answer || p.out == nil {
		r.out.Tell(msg.Gossip, heard)
	}
	if master := r.me.MasterID; master != "" && (!in.Type.Heartbeat() || p.ID == master || in.MasterID == master) {
		r.out.Tell(msg.Election, heard)
	}
}

func (r *receiver) noteContact(l *link, p *member, heard msg.Heard) {
	in := heard.Message
	p.heard, p.readsExtensions, p.readsClientAddress = r.now, in.ReadsExtensions, in.KnowsClientAddresses()
	r.setFlag(p, cluster.Troupe, in.Troupe.Has(bus.IsTroupe))
	r.setForeign(p, !in.Troupe.Has(bus.KeepsRecords))
	if !heard.Outdated {
		r.unshown = r.unshown || (p.marks^in.Troupe.Marks)&(bus.Excluded|bus.Recovering|bus.Stalled) != 0
		p.offset, p.marks, p.roster = in.Offset, in.Troupe.Marks, in.Troupe.Roster
		r.unshown = r.unshown || p.unsynced() != p.Is(cluster.Unsynced)
	}
	if l.id.Inbound() && !in.Troupe.Has(bus.Transient) {
		r.network.attach(l, p)
		p.meet = false
	}
	if heard.Answer {
		p.pongReceived, p.pingSent, p.reached, p.echoed = r.now, time.Time{}, true, in.Troupe.Echo
		// A cluster that runs itself takes back a node that it has forgotten.
		p.meet = (p.meet || r.env.Config.Plans()) && in.Troupe.Has(bus.Stranger)
		p.warned, p.gone = false, false
		r.lease.takeShare(l, in)
		r.health.setSuspected(p, false)
	}
}

func (r *receiver) heartbeat(l *link, p *member, heard msg.Heard) {
	in := heard.Message
	r.role.followShard()
	r.records.learn(p, in.Extensions.Registers)
	// The end of a ban is not in every heartbeat, so it counts even if a later packet has overtaken this one.
	for _, id := range in.Extensions.Unbanned {
		r.bans.Lift(r.now, id)
	}
	if !heard.Outdated {
		r.membership.learnAddress(l, p, in)
		r.claims.learnRole(p, in)
		if p.paused = in.Paused; p.paused && p.ID == r.me.MasterID {
			p.promised = time.Time{} // it serves nothing until it has asked anew
		}
		r.learnExtensions(p, in)
		r.profiles.learn(p, in)
		r.membership.learnGossip(in)
		r.recoverer.noteReport(p, heard)
		if in.Troupe.Has(bus.Yielding) {
			r.health.receiveFail(p, p.ID)
		}
	}
	if r.network.links[l.id] == nil {
		return
	}
	// The correction goes ahead of the pong, on the same link.
	stale := in.MasterID == "" && r.sender.correct(l, p, in) != nil
	if in.Type != bus.Pong {
		pong := r.sender.heartbeat(bus.Pong, p, r.sender.gossipFor(p, in))
		pong.Troupe.Echo = in.Troupe.Seq
		if p.Is(cluster.Troupe) {
			// It missed the end of those bans, perhaps because it was itself forgotten at the time.
			pong.Extensions.Unbanned = r.bans.Outlived(r.now, in.Extensions.Forgotten)
		}
		pong.Extensions.Registers = r.records.Answer(pong.Extensions.Registers, in.Extensions.Registers)
		if !stale && p.in == l {
			pong.Troupe.Promise = r.lease.promise(p)
		}
		r.network.send(l, pong)
	} else if p.out != nil && r.sender.lacksRoster(p, in) {
		r.network.send(p.out, r.sender.heartbeat(bus.Pong, p, r.sender.gossipFor(p, in)))
	}
}

func (r *receiver) learnExtensions(p *member, in *bus.Message) {
	e := &in.Extensions
	// A peer that reads extensions sends its shard's id with any of its own.
	complete := e.ShardID != "" || !in.ReadsExtensions
	if (complete || e.Hostname != "") && (p.Hostname != e.Hostname || p.Name != e.Name) {
		p.Hostname, p.Name = e.Hostname, e.Name
		r.changed()
	}
	if complete && p.ForClients != e.ForClients {
		p.ForClients, r.unshown = e.ForClients, true
	}
	if r.setFlag(p, cluster.NoFailover, in.Flags&bus.NoFailover != 0) {
		r.changed()
	}
	if key := cluster.PublicKey(e.PublicKey); key != (cluster.PublicKey{}) && key != p.PublicKey {
		p.PublicKey, r.unshown = key, true
	}
	for _, ban := range e.Forgotten {
		r.membership.learnBan(ban)
	}
	if p.ID == r.me.MasterID && p.Is(cluster.Troupe) && in.MasterID == "" && complete && !in.Troupe.Has(bus.Stranger) {
		r.copyMoves(e.Moves)
		r.learnLinkKey(p, e)
	}
}

func (r *receiver) linkDown(in msg.LinkDown) {
	l := r.network.links[in.Link]
	if l == nil {
		return
	}
	r.network.detach(l)
	p := l.peer
	r.network.logDown(l, in.Err)
	if p == nil || l.id.Inbound() {
		return
	}
	r.out.Tell(msg.Gossip, msg.Lost{Peer: p.ID})
	if !errors.Is(in.Err, transport.ErrRefused) || p.in != nil {
		return
	}
	r.waiters.excuse(p)
	if p.reached && r.env.Config.FastFailover {
		// Dead or alive, the peer has lost its link to this node, and with it
		// this node's share of its lease.
		p.reached, p.gone, p.promised = false, true, time.Time{}
		r.out.Tell(msg.Failure, msg.Gone{Peer: p.ID})
	}
}
