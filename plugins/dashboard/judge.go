package dashboard

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"net"
	"slices"
	"strings"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/health"
)

// judge takes each node's word for itself, and gossip's where it has not reported lately.
func judge(topology plugins.Topology, answers survey) health.Verdict {
	// Reports are a round old, and so may lack the latest change.
	agreed := []uint32{0, digest(topology), answers.reports[topology.Myself].View}
	members := map[string][]string{}
	for _, n := range topology.Nodes {
		if master := cmp.Or(n.Master, n.ID); n.InSync {
			members[master] = append(members[master], n.ID)
		}
	}
	var nodes []health.Node
	for _, n := range slices.SortedFunc(slices.Values(topology.Nodes), byPlace) {
		facts := health.Node{
			ID: n.ID, Name: cmp.Or(n.Name, n.Addr), Master: n.Master, Failed: n.Failed, Suspected: n.Suspected, NoFailover: n.NoFailover,
			Report: health.Report{Promise: string(n.Promise), InSync: n.InSync, Members: members[n.ID]},
		}
		facts.Host, _, _ = net.SplitHostPort(n.Addr) // It is empty until the node has learnt it.
		for _, r := range n.Slots {
			facts.Slots += r.Last - r.First + 1
		}
		if answers.silent[n.ID] && reportsOwed(n) {
			facts.Unasked = "does not answer"
		}
		if r := answers.reports[n.ID]; r != nil {
			if !slices.Contains(agreed, r.View) {
				facts.Discord = "disagrees with this node about nodes or slots"
			}
			if facts.Down, facts.Unlinked = r.Down, r.Load.Unlinked; r.Health != nil {
				facts.Report = *r.Health
			}
			if n.Master == "" {
				facts.OpenSlots = openSlots(r.Moves)
			}
		}
		nodes = append(nodes, facts)
	}
	return health.Judge(nodes)
}

// digest is the same for views that have the same members, roles and slots.
func digest(topology plugins.Topology) uint32 {
	sum := crc32.NewIEEE()
	for _, n := range topology.Nodes {
		fmt.Fprintln(sum, n.ID, n.Master, n.Slots)
	}
	return sum.Sum32()
}

func openSlots(moves []move) string {
	var slots []string
	for _, m := range moves {
		if !m.Atomic && len(m.Slots) > 0 {
			slots = append(slots, fmt.Sprint(m.Slots[0][0]))
		}
	}
	return strings.Join(slots, " ")
}
