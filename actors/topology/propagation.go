package topology

import (
	"maps"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
)

// A replica that takes over must know its master's slots and open migrations.
// They reach it over the bus, not the replication stream. A node saves what a
// ping says before it answers, so the master notes the packet number of each
// change, and an answer to any later ping shows that the replica has it.

// ownChange is what this master last changed of its own, and when.
type ownChange struct {
	slots *cluster.SlotSet
	moves map[int]cluster.Move
	epoch uint64
	at    time.Time
	// seq and slotsSeq are the sequence numbers of the last packets before any change, and before one of the slots or their epoch.
	seq, slotsSeq uint32
	// newOwners have taken slots from this master. A replica that has not heard them would inherit those.
	newOwners []*member
}

func (m *Machine) noteOwnChange() {
	c := &m.ownChange
	c.slots, c.moves, c.seq, c.at = m.me.slots, maps.Clone(m.moves), m.seq, m.now
}

func (m *Machine) noticeOwnChanges() {
	b := &m.ownChange
	claimChanged := b.slots != m.me.slots || b.epoch != m.me.ConfigEpoch
	if claimChanged {
		b.epoch, b.slotsSeq = m.me.ConfigEpoch, m.seq
	}
	if claimChanged || !maps.Equal(b.moves, m.moves) {
		m.noteOwnChange()
	}
}

// hasOwnChange reports whether a replica has saved this master's present slots and open migrations.
func (m *Machine) hasOwnChange(p *member) bool {
	return p != nil && p.echoedAfter(m.ownChange.seq) && p.echoedAfter(p.adoptedAt)
}

func (m *Machine) propagateOwnChange() {
	b, all := &m.ownChange, true
	for _, p := range m.replicasOf(m.me) {
		if p.Is(cluster.Troupe) {
			m.pingAfter(p, b.seq)
			m.pingAfter(p, p.adoptedAt)
			all = all && m.hasOwnChange(p)
		}
	}
	if all {
		b.newOwners = nil
	}
}

// nameNewOwners tells a replica, ahead of a ping, who has taken slots from its master.
func (m *Machine) nameNewOwners(p *member) {
	for _, owner := range m.ownChange.newOwners {
		if p.MasterID == m.me.ID && !m.hasOwnChange(p) && owner.Votes() {
			m.sendUpdate(p.out, owner, owner.held())
		}
	}
}
