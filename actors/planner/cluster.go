package planner

import (
	"fmt"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/keyspace/placement"
	"github.com/troupekv/troupe/transport/bus"
)

// keepCluster puts the living nodes to package placement, while the cluster is calm enough to be changed.
func keepCluster(view *cluster.View, nodes []*cluster.Node, facts Facts) Step {
	me := view.Myself()
	if cause := obstacle(view, nodes); cause != "" {
		return Step{Waits: cause}
	}
	// A new node with other settings waits alone.
	living := filter(nodes, func(n *cluster.Node) bool { return !n.IsGone() && n.Shape == me.Shape })
	plan := placement.Next(placement.Goal{Shards: int(me.Shape.Shards), Replicas: int(me.Shape.Replicas)}, describeAll(living))
	if i := slices.IndexFunc(living, func(n *cluster.Node) bool { return n.Has(bus.Moving) }); i >= 0 {
		return Step{Doing: fmt.Sprintf("slots are changing hands on %s", nameOf(living[i]))}
	}
	if len(plan.Steps) == 0 {
		if step := forget(view, nodes, facts); step.Doing != "" {
			step.Needs = living
			return step
		}
		return Step{Waits: whatIsLeft(plan, me, nodes)}
	}
	if facts.Unsettled != "" {
		return Step{Waits: facts.Unsettled}
	}
	i := slices.IndexFunc(plan.Steps, func(s placement.Step) bool { return s.Node == me.ID })
	if i < 0 {
		return Step{Doing: plan.Steps[0].Text}
	}
	step := Step{Doing: plan.Steps[i].Text, Needs: living}
	switch own := plan.Steps[i]; own.Action {
	case placement.Join:
		step.Change = msg.Join{Master: own.Master}
	case placement.Release:
		step.Change = msg.Release{}
	case placement.Lead:
		step.Change = msg.Lead{}
	case placement.Give:
		step.Gives = &plan
	}
	return step
}

// obstacle says why nothing may change now. Only a failover or an operator can remove such a cause.
func obstacle(view *cluster.View, nodes []*cluster.Node) string {
	shards := map[string]bool{}
	for _, n := range nodes {
		switch inUse := n.OwnsSlots() || n.Is(cluster.Replica); {
		case n.Is(cluster.Failed) && n.OwnsSlots():
			return fmt.Sprintf("the master %s has failed, and no replica has taken over", nameOf(n))
		case n.IsGone():
		case (inUse || isSilent(n)) && misfit(n, view.Myself()) != "":
			return misfit(n, view.Myself())
		case n.Is(cluster.Waiting) || n.Is(cluster.Master) && shards[n.ShardID]:
			return fmt.Sprintf("%s has yet to learn whether it leads its shard", nameOf(n))
		case n.Is(cluster.Master):
			shards[n.ShardID] = true
		}
	}
	if !view.Covered() {
		return "some slots have no owner, and their data may be elsewhere; CLUSTER ADDSLOTS accepts its loss"
	}
	return ""
}

func describeAll(nodes []*cluster.Node) []placement.Node {
	described := make([]placement.Node, len(nodes))
	for i, n := range nodes {
		described[i] = placement.Node{
			ID: n.ID, Name: nameOf(n), Zone: n.Place.Zone, Host: n.Place.Host, Master: n.MasterID, Slots: n.SlotCount,
			Priority: int(n.Place.Priority), InSync: n.Has(bus.InSync), HasKeys: n.Has(bus.HasKeys), Leaving: n.Has(bus.Leaving),
		}
		if n.Is(cluster.NoFailover) || n.Place.Priority == 0 {
			described[i].Priority = placement.Never
		}
	}
	return described
}

// whatIsLeft adds to a plan's wait the first node that is of no use as it is.
func whatIsLeft(plan placement.Plan, me *cluster.Node, nodes []*cluster.Node) string {
	for _, n := range nodes {
		cause := misfit(n, me)
		if cause == "" && n.Has(bus.HasKeys) {
			cause = nameOf(n) + " holds keys of no shard, and is not used until it is empty"
		}
		switch {
		case cause == "" || n.IsGone():
		case plan.Waits == "":
			return cause
		default:
			return plan.Waits + "; " + cause
		}
	}
	return plan.Waits
}
