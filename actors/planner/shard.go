package planner

import (
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// keepShard is for a standalone shard, in which every node is a copy and a voter.
func keepShard(view *cluster.View, nodes []*cluster.Node, facts Facts) Step {
	switch me, master := view.Myself(), view.Owner(0); {
	case master == nil:
	case me == master || me.Is(cluster.Replica):
		return forget(view, nodes, facts)
	case me.ShardID == master.ShardID:
	case misfit(master, me) != "":
		return Step{Waits: misfit(master, me)}
	case me.Has(bus.HasKeys):
		return waits("this node holds keys, which it would lose as a replica of %s; empty it to let it join", nameOf(master))
	default:
		return Step{Doing: "this node is empty, and its shard has formed", Change: msg.Join{Master: master.ID}}
	}
	return Step{}
}
