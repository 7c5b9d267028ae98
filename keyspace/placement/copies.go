package placement

import "slices"

// seat is a place in a shard, and the spare that is to take it.
type seat struct {
	shard *shard
	node  *Node
}

// fill seats spares in the shards that lack copies.
func (l *layout) fill() (plan Plan) {
	for _, s := range l.seatSpares() {
		reason := "whose shard lacks a copy"
		if s.shard.master.Slots == 0 {
			reason = "which is to lead a new shard"
		}
		plan.Steps = append(plan.Steps, join(s.node, s.shard, reason))
	}
	return plan
}

func (l *layout) seatSpares() (seats []seat) {
	for len(l.spares) > 0 {
		needy := least(l.shards, func(s *shard) []int {
			return []int{oneIf(s.size() > l.goal.Replicas), oneIf(s.master.Slots == 0), s.size()}
		})
		if needy.size() > l.goal.Replicas {
			break
		}
		n := least(l.spares, func(n *Node) []int { return []int{needy.crowding(n), l.load[n.domain()], n.Priority} })
		l.takeSpare(n)
		l.load[n.domain()]++
		needy.replicas, seats = append(needy.replicas, n), append(seats, seat{needy, n})
	}
	// The last seats get what is left over. Until a node has joined, it costs nothing to exchange it.
	for improved := true; improved; {
		improved = false
		for i := range seats {
			for j := range i {
				improved = exchange(&seats[i], &seats[j]) || improved
			}
		}
	}
	return seats
}

// exchange has two nodes take each other's seat if that is better, and reports whether it was.
func exchange(a, b *seat) bool {
	if a.shard == b.shard || a.shard.gain(a.node, b.node)+b.shard.gain(b.node, a.node) <= 0 {
		return false
	}
	a.shard.replicas[slices.Index(a.shard.replicas, a.node)], b.shard.replicas[slices.Index(b.shard.replicas, b.node)] = b.node, a.node
	a.node, b.node = b.node, a.node
	return true
}

// gain is by how much a shard's cost falls if next takes the place of its copy old.
func (s *shard) gain(old, next *Node) int {
	return s.crowding(old) - (s.crowding(next) - closeness(next, old))
}

// displaced returns the copy that trim would take from a shard once n has joined it.
func (l *layout) displaced(s *shard, n *Node) *Node {
	l.load[n.domain()]++
	defer func() { l.load[n.domain()]-- }()
	return l.surplus(s.with(n))
}

// replace adds a spare that is better placed than one of a shard's copies, which trim then takes away.
func (l *layout) replace() Plan {
	for _, s := range l.shards {
		for _, spare := range l.spares {
			switch old := l.displaced(s, spare); {
			case old == spare || old.Leaving:
			case s.gain(old, spare) > 0:
				return do(join(spare, s, "whose shard has copies that would fail together"))
			case s.gain(old, spare) == 0 && l.load[spare.domain()]+1 < l.load[old.domain()]:
				return do(join(spare, s, "so that copies are spread evenly"))
			}
		}
	}
	return Plan{}
}

// swap is replace without a spare: a replica comes from another shard, and the copy that it displaces then fills its place.
func (l *layout) swap() Plan {
	for _, s := range l.shards {
		for _, other := range l.shards {
			for _, n := range other.replicas {
				if other == s || n.Leaving || !slices.ContainsFunc(s.copies(), func(old *Node) bool { return s.gain(old, n) > 0 }) {
					continue
				}
				old := l.surplus(s.with(n))
				if old != n && !old.Leaving && s.size() > l.goal.Replicas && s.gain(old, n) > 0 && other.gain(n, old) >= 0 {
					return do(join(n, s, "whose shard has copies that would fail together"))
				}
			}
		}
	}
	return Plan{}
}

// Assign shares replicas out among masters, and returns the index of each one's master. Where
// places make no difference, the replicas follow the masters in turn.
func Assign(masters, replicas []Node) []int {
	l := &layout{goal: Goal{Replicas: len(replicas)}, load: map[string]int{}}
	for i := range masters {
		l.keep(&shard{master: &masters[i]})
	}
	for i := range replicas {
		l.spares = append(l.spares, &replicas[i])
	}
	order, chosen := slices.Clone(l.spares), make([]int, len(replicas))
	for _, s := range l.seatSpares() {
		chosen[slices.Index(order, s.node)] = slices.Index(l.shards, s.shard)
	}
	return chosen
}
