package testcluster

import "slices"

// Partition cuts the given nodes off from all others, in silence: the bus,
// replication and migration stall. Clients still reach every node.
func (c *Cluster) Partition(side ...*Node) {
	for _, other := range c.Nodes() {
		if slices.Contains(side, other) {
			continue
		}
		for _, n := range side {
			c.Cut(n, other)
		}
	}
}

// Cut parts one pair of nodes, as Partition does.
func (c *Cluster) Cut(a, b *Node) {
	c.faults.Partition(a.busAddr, b.busAddr)
	c.links.set(pair(a.addr, b.addr), true)
}

// Heal ends every partition, cut and freeze. It does not wait for the nodes to agree; Settle does.
func (c *Cluster) Heal() {
	for _, n := range c.Nodes() {
		n.Thaw()
	}
	c.faults.Heal()
	c.links.heal()
}

// Freeze makes the node seem a stopped process: its connections stay open, and
// it answers neither clients nor peers until Thaw.
func (n *Node) Freeze() {
	running := n.running.Load()
	if running == nil || n.thaw != nil {
		return
	}
	n.thaw = running.Freeze()
	n.cluster.faults.Freeze(n.busAddr)
	n.cluster.links.set(pair(n.addr, n.addr), true)
}

// Thaw ends a Freeze. The node then finds what was sent to it meanwhile.
func (n *Node) Thaw() {
	if n.thaw == nil {
		return
	}
	n.thaw()
	n.thaw = nil
	n.cluster.faults.Thaw(n.busAddr)
	n.cluster.links.set(pair(n.addr, n.addr), false)
}

// reachable returns the largest group of running nodes that can all reach one of them.
func (c *Cluster) reachable() []*Node {
	var largest []*Node
	running := slices.DeleteFunc(c.Nodes(), func(n *Node) bool { return n.running.Load() == nil })
	for _, centre := range running {
		group := slices.DeleteFunc(slices.Clone(running), func(n *Node) bool {
			return c.links.blocked(centre.addr, n.addr) != nil
		})
		if len(group) > len(largest) {
			largest = group
		}
	}
	return largest
}
