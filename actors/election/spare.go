package election

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

// orphanDelay gives a lost replica time to return, and a failover time to
// settle, before a spare one moves. A short node timeout shortens it.
const orphanDelay = 5 * time.Second

// reviewOrphans moves this replica to a master that has lost its last one.
// Every replica reaches the same verdict on who goes, so only one does.
func (m *Machine) reviewOrphans(now time.Time) {
	c := m.env.Config
	healthy := map[string]int{}
	for _, node := range m.view.Nodes() {
		if node.Is(cluster.Replica) && !node.Is(cluster.Suspected|cluster.Failed) {
			healthy[node.MasterID]++
		}
	}
	orphans := map[string]time.Time{}
	var first *cluster.Node
	for _, node := range m.view.Nodes() {
		if node.OwnsSlots() && node.Is(cluster.Replicated) && !node.Is(cluster.Suspected|cluster.Failed) && healthy[node.ID] == 0 {
			orphans[node.ID] = since(m.orphans[node.ID], now, true)
			if first == nil {
				first = node
			}
		}
	}
	m.orphans = orphans
	if first == nil || !c.AllowReplicaMigration || !m.view.Up() || m.manual != nil || healthy[m.master] <= c.MigrationBarrier || !m.isSpare(healthy) {
		return
	}
	if due := orphans[first.ID].Add(min(orphanDelay, 2*c.NodeTimeout)); now.Before(due) {
		m.out.WakeBy(due)
		return
	}
	m.out.Tell(msg.Topology, msg.Adopt{From: m.master, Orphan: first.ID})
}

// isSpare reports whether this replica has the lowest id among those of the
// best covered masters.
func (m *Machine) isSpare(healthy map[string]int) bool {
	var spare *cluster.Node
	for _, node := range m.view.Nodes() {
		if !node.Is(cluster.Replica) || node.Is(cluster.Suspected|cluster.Failed) {
			continue
		}
		if master := m.view.Node(node.MasterID); master == nil || master.Is(cluster.Suspected|cluster.Failed) {
			continue
		}
		if spare == nil || healthy[node.MasterID] > healthy[spare.MasterID] {
			spare = node
		}
	}
	return spare == m.view.Myself()
}
