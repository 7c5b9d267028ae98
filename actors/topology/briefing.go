package topology

import (
	"maps"

	"github.com/troupekv/troupe/actors/cluster"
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
