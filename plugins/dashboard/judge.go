package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/health"
)

// judge takes each node's word for itself, and gossip's where it has not reported lately.
func judge(topology plugins.Topology, reports map[string]*report) health.Verdict {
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
		for _, r := range n.Slots {
			facts.Slots += r.Last - r.First + 1
		}
		if r := reports[n.ID]; r != nil {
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

func openSlots(moves []move) string {
	var slots []string
	for _, m := range moves {
		if !m.Atomic && len(m.Slots) > 0 {
			slots = append(slots, fmt.Sprint(m.Slots[0][0]))
		}
	}
	return strings.Join(slots, " ")
}
