package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

// Step is what a node should do next to bring its shard into shape. The zero value is nothing.
type Step struct {
	// Proposal is for topology.
	Proposal msg.Message
	// Waits is a clause that says what keeps the node from going on.
	Waits string
}

func waits(format string, args ...any) Step { return Step{Waits: fmt.Sprintf(format, args...)} }

// Next returns the next step of the node whose view this is. longDead tells who may be forgotten.
func Next(view *cluster.View, longDead func(*cluster.Node) bool) Step {
	nodes := slices.DeleteFunc(slices.Clone(view.Nodes()), func(n *cluster.Node) bool { return n.Is(cluster.Handshake) })
	switch me, master := view.Myself(), view.Owner(0); {
	case master == nil:
		return form(view, nodes)
	case me == master:
		return prune(view, nodes, longDead)
	case me.Is(cluster.Master) && me.ShardID != master.ShardID:
		return join(me, master)
	}
	return Step{}
}

// form has one node take every slot. No two can: both would need the word of every seed that it knows
// just their nodes, none with slots. A node's roster only grows, so the later one would need the earlier one's word too.
func form(view *cluster.View, nodes []*cluster.Node) Step {
	me := view.Myself()
	if i := slices.IndexFunc(nodes, func(n *cluster.Node) bool { return n.Is(cluster.Replica) }); i >= 0 {
		return waits("the node at %s belongs to a shard whose master has yet to answer", nodes[i].BusAddr())
	}
	for _, n := range nodes {
		switch {
		case n.Is(cluster.NoAddress):
			return Step{Proposal: msg.Retire{Peer: n.ID, Reason: "another node has taken its address before the shard formed"}}
		case n.Is(cluster.Suspected|cluster.Failed) || n.Shape == cluster.Shape{}:
			return waits("the node %s at %s does not answer", n.ID, n.BusAddr())
		case n.Shape != me.Shape:
			return disagreement(me, n)
		}
	}
	holders := slices.DeleteFunc(slices.Clone(nodes), func(n *cluster.Node) bool { return !n.Is(cluster.HasKeys) })
	switch needed := int(me.Shape.Replicas) + 1; {
	case len(view.SilentSeeds()) > 0:
		return waits("no node has answered at %s", strings.Join(view.SilentSeeds(), ", "))
	case len(nodes) < needed:
		return waits("%d of the shard's %d nodes have met", len(nodes), needed)
	case len(holders) > 1:
		return waits("the nodes at %s and %s both hold keys, and only one can be the master; empty the others", holders[0].BusAddr(), holders[1].BusAddr())
	case slices.ContainsFunc(nodes, func(n *cluster.Node) bool { return !n.Is(cluster.Agrees) }):
		return waits("the nodes have yet to agree on who belongs to the shard")
	case append(holders, nodes[0])[0] != me:
		return waits("another node is about to become the master")
	}
	return Step{Proposal: msg.Found{Roster: view.Roster()}}
}

func join(me, master *cluster.Node) Step {
	switch {
	case master.Is(cluster.Suspected|cluster.Failed) || master.Shape == cluster.Shape{}:
		return waits("the master at %s does not answer", master.BusAddr())
	case master.Shape != me.Shape:
		return disagreement(me, master)
	case me.Is(cluster.HasKeys):
		return waits("this node holds keys, which it would lose as a replica of the master at %s; empty it to let it join", master.BusAddr())
	}
	return Step{Proposal: msg.Join{Master: master.ID}}
}

func disagreement(me, other *cluster.Node) Step {
	return waits("this node has cluster-replicas %d and databases %d, but the one at %s has %d and %d",
		me.Shape.Replicas, me.Shape.Databases, other.BusAddr(), other.Shape.Replicas, other.Shape.Databases)
}

// prune forgets a dead node, but only while the shard has all the in-sync copies that it should.
func prune(view *cluster.View, nodes []*cluster.Node, longDead func(*cluster.Node) bool) Step {
	copies := 0
	for _, n := range nodes {
		if n.Is(cluster.InSync) && !n.Is(cluster.Suspected|cluster.Failed) {
			copies++
		}
	}
	for _, n := range nodes {
		if copies > int(view.Myself().Shape.Replicas) && longDead(n) && !n.Votes() && !n.Is(cluster.InSync) {
			return Step{Proposal: msg.Retire{Peer: n.ID, Reason: "it has been dead for cluster-forget-after, and has been replaced"}}
		}
	}
	return Step{}
}
