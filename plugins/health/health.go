// Package health is the one judgement of whether a cluster is healthy. The
// dashboard and troupe-cluster gather the facts, each in its own way.
package health

import (
	"fmt"

	"github.com/troupekv/troupe/keyspace/hashslot"
)

// fewestMasters is the smallest number that still has a majority without one of them.
const fewestMasters = 3

// Node is what is known of one member of a cluster.
type Node struct {
	// Name is what findings call the node, and Master the id of the node that it replicates.
	ID, Name, Master string
	Slots            int
	// Host is the IP of its address.
	Host string
	// OpenSlots describes the slots that are half way through a key-by-key migration.
	OpenSlots                     string
	Failed, Suspected, NoFailover bool
	// Down tells that the node refuses keys.
	Down bool
	// Unasked says why there is no report, and Discord how the node's view differs from the others'.
	// Each continues a sentence that begins with the name.
	Unasked, Discord string
	Report
}

func (n Node) alive() bool { return !n.Failed && !n.Suspected && n.Unasked == "" }

// Verdict is the judgement of a cluster.
type Verdict struct {
	// Problems are what is wrong now. Risks are what the cluster lacks to survive the loss of any one node.
	Problems, Risks []string
	// Faults holds, by id, the gravest problem of each node that has one.
	Faults map[string]string
	// Shards has an entry for each master but those that have failed and hold nothing, in the order of the nodes.
	Shards []Shard
	// Planner is nil unless the cluster runs itself.
	Planner *Planner
}

// Healthy reports whether the cluster serves, and would go on with nothing lost after losing any one node.
func (v Verdict) Healthy() bool { return len(v.Problems)+len(v.Risks) == 0 }

// Judge judges a cluster by all its nodes.
func Judge(nodes []Node) Verdict {
	v := Verdict{Problems: []string{}, Risks: []string{}, Faults: map[string]string{}, Shards: []Shard{}}
	byID, replicas := map[string]Node{}, map[string][]Node{}
	for _, n := range nodes {
		byID[n.ID], replicas[n.Master] = n, append(replicas[n.Master], n)
	}
	var masters, slots int
	for _, master := range replicas[""] {
		if master.Failed && master.Slots == 0 && len(replicas[master.ID]) == 0 {
			continue // It has been replaced, or never had a shard to lose.
		}
		g := group{master, replicas[master.ID]}
		shard := g.describe()
		if shard.Promise == Waiting {
			shard.Advice = g.advise(shard, byID)
			v.Problems = append(v.Problems, shard.Advice)
		}
		if v.Shards = append(v.Shards, shard); master.Slots > 0 {
			masters, slots, v.Risks = masters+1, slots+master.Slots, append(v.Risks, g.risks(shard)...)
		}
	}
	for _, shard := range v.Shards {
		if master := byID[shard.Master]; masters >= fewestMasters && len(shard.InSync) > 1 && lacksVoters(master, byID) {
			v.Risks = append(v.Risks, "the shard of "+master.Name+" has too few living voters to lose another")
		}
	}
	for _, n := range nodes {
		if fault := faultOf(n, byID[n.Master]); fault != "" {
			v.Faults[n.ID], v.Problems = fault, append(v.Problems, n.Name+" "+fault)
		}
	}
	v.judgePlanner(nodes)
	if slots < hashslot.Count {
		v.Problems = append(v.Problems, fmt.Sprintf("%d slots have no owner", hashslot.Count-slots))
	}
	if masters < fewestMasters {
		v.Risks = append(v.Risks, fmt.Sprintf("too few masters have slots for a majority to outlast one of them: %d of the %d needed", masters, fewestMasters))
	}
	return v
}

// lacksVoters reports whether one more loss would leave a shard without the majority that a failover needs.
// That is so after another shard's failover, until this master has put the successor among its voters.
func lacksVoters(master Node, byID map[string]Node) bool {
	living := 0
	for _, id := range master.Voters {
		if voter, known := byID[id]; known && voter.alive() {
			living++
		}
	}
	return len(master.Voters) > 0 && living-1 <= len(master.Voters)/2
}

func faultOf(n, master Node) string {
	switch {
	case n.Failed:
		return "has failed"
	case n.Unasked != "":
		return n.Unasked
	case n.Suspected:
		return "is suspected to have failed"
	case n.Discord != "":
		return n.Discord
	case n.OpenSlots != "":
		return "has half-migrated slots " + n.OpenSlots
	case n.Down:
		return "says that the cluster is down"
	}
	return n.ReplicationFault(master)
}

// ReplicationFault says what a replica lacks to be a full copy of its master, if anything.
func (n Node) ReplicationFault(master Node) string {
	switch {
	case n.Unlinked:
		return "is not linked to its master"
	case n.Promise != "" && master.AwaitsReplicas() && !inSync(n, master):
		return "is not in sync with its master"
	}
	return ""
}
