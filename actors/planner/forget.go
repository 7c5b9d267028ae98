package planner

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// forget drops a dead node that has been replaced. Each node does so, since it may be the last that knows of it.
func forget(view *cluster.View, nodes []*cluster.Node, facts Facts) Step {
	// A shard would take the end of a node that it depends on for an operator's word to go on without it.
	if slices.ContainsFunc(nodes, func(n *cluster.Node) bool { return !n.IsGone() && n.Has(bus.NamesDead) }) {
		return Step{}
	}
	for _, n := range nodes {
		if facts.LongDead(n) && isReplaced(view, n, nodes) {
			return Step{Doing: nameOf(n) + " is forgotten, since it has been dead for cluster-forget-after and has been replaced", Change: msg.Retire{Peer: n.ID}}
		}
	}
	return Step{}
}

// isReplaced reports whether a dead node's shard has all the copies that it should without it, or needs none.
func isReplaced(view *cluster.View, dead *cluster.Node, nodes []*cluster.Node) bool {
	copies, serves := 0, false
	for _, n := range nodes {
		if n.ShardID != dead.ShardID && !view.Standalone() {
			continue
		}
		serves = serves || n.OwnsSlots()
		if isSilent(n) {
			continue
		}
		if n.MasterID == dead.ID {
			return false
		}
		if n.Has(bus.InSync) {
			copies++
		}
	}
	return !serves || !dead.Votes() && copies > int(view.Myself().Shape.Replicas)
}
