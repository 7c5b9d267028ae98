package planner

import (
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// form has one node take every slot, from which a cluster then grows. No two nodes can: both would need the
// word of every seed that it knows just their nodes, none with slots. A node's roster only grows, so the
// later one would need the earlier one's word too.
func form(view *cluster.View, nodes []*cluster.Node) Step {
	me := view.Myself()
	if i := slices.IndexFunc(nodes, func(n *cluster.Node) bool { return n.Is(cluster.Replica) }); i >= 0 {
		return waits("%s belongs to a shard whose master has yet to answer", nameOf(nodes[i]))
	}
	for _, n := range nodes {
		if n.Is(cluster.NoAddress) {
			return Step{Doing: "forgetting a node whose address another took before the cluster formed", Change: msg.Retire{Peer: n.ID}}
		}
		if cause := misfit(n, me); cause != "" {
			return Step{Waits: cause}
		}
	}
	holders := filter(nodes, func(n *cluster.Node) bool { return n.Has(bus.HasKeys) })
	switch needed := int(max(me.Shape.Shards, 1) * (me.Shape.Replicas + 1)); {
	case len(view.SilentSeeds()) > 0:
		return waits("no node has answered at %s", strings.Join(view.SilentSeeds(), ", "))
	case len(nodes) < needed:
		return waits("%d of the %d nodes have met", len(nodes), needed)
	case len(holders) > 1:
		return waits("%s and %s both hold keys, and only one can be the first master; empty the others", nameOf(holders[0]), nameOf(holders[1]))
	}
	founder := append(holders, nodes[0])[0]
	step := Step{Doing: nameOf(founder) + " becomes the first master, since all nodes have met"}
	if founder == me {
		step.Change, step.Needs = msg.Found{}, nodes
	}
	return step
}
