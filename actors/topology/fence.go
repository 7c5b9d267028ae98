package topology

import (
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
)

// fence prepares a node to be its shard's only in-sync copy. It stops acknowledging,
// so that its old master can commit nothing more, and syncs its file, since no
// other copy would make up for a power cut.
type fence struct {
	number       int
	up, complete bool
}

// reviewFence keeps the fence up from before such a record is written until
// the node leads or the record is replaced, whatever became of the attempt.
func (m *Machine) reviewFence() {
	record := m.ownRecord()
	named := m.me.Is(cluster.Replica) && quorum.Guards(record) && record.Master == m.me.ID && quorum.Admits(record, m.ownCopy())
	switch wanted := named || m.campaigning() || m.recovery != nil; {
	case wanted && !m.fence.up:
		m.fence = fence{number: m.fence.number + 1, up: true}
		m.out.Tell(msg.InSync, msg.Fence{Number: m.fence.number})
	case !wanted && m.fence.up:
		m.fence = fence{number: m.fence.number}
		m.out.Tell(msg.InSync, msg.Unfence{})
	}
}

func (m *Machine) fenced(in msg.Fenced) {
	m.fence.complete = m.fence.complete || m.fence.up && in.Number == m.fence.number
}
