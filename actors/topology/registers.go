package topology

import (
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// Registers travel in heartbeats. A master or a candidate puts its shard's into
// its pings, and a voter answers with its own, which it has saved by then.

func (m *Machine) ownRecord() *bus.Record { return m.registers.Record(m.me.ShardID) }

func (m *Machine) ownCopy() bus.Member {
	return bus.Member{Node: m.me.ID, Copy: m.env.Replication().Copy}
}

// followShard makes the register of the shard that this node is in now its own.
func (m *Machine) followShard() {
	if m.registers.Join(m.now, m.me.ID, m.me.ShardID) {
		m.leadership = leadership{}
		m.changed()
	}
}

func (m *Machine) learnRegisters(from *member, heard []bus.Register) {
	m.followShard()
	for _, in := range heard {
		last := m.registers.Record(in.Shard)
		m.unsaved = m.registers.Hear(m.now, from.ID, in) || m.unsaved
		m.unshown = m.unshown || !sameMembers(last, m.registers.Record(in.Shard))
	}
}

func sameMembers(a, b *bus.Record) bool {
	return a == b || a != nil && quorum.Wish{Master: a.Master, Members: a.Members, Open: a.Open}.MetBy(b)
}

// ownRegisterFor returns this shard's register, if the member needs it.
func (m *Machine) ownRegisterFor(to *member) []bus.Register {
	own, master := m.registers.Own.Register, m.shardMaster(m.me)
	switch {
	case to.ShardID == m.me.ShardID:
	case master != m.me:
		// A voter may know better who is in sync than a replica whose master has gone.
		if master.healthy() && !m.campaigning() {
			return nil
		}
	case !quorum.HasVoter(own.Record, to.ID) && sameMembers(to.recordSent, own.Record):
		return nil
	}
	to.recordSent = own.Record
	return []bus.Register{own}
}

func (m *Machine) sweepRegisters() {
	shards := make([]string, len(m.members))
	for i, p := range m.members {
		shards[i] = p.ShardID
	}
	m.unsaved = m.registers.Sweep(m.now, shards) || m.unsaved
}

// guardingRecord returns the record that limits who may replace a master, or nil if none does.
func (m *Machine) guardingRecord(master *member) *bus.Record {
	if record := m.registers.Record(master.ShardID); quorum.Guards(record) && m.foreignVoter() == nil {
		return record
	}
	return nil
}
