package topology

import (
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/nodesconf"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/actors/internal/cluster/vote"
)

// restore takes over what the node knew before it stopped.
func (m *Machine) restore(file nodesconf.File) {
	m.currentEpoch, m.voter.lastEpoch, m.role.past.history = file.CurrentEpoch, file.LastVoteEpoch, file.ServedHistory
	for _, register := range file.Registers {
		m.records.Keep(m.now, register)
	}
	for _, move := range file.Moves {
		m.moves[move.Slot] = move
	}
	for _, saved := range file.Nodes {
		m.restoreMember(saved)
	}
	record := m.records.own()
	for _, p := range m.members {
		// What was promised before the restart is unknown, so it may have been the most.
		if p.promised = m.now.Add(m.timeout()); p.ID == m.me.MasterID {
			p.promised = m.now.Add(m.timeout() / 2)
		}
		// The first ping can then carry the register, whose answer a restarted master waits for.
		if !p.Is(cluster.Foreign) && (quorum.HasVoter(record, p.ID) || quorum.Names(record, p.ID)) {
			p.Flags, p.readsExtensions, p.readsClientAddress = p.Flags|cluster.Troupe, true, true
		}
	}
	m.inheritShards()
	m.tidyMoves()
}

func (m *Machine) restoreMember(saved nodesconf.Node) {
	p := m.add(saved.ID, 0)
	if p.Node = saved.Node; p.Is(cluster.Myself) {
		m.me = p
	}
	if p.Is(cluster.Foreign) {
		m.foreign = append(m.foreign, p)
	}
	if saved.Slots != nil {
		m.setSlots(p, saved.Slots)
	}
	if p.claimed = p.slots; saved.Unclaimed != nil {
		p.claimed = p.slots.Minus(saved.Unclaimed)
	}
	if saved.VotedFor != "" {
		p.lastVote = vote.Cast{Candidate: saved.VotedFor, At: m.now}
	}
	m.currentEpoch = max(m.currentEpoch, p.ConfigEpoch)
}

// encode returns the contents of nodes.conf.
func (m *Machine) encode() []byte {
	file := nodesconf.File{
		Nodes: make([]nodesconf.Node, 0, len(m.members)), Moves: m.sortedMoves(),
		CurrentEpoch: m.currentEpoch, LastVoteEpoch: m.voter.lastEpoch,
		ServedHistory: m.role.past.history, Registers: m.records.Kept(),
	}
	for _, p := range m.members {
		if !p.Is(cluster.Handshake) {
			file.Nodes = append(file.Nodes, m.presenter.line(p))
		}
	}
	return file.Encode(m.env.Config.TLS)
}
