package placement

import "fmt"

// Shortage begins each wait that only another node can end.
const Shortage = "more nodes: "

// Plan is what a cluster should do next. It has neither Steps nor Waits once the goal is met.
type Plan struct {
	// Steps may be taken in any order. Plan again after each.
	Steps []Step
	// Waits is a clause that says what is needed before there are more steps.
	Waits string

	layout *layout
}

// Next returns the plan for a cluster whose slots all belong to the given nodes. Their order breaks ties.
func Next(goal Goal, nodes []Node) Plan {
	l := arrange(goal, nodes)
	l.addShards()
	// The concerns, from the most urgent: enough copies, no more than enough, even slots, and the best places.
	for _, concern := range []func() Plan{
		l.releaseStrays, l.trim, l.fill, l.borrow, l.awaitSync, l.evenSlots, l.replace, l.swap, l.preferMasters, l.spreadMasters, l.shortage,
	} {
		if plan := concern(); len(plan.Steps) > 0 || plan.Waits != "" {
			plan.layout = l
			return plan
		}
	}
	return Plan{}
}

func do(step Step) Plan { return Plan{Steps: []Step{step}} }

func waits(format string, args ...any) Plan { return Plan{Waits: fmt.Sprintf(format, args...)} }

func join(n *Node, s *shard, reason string) Step {
	return Step{Join, n.ID, s.master.ID, fmt.Sprintf("%s becomes a replica of %s, %s", n.Name, s.master.Name, reason)}
}

func release(n *Node, reason string) Step {
	return Step{Release, n.ID, n.Master, fmt.Sprintf("%s drops its copy and becomes a spare, %s", n.Name, reason)}
}

func lead(n *Node, s *shard, reason string) Step {
	return Step{Lead, n.ID, s.master.ID, fmt.Sprintf("%s takes over from %s, %s", n.Name, s.master.Name, reason)}
}

func (l *layout) releaseStrays() (plan Plan) {
	for _, n := range l.strays {
		plan.Steps = append(plan.Steps, release(n, "since its shard has no slots and is to get none"))
	}
	return plan
}

// trim takes a copy from a shard only while all of its copies are in sync.
func (l *layout) trim() Plan {
	for _, s := range l.shards {
		if len(s.replicas) <= l.goal.Replicas || s.lagging() != nil {
			continue
		}
		switch n := l.surplus(s); {
		case s.size()-oneIf(!n.Leaving) <= l.goal.Replicas:
		case n == s.master:
			return do(lead(s.successor(), s, "which is to give up its copy"))
		default:
			return do(release(n, "since its shard has enough others"))
		}
	}
	return Plan{}
}

// borrow shares out the replicas of a cluster that has no spares.
func (l *layout) borrow() Plan {
	needy := least(l.shards, func(s *shard) []int { return []int{s.size()} })
	for _, s := range l.shards {
		if s.size() >= needy.size()+2 && needy.size() <= l.goal.Replicas && s.lagging() == nil {
			n := least(s.replicas, func(n *Node) []int { return []int{oneIf(n.Leaving), needy.crowding(n) - s.crowding(n)} })
			return do(join(n, needy, "which has far fewer than its present master"))
		}
	}
	return Plan{}
}

func (l *layout) awaitSync() Plan {
	for _, s := range l.shards {
		if n := s.lagging(); n != nil {
			return waits("%s has yet to come into sync with %s", n.Name, s.master.Name)
		}
	}
	return Plan{}
}

// shortage says which part of the goal needs more nodes.
func (l *layout) shortage() Plan {
	missing := l.goal.Shards*(l.goal.Replicas+1) - l.usable
	for _, s := range l.shards {
		switch {
		case s.size() <= l.goal.Replicas:
			return waits(Shortage+"the shard of %s has %d of its %d copies", s.master.Name, s.size(), l.goal.Replicas+1)
		case s.master.Leaving:
			return waits(Shortage+"%s is to leave, but none of its replicas may become a master", s.master.Name)
		}
	}
	switch {
	case len(l.shards) == l.goal.Shards:
		return Plan{}
	case missing > 0:
		return waits(Shortage+"%d shards need %d nodes, and there are %d", l.goal.Shards, l.usable+missing, l.usable)
	}
	return waits(Shortage + "no spare may become the master of a new shard")
}
