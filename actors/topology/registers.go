package topology

import (
	"maps"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// Registers travel in heartbeats. A master or a candidate puts its shard's into
// its pings, and a voter answers with its own, which it has saved by then.

// abandonAfter is how long a register outlives the last mention of its shard.
const abandonAfter = 10 * time.Minute

// register is what this node knows of another shard's record.
type register struct {
	bus.Register
	// kept registers are in nodes.conf, and only they are shown to others. The rest serve the view.
	kept  bool
	heard time.Time
}

// record returns the newest record of a shard that this node knows, or nil.
func (m *Machine) record(shard string) *bus.Record {
	if shard == m.proposer.Register.Shard {
		return m.proposer.Register.Record
	}
	if g := m.registers[shard]; g != nil {
		return g.Record
	}
	return nil
}

func (m *Machine) ownRecord() *bus.Record { return m.record(m.me.ShardID) }

func (m *Machine) ownCopy() bus.Member {
	return bus.Member{Node: m.me.ID, Copy: m.env.Replication().Copy}
}

// followShard gives the proposer the register of the shard that this node is in now.
func (m *Machine) followShard() {
	last := m.proposer.Register
	if last.Shard == m.me.ShardID && m.proposer.Self == m.me.ID {
		return
	}
	if last.Record != nil {
		m.registers[last.Shard] = &register{Register: last, kept: true, heard: m.now}
	}
	m.proposer = quorum.Proposer{Self: m.me.ID, Register: bus.Register{Shard: m.me.ShardID}}
	if g := m.registers[m.me.ShardID]; g != nil {
		m.proposer.Register = g.Register
		delete(m.registers, g.Shard)
	}
	m.leadership = leadership{}
	m.changed()
}

func (m *Machine) learnRegisters(from *member, heard []bus.Register) {
	m.followShard()
	for _, in := range heard {
		last := m.record(in.Shard)
		switch g := m.registers[in.Shard]; {
		case in.Record == nil:
		case in.Shard == m.me.ShardID:
			m.unsaved = m.proposer.Hear(from.ID, in) || m.unsaved
		case g != nil || len(m.registers) < 2*maxMembers:
			if g == nil {
				g = &register{Register: bus.Register{Shard: in.Shard}}
				m.registers[in.Shard] = g
			}
			begins := !g.kept && quorum.HasVoter(in.Record, m.me.ID)
			g.kept, g.heard = g.kept || begins, m.now
			m.unsaved = quorum.Merge(&g.Register, in) && g.kept || begins || m.unsaved
		}
		m.unshown = m.unshown || !sameMembers(last, m.record(in.Shard))
	}
}

func sameMembers(a, b *bus.Record) bool {
	return a == b || a != nil && quorum.Wish{Master: a.Master, Members: a.Members, Open: a.Open}.MetBy(b)
}

// ownRegisterFor returns this shard's register, if the member needs it.
func (m *Machine) ownRegisterFor(to *member) []bus.Register {
	own, master := m.proposer.Register, m.shardMaster(m.me)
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

// answerRegisters adds to a pong what this node keeps of the shard that the ping asks about.
func (m *Machine) answerRegisters(pong, ping *bus.Message) {
	for _, asked := range ping.Extensions.Registers {
		if g := m.registers[asked.Shard]; g != nil && g.kept {
			pong.Extensions.Registers = append(pong.Extensions.Registers, g.Register)
		}
	}
}

// keptRegisters returns those that belong in nodes.conf, in a repeatable order.
func (m *Machine) keptRegisters() (kept []bus.Register) {
	if own := m.proposer.Register; own.Record != nil {
		kept = append(kept, own)
	}
	for _, shard := range slices.Sorted(maps.Keys(m.registers)) {
		if g := m.registers[shard]; g.kept {
			kept = append(kept, g.Register)
		}
	}
	return kept
}

// sweepRegisters drops those of shards that have long had no node.
func (m *Machine) sweepRegisters() {
	for _, p := range m.members {
		if g := m.registers[p.ShardID]; g != nil {
			g.heard = m.now
		}
	}
	for shard, g := range m.registers {
		if m.now.Sub(g.heard) > abandonAfter {
			delete(m.registers, shard)
			m.unsaved = m.unsaved || g.kept
		}
	}
}

func (m *Machine) setForeign(p *member, on bool) {
	if !m.setFlag(p, cluster.Foreign, on) {
		return
	}
	if m.changed(); on {
		m.foreign = append(m.foreign, p)
	} else {
		m.foreign = slices.DeleteFunc(m.foreign, func(q *member) bool { return q == p })
	}
}

// foreignVoter returns a master with slots that keeps no records, or nil. Such
// a master votes for any replica, so no shard can rely on its in-sync set.
func (m *Machine) foreignVoter() *member {
	for _, p := range m.foreign {
		if p.Votes() {
			return p
		}
	}
	return nil
}

// guardingRecord returns the record that limits who may replace a master, or nil if none does.
func (m *Machine) guardingRecord(master *member) *bus.Record {
	if record := m.record(master.ShardID); quorum.Guards(record) && m.foreignVoter() == nil {
		return record
	}
	return nil
}
