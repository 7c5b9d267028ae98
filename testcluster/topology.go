package testcluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/plugins/health"
	"github.com/troupekv/troupe/transport/bus"
	"github.com/troupekv/troupe/transport/nodelist"
)

func (n *Node) text(args ...any) (string, error) { return asText(n.Do(args...)) }

// members returns the cluster as the node sees it, by id.
func (n *Node) members() (map[string]nodelist.Node, error) {
	return parseMembers(n.text("CLUSTER", "NODES"))
}

func parseMembers(text string, err error) (map[string]nodelist.Node, error) {
	if err != nil {
		return nil, err
	}
	listed, err := nodelist.Parse(text)
	members := map[string]nodelist.Node{}
	for _, m := range listed {
		members[m.ID] = m
	}
	return members, err
}

// Info returns a field of the node's INFO, or "" if it has none or is not running.
func (n *Node) Info(field string) string { return n.info("default")[field] }

func (n *Node) info(section string) map[string]string {
	text, _ := n.text("INFO", section)
	return health.ParseInfo(text)
}

// Settle waits until the running nodes, or the larger side of a partition,
// agree on a cluster in which every slot is served by one of them and every
// replica is in sync: a member of its shard's in-sync set or, if the shard's
// promise is off, linked to its master. After a Kill, it waits for the failover,
// and until the cluster would survive the next.
//
// If that cannot come, as when a master without a replica is gone, it fails the test with the cause.
func (c *Cluster) Settle() {
	c.t.Helper()
	// What the test has set going, such as a forced failover, may yet remove an obstacle.
	const grace = time.Second
	var blockedSince time.Time
	c.check(await(func() error {
		err := c.unsettled()
		if err == nil {
			return nil
		}
		switch obstacle := c.obstacle(); {
		case obstacle == nil:
			blockedSince = time.Time{}
		case blockedSince.IsZero():
			blockedSince = time.Now()
		case time.Since(blockedSince) > grace:
			return final{fmt.Errorf("the cluster cannot settle: %w", obstacle)}
		}
		return err
	}))
}

func (c *Cluster) unsettled() error {
	nodes := c.reachable()
	if c.options.Standalone {
		return c.unsettledShard(nodes)
	}
	var agreed map[string]nodelist.Node
	for _, n := range nodes {
		members, err := n.members()
		if err != nil {
			return err
		}
		if agreed == nil {
			agreed = members
		}
		for _, other := range nodes {
			m, want := members[other.id], agreed[other.id]
			switch {
			case m.ID == "" || slices.ContainsFunc(m.Flags, isTrouble):
				return fmt.Errorf("node %s does not see %s as healthy: %v", n.addr, other.addr, m.Flags)
			case m.Master != want.Master || !slices.Equal(m.Slots, want.Slots):
				return fmt.Errorf("nodes %s and %s disagree about %s", n.addr, nodes[0].addr, other.addr)
			}
		}
	}
	for _, m := range agreed {
		if len(m.Slots) > 0 && !slices.ContainsFunc(nodes, func(n *Node) bool { return n.id == m.ID }) {
			return fmt.Errorf("master %s is gone and has not been replaced", m.ID)
		}
	}
	reports := map[string]health.Report{}
	for _, n := range nodes {
		if err := n.offers(nodes, agreed); err != nil {
			return err
		}
		reports[n.id] = health.ReportOf(n.info("default"))
	}
	for _, n := range nodes {
		if err := cmp.Or(n.unready(agreed[n.id], reports), staleVoters(agreed[n.id].Master, agreed, reports)); err != nil {
			return err
		}
	}
	return nil
}

// staleVoters checks that a replica's master has made the present masters its shard's voters.
func staleVoters(master string, members map[string]nodelist.Node, reports map[string]health.Report) error {
	masters, voters := 0, reports[master].Voters
	for _, m := range members {
		masters += min(len(m.Slots), 1)
	}
	retired := func(id string) bool { return len(members[id].Slots) == 0 }
	if masters > 0 && len(voters) > 0 && (len(voters) < min(masters, bus.MaxVoters) || slices.ContainsFunc(voters, retired)) {
		return fmt.Errorf("master %s has yet to renew its shard's voters %v", master, voters)
	}
	return nil
}

// offers checks that the node's CLUSTER SLOTS lists every replica of a master with slots.
func (n *Node) offers(nodes []*Node, members map[string]nodelist.Node) error {
	slots, err := n.Do("CLUSTER", "SLOTS")
	listed := fmt.Sprint(slots)
	for _, other := range nodes {
		if master := members[members[other.id].Master]; len(master.Slots) > 0 && !strings.Contains(listed, other.id) {
			return errors.Join(fmt.Errorf("node %s does not offer replica %s to clients", n.addr, other.addr), err)
		}
	}
	return nil
}

func isTrouble(flag string) bool { return flag == "fail" || flag == "fail?" || flag == "handshake" }

func (n *Node) unready(self nodelist.Node, reports map[string]health.Report) error {
	if state, err := n.text("CLUSTER", "INFO"); !strings.Contains(state, "cluster_state:ok") {
		return errors.Join(fmt.Errorf("node %s says that the cluster is down", n.addr), err)
	}
	// What it waits for may be a node that the test has yet to add.
	if planner := reports[n.id].Planner; planner != nil && !planner.Settled() && !planner.LacksNodes() {
		return fmt.Errorf("node %s %s", n.addr, planner.Progress())
	}
	return n.outOfSync(reports[n.id], reports[cmp.Or(self.Master, n.id)])
}

func (n *Node) outOfSync(own, master health.Report) error {
	switch {
	case own.Unlinked:
		return fmt.Errorf("replica %s is not linked to its master", n.addr)
	case !master.AwaitsReplicas():
	case own.Promise != health.On:
		return fmt.Errorf("node %s says that its shard's promise is %s: %s", n.addr, own.Promise, own.Reason)
	case !own.InSync || !slices.Contains(master.Members, n.id):
		return fmt.Errorf("node %s is not in its shard's in-sync set", n.addr)
	}
	return nil
}

// find returns the reachable nodes whose own view of themselves matches.
func (c *Cluster) find(matches func(self nodelist.Node) bool) []*Node {
	return slices.DeleteFunc(c.reachable(), func(n *Node) bool {
		self, err := n.self()
		return err != nil || !matches(self)
	})
}

// self returns the node's own view of itself.
func (n *Node) self() (nodelist.Node, error) {
	if n.cluster.options.Standalone {
		return n.standaloneSelf()
	}
	members, err := n.members()
	return members[n.id], err
}

// Masters returns the running nodes that own slots now.
func (c *Cluster) Masters() []*Node {
	return c.find(func(self nodelist.Node) bool { return len(self.Slots) > 0 })
}

// Replicas returns the running nodes that replicate this one now.
func (n *Node) Replicas() []*Node {
	return n.cluster.find(func(self nodelist.Node) bool { return self.Master == n.id })
}

// Owner returns the master of a key's slot, waiting for one if there is none.
func (c *Cluster) Owner(key string) *Node {
	c.t.Helper()
	return c.slotOwner(Slot(key))
}

func (c *Cluster) slotOwner(slot int) *Node {
	c.t.Helper()
	var owners []*Node
	c.check(await(func() error {
		if owners = c.find(func(self nodelist.Node) bool { return self.Owns(slot) }); len(owners) != 1 {
			return fmt.Errorf("slot %d has %d owners", slot, len(owners))
		}
		return nil
	}))
	return owners[0]
}

// FailOver makes a replica the master of its shard, losing no write.
func (c *Cluster) FailOver(replica *Node) {
	c.t.Helper()
	c.must(replica, "CLUSTER", "FAILOVER")
	c.check(await(func() error {
		if self, err := replica.self(); err != nil || self.Master != "" {
			return errors.Join(fmt.Errorf("replica %s was not promoted", replica.addr), err)
		}
		return nil
	}))
	c.Settle()
}
