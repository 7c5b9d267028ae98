package testcluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins/health"
	"github.com/troupekv/troupe/transport/nodelist"
)

// formStandalone starts nodes that find each other, and makes the first one the master.
func (c *Cluster) formStandalone() {
	c.t.Helper()
	if c.options.Masters > 1 {
		c.check(errors.New("a standalone shard has one master"))
	}
	c.options.Config["cluster-enabled"] = "no"
	c.startWithSeeds()
	c.Settle()
	if first := c.nodes[0]; c.slotOwner(0) != first {
		c.FailOver(first)
	}
}

// masterID returns whom the node takes for the master of its shard.
func (n *Node) masterID() (string, error) {
	if n.cluster.options.Replicas == 0 {
		return n.id, nil
	}
	reply, err := n.Do("SENTINEL", "MASTER", cmp.Or(n.cluster.options.Config["sentinel-master-name"], "mymaster"))
	fields, _ := reply.([]any)
	for pair := range slices.Chunk(fields, 2) {
		if pair[0] == "runid" {
			return fmt.Sprint(pair[1]), nil
		}
	}
	return "", fmt.Errorf("node %s knows no master: %w; %s", n.addr, err, n.Info("shard_waiting_for"))
}

func (n *Node) standaloneSelf() (nodelist.Node, error) {
	master, err := n.masterID()
	if master == n.id {
		return nodelist.Node{ID: n.id, Slots: []nodelist.Range{{Last: hashslot.Count - 1}}}, nil
	}
	return nodelist.Node{ID: n.id, Master: master}, err
}

func (c *Cluster) unsettledShard(nodes []*Node) error {
	if c.options.Replicas == 0 || len(nodes) == 0 {
		return nil
	}
	id, err := nodes[0].masterID()
	i := slices.IndexFunc(nodes, func(n *Node) bool { return n.id == id })
	if i < 0 {
		return cmp.Or(err, fmt.Errorf("master %s is gone and has not been replaced", id))
	}
	master := health.ReportOf(nodes[i].info("replication"))
	for _, n := range nodes {
		info := n.info("replication")
		if seen, err := n.masterID(); seen != id || n.id != id && info["role"] != "slave" {
			return errors.Join(fmt.Errorf("node %s does not follow %s; %s", n.addr, nodes[i].addr, info["shard_waiting_for"]), err)
		}
		if err := n.outOfSync(health.ReportOf(info), master); err != nil {
			return err
		}
		if len(nodes) > 2 && len(master.Voters) > 0 && !slices.Contains(master.Voters, n.id) {
			return fmt.Errorf("node %s has yet to become a voter", n.addr)
		}
	}
	// A new master has its lease a moment after it leads.
	_, err = nodes[i].Do("EXISTS", "")
	return err
}
