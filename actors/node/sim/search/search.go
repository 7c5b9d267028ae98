package search

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
)

// Bounds say how often each thing may happen in one run. All else may happen any number of times.
type Bounds struct {
	// Writes are those of clients, at most four.
	Writes int8
	// Ballots are taken by candidates, and by masters that have been outbid.
	Ballots int8
	// Drops are replication links that break, and replicas that a master finds silent.
	Drops int8
	// Joins are the times that a master lets a replica into the in-sync set.
	Joins int8
	// VoterChanges each add or remove a voter. To replace one takes two.
	VoterChanges int8
	// Delays are pings, answers and acknowledgements that arrive at any later time, or never.
	Delays int8
	// Crashes are kills, power cuts and losses of a node's data files.
	Crashes int8
	// Lapses are campaigns that run out of time.
	Lapses int8
	// OneReplica leaves b out.
	OneReplica bool
}

// sabotage removes rules, to show that the search notices.
type sabotage struct {
	// unsavedSets has a master go on as soon as it has proposed a smaller in-sync set.
	unsavedSets bool
	// anyCandidate lets a replica outside the in-sync set win.
	anyCandidate bool
	// suddenVoters removes one voter and adds another in the same record.
	suddenVoters bool
	// forgetfulCopies has a node keep its copy id whatever it has lost.
	forgetfulCopies bool
	// unfencedCandidates win without a fence, and so without a sync.
	unfencedCandidates bool
}

// Report tells how large a search was. Depth is the number of events that lead to its farthest state.
type Report struct{ States, Depth int }

// Run searches all that can happen within the bounds. The error holds a shortest trace to an undone reply.
func Run(bounds Bounds) (Report, error) { return run(bounds, sabotage{}) }

// origin is how a state was first reached: by which of the moves of which state.
type origin struct{ state, move uint32 }

func run(bounds Bounds, broken sabotage) (Report, error) {
	s, seed := newSpace(broken), maphash.MakeSeed()
	start := s.start(bounds)
	seen := map[uint64]struct{}{maphash.Comparable(seed, start): {}}
	origins := []origin{{}}
	var moves []move
	for level, depth := []world{start}, 0; ; depth++ {
		var next []world
		first := len(origins) - len(level)
		for i, w := range level {
			moves = s.moves(moves[:0], w)
			for j, m := range moves {
				hash := maphash.Comparable(seed, m.to)
				if _, found := seen[hash]; found {
					continue
				}
				seen[hash], origins, next = struct{}{}, append(origins, origin{uint32(first + i), uint32(j)}), append(next, m.to)
				if violation := s.violation(m.to); violation != "" {
					return Report{len(origins), depth + 1}, fmt.Errorf("%s:\n%s", violation, s.trace(start, origins))
				}
			}
		}
		if level = next; len(level) == 0 {
			return Report{len(origins), depth}, nil
		}
	}
}

// trace tells the way to the last state, with what each event made of its node.
func (s *space) trace(w world, origins []origin) string {
	var path []uint32
	for at := uint32(len(origins) - 1); at != 0; at = origins[at].state {
		path = append(path, origins[at].move)
	}
	var text strings.Builder
	for _, choice := range slices.Backward(path) {
		m := s.moves(nil, w)[choice]
		fmt.Fprintf(&text, "  %v %-40v %v\n", m.node, m.event, s.nodes[m.to.nodes[m.node]])
		if m.to.told != w.told {
			fmt.Fprintf(&text, "  clients have been told %v\n", m.to.told)
		}
		w = m.to
	}
	return text.String()
}
