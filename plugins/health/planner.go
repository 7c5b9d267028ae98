package health

import (
	"fmt"
	"slices"
	"strings"

	"github.com/troupekv/troupe/keyspace/placement"
)

// Planner is what a cluster with cluster-shards aims at, and how far it has come.
type Planner struct {
	Shards   int `json:"shards"`
	Replicas int `json:"replicas"`
	// Doing is the next step and its reason, and Waits what is needed first.
	Doing string `json:"doing"`
	Waits string `json:"waiting_for"`
}

// Settled reports whether nothing is left to do.
func (p Planner) Settled() bool { return p.Doing+p.Waits == "" }

// Progress is the rest of a sentence whose subject is the cluster or a node.
func (p Planner) Progress() string {
	return fmt.Sprintf("is doing %q, and waits for %q", p.Doing, p.Waits)
}

// LacksNodes reports whether nothing more can be done without further nodes.
func (p Planner) LacksNodes() bool {
	return p.Doing == "" && strings.HasPrefix(p.Waits, placement.Shortage)
}

// judgePlanner goes by the node that has the most to say: only the one that takes a step knows why it fails.
func (v *Verdict) judgePlanner(nodes []Node) {
	weight := func(n Node) int { return 2*min(len(n.Planner.Doing), 1) + min(len(n.Planner.Waits), 1) }
	witnesses := slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return !n.alive() || n.Planner == nil })
	if len(witnesses) == 0 {
		return
	}
	// A new node with other settings does not speak for the cluster.
	if members := slices.DeleteFunc(slices.Clone(witnesses), func(n Node) bool { return n.Slots == 0 && n.Master == "" }); len(members) > 0 {
		witnesses = slices.DeleteFunc(witnesses, func(n Node) bool {
			return n.Planner.Shards != members[0].Planner.Shards || n.Planner.Replicas != members[0].Planner.Replicas
		})
	}
	v.Planner = slices.MaxFunc(witnesses, func(a, b Node) int { return weight(a) - weight(b) }).Planner
	var living []placement.Node
	for _, n := range nodes {
		if n.alive() {
			living = append(living, placement.Node{ID: n.ID, Name: n.Name, Zone: n.Zone, Host: n.Host, Master: n.Master, Slots: n.Slots})
		}
	}
	// A node that has yet to report has told no zone.
	if !slices.ContainsFunc(nodes, func(n Node) bool { return n.alive() && n.Planner == nil }) {
		v.Risks = append(v.Risks, placement.Risks(living)...)
	}
}
