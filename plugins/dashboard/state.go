package dashboard

import (
	"cmp"
	"slices"
	"time"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/health"
)

// state is all that the page shows. Its lists are never null.
type state struct {
	Time    time.Time `json:"time"`
	Myself  string    `json:"myself"`
	Version string    `json:"version"`
	Up      bool      `json:"up"`
	Epoch   uint64    `json:"epoch"`
	Shards  []shard   `json:"shards"`
	Moves   []move    `json:"moves"`
	Traffic traffic   `json:"traffic"`
	Events  []event   `json:"events"`
	Actors  actor     `json:"actors"`
	// Awaited counts the nodes that have yet to report. While there are any, the judgement and the sums are incomplete.
	Awaited int `json:"awaited"`
	// Problems and Risks are those of a health.Verdict.
	Problems []string `json:"problems"`
	Risks    []string `json:"risks"`
	// Planner is null unless the cluster runs itself.
	Planner *health.Planner `json:"planner"`
}

type shard struct {
	ID    string      `json:"id"`
	Hue   int         `json:"hue"`
	Slots []slotRange `json:"slots"`
	// Heat is the master's part of the traffic's Heat, as pairs of an index and a rate.
	Heat [][2]int64 `json:"heat"`
	// Nodes has the master first.
	Nodes []node `json:"nodes"`
	health.Shard
	// CommitLag and Hold are the master's.
	CommitLag int64         `json:"commitLag"`
	Hold      time.Duration `json:"hold"`
}

type node struct {
	ID     string `json:"id"`
	Addr   string `json:"addr"`
	Name   string `json:"name"`
	Zone   string `json:"zone"`
	Role   string `json:"role"`
	Health string `json:"health"`
	Troupe bool   `json:"troupe"`
	Lag    int64  `json:"lag"`
	// Load is null if the node has not reported lately.
	Load *load `json:"load"`
	// Measured tells that the Load's rate is known.
	Measured bool `json:"measured"`
}

type actor struct {
	Name     string  `json:"name"`
	Count    int     `json:"count"`
	Queued   int     `json:"queued"`
	Children []actor `json:"children"`
}

func newState(topology plugins.Topology, answers survey, events []event) state {
	reports := answers.reports
	s := state{Myself: topology.Myself, Up: topology.Up, Epoch: topology.Epoch, Events: events, Moves: []move{}}
	s.Traffic.Measured = reports[topology.Myself].Traffic.Measured
	verdict := judge(topology, answers)
	s.Problems, s.Risks, s.Planner = verdict.Problems, verdict.Risks, verdict.Planner
	for _, members := range groupByShard(topology.Nodes) {
		sh := newShard(members[0], verdict, reports[members[0].ID])
		if slices.ContainsFunc(s.Shards, func(other shard) bool { return other.ID == sh.ID }) {
			sh.ID = members[0].ID // Two masters of one shard have yet to agree.
		}
		for _, member := range members {
			n := newNode(member, answers)
			if answers.awaits(member) {
				s.Awaited++
			}
			if r := reports[member.ID]; r != nil && !member.Failed {
				n.Load, n.Measured = &r.Load, r.Traffic.Measured
				// A replica's counters repeat its master's writes.
				if member.Master == "" {
					s.addMaster(r)
				}
			}
			sh.Nodes = append(sh.Nodes, n)
		}
		if len(sh.Nodes) > 1 && sh.Nodes[0].Role == "master" {
			markReplaced(sh.Nodes[1:])
		}
		s.Shards = append(s.Shards, sh)
	}
	s.Traffic.Measured = s.Traffic.Measured && s.Awaited == 0
	s.Traffic.rank(mostShown)
	return s
}

func newShard(head plugins.Node, verdict health.Verdict, r *report) shard {
	sh := shard{ID: cmp.Or(head.Shard, head.ID), Slots: slotRanges(head.Slots), Heat: [][2]int64{}, Shard: health.Shard{InSync: []string{}}}
	if i := slices.IndexFunc(verdict.Shards, func(s health.Shard) bool { return s.Master == head.ID }); i >= 0 {
		sh.Shard = verdict.Shards[i]
	}
	if r == nil || head.Failed || head.Master != "" {
		return sh
	}
	if r.Health != nil {
		sh.CommitLag, sh.Hold = r.Health.CommitLag, r.Hold
	}
	for i, rate := range r.Traffic.Heat {
		if rate > 0 {
			sh.Heat = append(sh.Heat, [2]int64{int64(i), rate})
		}
	}
	return sh
}

func (s *state) addMaster(r *report) {
	// A sum that lacks a master's first reading would show as a dip.
	s.Traffic.Measured = s.Traffic.Measured && r.Traffic.Measured
	s.Traffic.add(&r.Traffic)
	for _, m := range r.Moves {
		// Both ends tell of a move.
		if !slices.ContainsFunc(s.Moves, func(o move) bool { return o.From == m.From && o.To == m.To && slices.Equal(o.Slots, m.Slots) }) {
			s.Moves = append(s.Moves, m)
		}
	}
}

func newNode(member plugins.Node, answers survey) node {
	n := node{ID: member.ID, Addr: member.Addr, Name: member.Name, Zone: member.Zone, Role: "master", Health: "ok", Troupe: !isForeign(member), Lag: member.Lag}
	if member.Master != "" {
		n.Role = "replica"
	}
	switch {
	case member.Failed:
		n.Health = "failed"
	case member.Suspected:
		n.Health = "suspected"
	case answers.silent[member.ID]:
		n.Health = "silent"
	}
	if ofMaster := answers.reports[member.Master]; ofMaster != nil {
		if lag, known := ofMaster.Lags[member.ID]; known {
			n.Lag = lag
		}
	}
	return n
}

func markReplaced(followers []node) {
	for i := range followers {
		if followers[i].Role == "master" {
			followers[i].Role = "former master"
		}
	}
}

// groupByShard orders shards by their first slot.
func groupByShard(nodes []plugins.Node) (shards [][]plugins.Node) {
	nodes = slices.SortedFunc(slices.Values(nodes), byPlace)
	byID, leaders := map[string]plugins.Node{}, map[string]string{}
	for _, n := range nodes {
		if byID[n.ID] = n; n.Master == "" && n.Shard != "" && leaders[n.Shard] == "" && (len(n.Slots) > 0 || !n.Failed) {
			leaders[n.Shard] = n.ID
		}
	}
	followers := map[string][]plugins.Node{}
	for _, n := range nodes {
		if head := headOf(n, byID, leaders); head == n.ID {
			shards = append(shards, []plugins.Node{n})
		} else {
			followers[head] = append(followers[head], n)
		}
	}
	for i, members := range shards {
		shards[i] = append(members, followers[members[0].ID]...)
	}
	return shards
}

func byPlace(a, b plugins.Node) int {
	return cmp.Or(firstSlot(a)-firstSlot(b), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Addr, b.Addr))
}

func firstSlot(n plugins.Node) int {
	if len(n.Slots) == 0 {
		return hashslot.Count
	}
	return n.Slots[0].First
}

// headOf returns the id of the node under which n is shown. leaders holds each shard's master. A replaced
// master that is still away counts as a master without slots, but belongs with its successor.
func headOf(n plugins.Node, byID map[string]plugins.Node, leaders map[string]string) string {
	at := n
	for range len(byID) {
		next := at.Master
		if next == "" && len(at.Slots) == 0 && leaders[at.Shard] != at.ID {
			next = leaders[at.Shard]
		}
		leader, known := byID[next]
		if !known {
			return at.ID
		}
		at = leader
	}
	return n.ID // While gossip spreads, two nodes can seem to follow each other.
}

func newActor(info plugins.ActorInfo) actor {
	a := actor{Name: info.Name, Count: info.Count, Queued: info.Queued, Children: []actor{}}
	for _, child := range info.Children {
		a.Children = append(a.Children, newActor(child))
	}
	return a
}
