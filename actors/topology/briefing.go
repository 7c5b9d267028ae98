package topology

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// A master's slots and open migrations reach its replicas over the bus, beside
// the stream. A node saves what a ping says before it answers, so an answer to
// a later ping shows that it would take over with the right slots.

// briefing is what this master last changed of its own, and when.
type briefing struct {
	slots *cluster.SlotSet
	moves map[int]cluster.Move
	epoch uint64
	// seq and slotsSeq are the sequence numbers of the last packets before any change, and before one of the slots or their epoch.
	seq, slotsSeq uint32
	// takers have taken slots from this master. A replica that has not heard them would inherit those.
	takers []*member
}

func (m *Machine) noteOwnChange() {
	m.briefing.slots, m.briefing.moves, m.briefing.seq = m.me.slots, maps.Clone(m.moves), m.seq
}

func (m *Machine) noticeOwnChanges() {
	b := &m.briefing
	claimChanged := b.slots != m.me.slots || b.epoch != m.me.ConfigEpoch
	if claimChanged {
		b.epoch, b.slotsSeq = m.me.ConfigEpoch, m.seq
	}
	if claimChanged || !maps.Equal(b.moves, m.moves) {
		m.noteOwnChange()
	}
}

func (p *member) echoedAfter(seq uint32) bool { return p.echoed != 0 && int32(p.echoed-seq) > 0 }

// briefed reports whether a replica has saved this master's present slots and open migrations.
func (m *Machine) briefed(p *member) bool {
	return p != nil && p.echoedAfter(m.briefing.seq) && p.echoedAfter(p.adoptedAt)
}

// pingAfter makes sure that the member is sent a ping with a later sequence number.
func (m *Machine) pingAfter(p *member, seq uint32) {
	if p.connected() && !p.echoedAfter(seq) && int32(p.lastPing-seq) <= 0 {
		m.ping(p)
	}
}

func (m *Machine) briefReplicas() {
	b, all := &m.briefing, true
	for _, p := range m.replicasOf(m.me) {
		if p.Is(cluster.Troupe) {
			m.pingAfter(p, b.seq)
			m.pingAfter(p, p.adoptedAt)
			all = all && m.briefed(p)
		}
	}
	if all {
		b.takers = nil
	}
}

// nameTakers goes ahead of a ping to a replica.
func (m *Machine) nameTakers(p *member) {
	for _, taker := range m.briefing.takers {
		if p.MasterID == m.me.ID && !m.briefed(p) && taker.Votes() {
			m.sendUpdate(p.out, taker, taker.held())
		}
	}
}

// issueLinkKey returns the key with which a replica and this master prove their ids to each other.
func (m *Machine) issueLinkKey(p *member) cluster.LinkKey {
	if p.issuedKey == (cluster.LinkKey{}) {
		for i := range p.issuedKey {
			p.issuedKey[i] = byte(m.env.Rand.Uint32())
		}
		m.unshown = true
	}
	return p.issuedKey
}

func (m *Machine) learnLinkKey(master *member, e *bus.Extensions) {
	if key := cluster.LinkKey(e.LinkKey); key != (cluster.LinkKey{}) && key != master.receivedKey {
		master.receivedKey, m.unshown = key, true
	}
}

// waiter is a command that waits until no failover can undo this master's slots and open migrations.
type waiter struct {
	replyTo chan<- msg.Result
	// pings holds the replicas that were in reach at the start. They are waited for though they may not be in sync.
	pings         map[*member]uint32
	seq, slotsSeq uint32
	until         time.Time
}

func (m *Machine) awaitReplicas(replyTo chan<- msg.Result, timeout time.Duration) {
	m.noticeOwnChanges()
	w := &waiter{replyTo: replyTo, pings: map[*member]uint32{}, seq: m.briefing.seq, slotsSeq: m.briefing.slotsSeq, until: m.now.Add(timeout)}
	// While slots are being handed over, only fresh answers tell whether the target has claimed them.
	if len(m.view.Handovers()) > 0 {
		w.slotsSeq = m.seq
	}
	for _, p := range m.replicasOf(m.me) {
		if p.Is(cluster.Troupe) && p.healthy() && p.connected() {
			w.pings[p] = m.ping(p)
		}
	}
	m.waiters = append(m.waiters, w)
}

// excuse stops waiting for a replica that is not running.
func (m *Machine) excuse(p *member) {
	for _, w := range m.waiters {
		delete(w.pings, p)
	}
}

func (m *Machine) reviewWaiters() {
	m.waiters = slices.DeleteFunc(m.waiters, func(w *waiter) bool {
		maps.DeleteFunc(w.pings, func(p *member, seq uint32) bool {
			return p.echoedAfter(seq-1) || m.byID[p.ID] != p || m.leadership.spell != 0 && !m.answers(p)
		})
		switch {
		case m.heardByAllThatMatter(w) && len(w.pings) == 0:
			m.reply(w.replyTo, msg.Result{})
		case !m.now.Before(w.until):
			m.reply(w.replyTo, msg.Result{Err: errors.New("NOREPLICAS Not enough good replicas to write.")})
		default:
			m.out.WakeBy(earliest(w.until, m.now.Add(m.env.Config.AckTimeout/2)))
			return false
		}
		return true
	})
}

// heardByAllThatMatter reports whether the in-sync set has been briefed, and
// a majority of the masters would refuse a candidate that claims older slots.
func (m *Machine) heardByAllThatMatter(w *waiter) bool {
	l := &m.leadership
	if l.spell == 0 {
		return m.me.Is(cluster.Replica) || l.leading
	}
	heard := m.countVoters(func(p *member) bool {
		if p != m.me {
			m.pingAfter(p, w.slotsSeq)
		}
		return p == m.me || p.echoedAfter(w.slotsSeq)
	})
	voters := m.countVoters(anyMember)
	return (voters == 0 || heard > voters/2) && !slices.ContainsFunc(l.counted, func(id string) bool {
		p := m.peer(id)
		return p == nil || !p.echoedAfter(w.seq)
	})
}
