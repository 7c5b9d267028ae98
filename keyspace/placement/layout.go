package placement

import (
	"cmp"
	"slices"
)

// layout is the nodes, sorted by what they are for.
type layout struct {
	goal Goal
	// shards are to stay. Those without slots are being set up.
	shards []*shard
	// draining have slots that must go to the others.
	draining []*shard
	// strays replicate a master that is neither, or is dead.
	strays []*Node
	spares []*Node
	// affordable is how many shards there should be, with the nodes that there are. usable counts those nodes.
	affordable, usable int
	// load counts the copies of the staying shards in each domain.
	load map[string]int
}

func arrange(goal Goal, nodes []Node) *layout {
	l := &layout{goal: goal, load: map[string]int{}}
	groups := l.group(nodes)
	serving := 0
	for _, s := range groups {
		serving += min(s.master.Slots, 1)
	}
	l.affordable = min(goal.Shards, max(serving, l.usable/(goal.Replicas+1)))
	// A shard that has begun to drain has the fewest slots, so the choice holds through the moves and any failover.
	slices.SortStableFunc(groups, func(a, b *shard) int {
		return cmp.Or(b.master.Slots-a.master.Slots, b.size()-a.size())
	})
	for _, s := range groups {
		switch inUse := s.master.Slots > 0 || len(s.replicas) > 0 && !s.master.Leaving; {
		case inUse && len(l.shards) < l.affordable:
			l.keep(s)
		case s.master.Slots > 0:
			l.draining = append(l.draining, s)
		case len(s.replicas) > 0:
			l.strays = append(l.strays, s.replicas...)
		case !s.master.HasKeys && !s.master.Leaving:
			l.spares = append(l.spares, s.master)
		}
	}
	return l
}

// group puts each replica with its master, or among the strays.
func (l *layout) group(nodes []Node) (groups []*shard) {
	byMaster := map[string]*shard{}
	for i := range nodes {
		if n := &nodes[i]; n.Master == "" {
			byMaster[n.ID] = &shard{master: n}
			groups = append(groups, byMaster[n.ID])
		}
	}
	for i := range nodes {
		if n := &nodes[i]; byMaster[n.Master] != nil {
			byMaster[n.Master].replicas = append(byMaster[n.Master].replicas, n)
		} else if n.Master != "" {
			l.strays = append(l.strays, n)
		}
	}
	for i := range nodes {
		n := &nodes[i]
		l.usable += oneIf(!n.Leaving && (!n.HasKeys || n.Master != "" || len(byMaster[n.ID].replicas) > 0))
	}
	return groups
}

func (l *layout) keep(s *shard) {
	l.shards = append(l.shards, s)
	for _, n := range s.copies() {
		l.load[n.domain()] += oneIf(!n.Leaving)
	}
}

func (l *layout) takeSpare(n *Node) {
	l.spares = slices.DeleteFunc(l.spares, func(spare *Node) bool { return spare == n })
}

// addShards makes spares the masters of the shards that are missing, where the fewest masters are.
func (l *layout) addShards() {
	for len(l.shards) < l.affordable {
		able := filter(l.spares, func(n *Node) bool { return n.Priority != Never })
		if len(able) == 0 {
			return
		}
		inDomain, onHost := map[string]int{}, map[string]int{}
		for _, s := range l.shards {
			inDomain[s.master.domain()]++
			onHost[s.master.Host]++
		}
		master := least(able, func(n *Node) []int { return []int{n.Priority, inDomain[n.domain()], onHost[n.Host]} })
		l.takeSpare(master)
		l.keep(&shard{master: master})
	}
}

// surplus returns the copy that a shard can best do without.
func (l *layout) surplus(s *shard) *Node {
	candidates := s.replicas
	// Only a master with slots can be failed over.
	if s.successor() != nil && s.master.Slots > 0 {
		candidates = s.copies()
	}
	return least(candidates, func(n *Node) []int {
		return []int{oneIf(!n.Leaving), -s.crowding(n), -l.load[n.domain()], -n.Priority, oneIf(n == s.master)}
	})
}

// successor returns the replica that should lead the shard if its master did not, or nil.
func (s *shard) successor() *Node {
	able := filter(s.replicas, func(n *Node) bool { return n.Priority != Never && !n.Leaving })
	if len(able) == 0 {
		return nil
	}
	return least(able, func(n *Node) []int { return []int{n.Priority} })
}
