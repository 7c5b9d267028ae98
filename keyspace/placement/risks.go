package placement

import (
	"fmt"
	"maps"
	"slices"
)

// Risks says what the loss of one zone would cost. If no node names a zone, it speaks of hosts, unless there is only one.
func Risks(nodes []Node) (risks []string) {
	place := func(n *Node) string { return fmt.Sprintf("in zone %q", n.Zone) }
	if !slices.ContainsFunc(nodes, func(n Node) bool { return n.Zone != "" }) {
		if !slices.ContainsFunc(nodes, func(n Node) bool { return n.Host != nodes[0].Host }) {
			return nil
		}
		place = func(n *Node) string { return "on host " + n.Host }
	}
	shards := filter(new(layout).group(nodes), func(s *shard) bool { return s.master.Slots > 0 })
	masters := map[string]int{}
	for _, s := range shards {
		here := place(s.master)
		if masters[here]++; len(s.replicas) > 0 && !slices.ContainsFunc(s.replicas, func(n *Node) bool { return place(n) != here }) {
			risks = append(risks, fmt.Sprintf("the shard of %s has all its copies %s", s.master.Name, here))
		}
	}
	for _, here := range slices.Sorted(maps.Keys(masters)) {
		if len(shards)-masters[here] <= len(shards)/2 {
			risks = append(risks, fmt.Sprintf("no majority would outlast the masters %s, which are %d of %d", here, masters[here], len(shards)))
		}
	}
	return risks
}
