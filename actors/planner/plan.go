package planner

import (
	"fmt"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/keyspace/placement"
)

// Step is what should happen next. The zero value is nothing.
type Step struct {
	// Doing says what and why, and Waits what is needed first. Both are clauses.
	Doing, Waits string
	// Change is set if the step falls to this node, and is for topology.
	Change msg.Change
	// Gives is set if it falls to this node, and is to move some slots away.
	Gives *placement.Plan
	// Needs holds the nodes that must agree on the layout before this one acts.
	Needs []*cluster.Node
}

// Facts are what a view lacks.
type Facts struct {
	// LongDead tells who may be forgotten.
	LongDead func(*cluster.Node) bool
	// Unsettled is a clause if a node has failed or returned of late.
	Unsettled string
}

func waits(format string, args ...any) Step { return Step{Waits: fmt.Sprintf(format, args...)} }

// Next returns the next step, as the node whose view this is sees it.
func Next(view *cluster.View, facts Facts) Step {
	nodes := filter(view.Nodes(), func(n *cluster.Node) bool { return !n.Is(cluster.Handshake) })
	switch {
	case view.Size() == 0:
		return form(view, nodes)
	case view.Standalone():
		return keepShard(view, nodes, facts)
	}
	return keepCluster(view, nodes, facts)
}

func filter(nodes []*cluster.Node, keep func(*cluster.Node) bool) []*cluster.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *cluster.Node) bool { return !keep(n) })
}

// nameOf is what operators know a node by.
func nameOf(n *cluster.Node) string { return n.ClientAddr(false) }

func isSilent(n *cluster.Node) bool {
	return n.Is(cluster.Suspected|cluster.Failed) || !n.Is(cluster.Troupe|cluster.Myself)
}

// misfit says why a node cannot have a place beside another, if it cannot.
func misfit(n, other *cluster.Node) string {
	switch {
	case isSilent(n) && !n.Is(cluster.Foreign):
		return fmt.Sprintf("%s does not answer", nameOf(n))
	case n.Shape == cluster.Shape{}:
		return fmt.Sprintf("%s has no cluster-shards or cluster-replicas, or has yet to be heard", nameOf(n))
	case n.Shape != other.Shape:
		return fmt.Sprintf("%s has %s, but %s has %s", nameOf(n), describe(n.Shape), nameOf(other), describe(other.Shape))
	}
	return ""
}

func describe(s cluster.Shape) string {
	if s.Shards == 0 {
		return fmt.Sprintf("cluster-replicas %d and databases %d", s.Replicas, s.Databases)
	}
	return fmt.Sprintf("cluster-shards %d, cluster-replicas %d and cluster-databases %d", s.Shards, s.Replicas, s.Databases)
}
