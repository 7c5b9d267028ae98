package placement

import "slices"

func (l *layout) preferMasters() Plan {
	for _, s := range l.shards {
		if n := s.successor(); n != nil && n.Priority < s.master.Priority {
			return do(lead(n, s, "since its replica-priority is better"))
		}
	}
	return Plan{}
}

// spreadMasters moves mastership from a domain towards one with at least two masters fewer.
// That may take a chain of failovers through other domains, of which the shortest goes first.
func (l *layout) spreadMasters() Plan {
	led := map[string][]*shard{}
	for _, s := range l.shards {
		led[s.master.domain()] = append(led[s.master.domain()], s)
	}
	var best Step
	shortest := len(l.shards) + 1
	for _, s := range l.shards {
		if from := s.master.domain(); led[from][0] == s {
			if step, length := chain(led, from); length > 0 && length < shortest {
				best, shortest = step, length
			}
		}
	}
	if best.Action == 0 {
		return Plan{}
	}
	return do(best)
}

// chain searches breadth first, and returns the last failover of a chain and the chain's length, or 0.
func chain(led map[string][]*shard, from string) (last Step, length int) {
	seen := []string{from}
	for frontier := seen; len(frontier) > 0; {
		length++
		known := len(seen)
		for _, domain := range frontier {
			for _, s := range led[domain] {
				for _, n := range s.replicas {
					switch to := n.domain(); {
					case n.Priority != s.master.Priority || n.Priority == Never || n.Leaving || slices.Contains(seen, to):
					case len(led[to]) <= len(led[from])-2:
						return lead(n, s, "so that the masters are spread evenly"), length
					default:
						seen = append(seen, to)
					}
				}
			}
		}
		frontier = seen[known:]
	}
	return Step{}, 0
}
