package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// AcceptLoss is the command that has a waiting shard go on with the data of the node that gets it.
const AcceptLoss = "CLUSTER FAILOVER TAKEOVER"

// Shard is how a master and its replicas keep the promise. Nodes are given by id.
type Shard struct {
	Master string `json:"master"`
	// Promise is On, Off or Waiting, or empty if none of the nodes could tell.
	Promise string `json:"promise"`
	Reason  string `json:"reason,omitempty"`
	// InSync holds the members of the in-sync set that are alive.
	InSync     []string `json:"in_sync"`
	WaitingFor []string `json:"waiting_for,omitempty"`
	// Advice is a sentence on what a waiting shard needs, and on the way out.
	Advice string `json:"advice,omitempty"`
}

// A group is the nodes of a shard.
type group struct {
	master   Node
	replicas []Node
}

// inSync needs the word of both ends, since either may be the first to hear of a change.
func inSync(replica, master Node) bool {
	return replica.InSync && (!master.alive() || slices.Contains(master.Members, replica.ID))
}

func (g group) living() []Node {
	return slices.DeleteFunc(append([]Node{g.master}, g.replicas...), func(n Node) bool { return !n.alive() })
}

func (g group) describe() Shard {
	s, living := Shard{Master: g.master.ID, InSync: []string{}}, g.living()
	if len(living) == 0 {
		return s
	}
	for _, n := range living {
		if inSync(n, g.master) {
			s.InSync = append(s.InSync, n.ID)
		}
	}
	// The master knows best, and a server that knows no promise least.
	witness := living[0]
	if i := slices.IndexFunc(living, func(n Node) bool { return n.Promise != "" }); i >= 0 && !g.master.alive() {
		witness = living[i]
	}
	s.Promise, s.Reason, s.WaitingFor = witness.Promise, witness.Reason, witness.WaitingFor
	switch {
	case s.Promise == "":
		s.Promise, s.Reason = Off, "it runs Redis, Valkey or an older Troupe"
	case s.Promise == On && g.master.Slots > 0 && !g.master.alive() && len(s.InSync) == 0:
		s.Promise, s.Reason, s.WaitingFor = Waiting, "its master is gone, and no living replica is in sync", []string{g.master.ID}
	}
	return s
}

func (g group) advise(s Shard, byID map[string]Node) string {
	var absent, living []string
	for _, id := range s.WaitingFor {
		absent = append(absent, cmp.Or(byID[id].Name, id))
	}
	for _, n := range g.living() {
		living = append(living, n.Name)
	}
	text := fmt.Sprintf("the shard of %s waits", g.master.Name)
	if len(absent) > 0 {
		text += " for " + strings.Join(absent, " and ")
	}
	if s.Reason != "" {
		text += ": " + s.Reason
	}
	return fmt.Sprintf("%s. To go on now and accept the loss, send %s to %s", text, AcceptLoss, strings.Join(living, " or "))
}

func (g group) risks(s Shard) (risks []string) {
	add := func(lack string) { risks = append(risks, "the shard of "+g.master.Name+" "+lack) }
	successors := slices.DeleteFunc(slices.Clone(g.replicas), func(n Node) bool {
		return !n.alive() || n.Unlinked || s.Promise == On && !slices.Contains(s.InSync, n.ID)
	})
	switch {
	case !g.master.alive() || s.Promise == Waiting: // it is past being at risk
		return nil
	case len(successors) == 0:
		add("has no in-sync replica")
	case !slices.ContainsFunc(successors, func(n Node) bool { return !n.NoFailover }):
		add("has cluster-replica-no-failover on every in-sync replica")
	}
	if s.Promise == Off {
		add(strings.TrimSuffix("may lose acknowledged writes, as its promise is off: "+s.Reason, ": "))
	}
	return risks
}
