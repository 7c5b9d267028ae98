package dashboard

import (
	"cmp"
	"slices"
	"time"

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
	// Problems and Risks are those of a health.Verdict.
	Problems []string `json:"problems"`
	Risks    []string `json:"risks"`
}

type shard struct {
	Slots []slotRange `json:"slots"`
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
	Role   string `json:"role"`
	Health string `json:"health"`
	Troupe bool   `json:"troupe"`
	Lag    int64  `json:"lag"`
	// Load is null if the node has not reported lately.
	Load *load `json:"load"`
}

type actor struct {
	Name     string  `json:"name"`
	Count    int     `json:"count"`
	Queued   int     `json:"queued"`
	Children []actor `json:"children"`
}

func newState(topology plugins.Topology, reports map[string]*report, events []event) state {
	s := state{Myself: topology.Myself, Up: topology.Up, Epoch: topology.Epoch, Events: events, Moves: []move{}}
	s.Traffic.Measured = reports[topology.Myself].Traffic.Measured
	verdict := judge(topology, reports)
	s.Problems, s.Risks = verdict.Problems, verdict.Risks
	for _, members := range groupByShard(topology.Nodes, events) {
		sh := newShard(members[0], verdict, reports[members[0].ID])
		for _, member := range members {
			n := newNode(member, reports[member.Master])
			if r := reports[member.ID]; r != nil && !member.Failed {
				n.Load = &r.Load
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
	s.Traffic.rank(mostShown)
	return s
}

func newShard(head plugins.Node, verdict health.Verdict, r *report) shard {
	sh := shard{Slots: slotRanges(head.Slots), Shard: health.Shard{InSync: []string{}}}
	if i := slices.IndexFunc(verdict.Shards, func(s health.Shard) bool { return s.Master == head.ID }); i >= 0 {
		sh.Shard = verdict.Shards[i]
	}
	if r != nil && r.Health != nil && !head.Failed {
		sh.CommitLag, sh.Hold = r.Health.CommitLag, r.Hold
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

func newNode(member plugins.Node, ofMaster *report) node {
	n := node{ID: member.ID, Addr: member.Addr, Name: member.Name, Role: "master", Health: "ok", Troupe: member.Troupe, Lag: member.Lag}
	if member.Master != "" {
		n.Role = "replica"
	}
	if member.Failed {
		n.Health = "failed"
	} else if member.Suspected {
		n.Health = "suspected"
	}
	if ofMaster != nil {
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

// groupByShard orders shards by their first slot, so that a failover does not shuffle them.
func groupByShard(nodes []plugins.Node, events []event) (shards [][]plugins.Node) {
	nodes = slices.SortedFunc(slices.Values(nodes), byPlace)
	byID := map[string]plugins.Node{}
	for _, n := range nodes {
		byID[n.ID] = n
	}
	followers := map[string][]plugins.Node{}
	for _, n := range nodes {
		if head := headOf(n, byID, events); head == n.ID {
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
		return slotCount
	}
	return n.Slots[0].First
}

// headOf returns the id of the node under which n is shown. A replaced master
// that is still down counts as a master without slots, but belongs with its successor.
func headOf(n plugins.Node, byID map[string]plugins.Node, events []event) string {
	at := n
	for range len(byID) {
		next := at.Master
		if next == "" && at.Failed && len(at.Slots) == 0 {
			if i := slices.IndexFunc(events, func(e event) bool { return e.Kind == plugins.NodePromoted && e.From == at.ID }); i >= 0 {
				next = events[i].Node
			}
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
