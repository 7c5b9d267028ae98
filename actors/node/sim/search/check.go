package search

import (
	"fmt"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// noteCommitted lets every reply leave as soon as it may.
func (w *world) noteCommitted(n *node) {
	switch committed := n.log.upTo(max(n.core.committed, 0)); {
	case committed.contains(w.told):
		w.told = committed
	case !w.told.contains(committed):
		w.diverged = true
	}
}

// violation returns how a reply has been undone, or "". A master that has been
// replaced may lack what its successor has told, but must commit nothing else.
func (s *space) violation(w world) string {
	if w.diverged {
		return fmt.Sprintf("a master commits a log that contradicts %v, which clients were told", w.told)
	}
	for _, number := range w.nodes[:holders] {
		n := s.nodes[number]
		knowsBetter := func(other uint32) bool { return quorum.Compare(s.nodes[other].record(), n.record()) > 0 }
		if n.leadership.leading && !n.log.contains(w.told) && !slices.ContainsFunc(w.nodes[:], knowsBetter) {
			return fmt.Sprintf("%v leads with %v, but clients were told %v", n.self, n.log, w.told)
		}
	}
	return ""
}

// excused reports whether crashes have gone beyond the promise: every member of
// a record that is or may come in force has lost something that clients were told.
// The power cut of an only member is no excuse, since that must have synced.
func (s *space) excused(w world) bool {
	holds := func(member bus.Member) bool { return s.nodes[w.nodes[idOf(member.Node)]].log.contains(w.told) }
	for _, number := range w.nodes {
		r := s.nodes[number].record()
		if !slices.ContainsFunc(r.Members, holds) && (len(r.Members) > 1 || s.nodes[w.nodes[idOf(r.Master)]].wiped) && !s.superseded(w, r) {
			return true
		}
	}
	return false
}

// superseded reports whether a majority of a later record's voters hold that, under its own ballot or not.
func (s *space) superseded(w world, r *bus.Record) bool {
	return slices.ContainsFunc(w.nodes[:], func(number uint32) bool {
		later := s.nodes[number].record()
		return quorum.Compare(later, r) > 0 && quorum.Majority(later.Voters, func(voter string) bool {
			return quorum.Compare(s.nodes[w.nodes[idOf(voter)]].record(), later) >= 0
		})
	})
}
