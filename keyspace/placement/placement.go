// Package placement decides which node holds which copy of which shard.
//
// It is pure, and knows nothing but what its caller passes. Nodes that pass the
// same get the same answer, so each can take its own steps without a coordinator.
// A step improves the layout by a fixed order of concerns, or prepares one that
// does. So no step undoes another while the nodes and the goal stay as they are.
package placement

import (
	"cmp"
	"math"
	"slices"
)

// Never is the Priority of a node that must not be made a master.
const Never = math.MaxInt

// Node is a living member of a cluster.
type Node struct {
	// Name is what sentences call the node.
	ID, Name   string
	Zone, Host string
	// Master is the id of the node that it replicates, which need not be living.
	Master string
	Slots  int
	// Priority is lowest for the nodes that are preferred as masters.
	Priority int
	// InSync tells that a replica could take over with nothing lost.
	InSync bool
	// HasKeys marks a master without slots whose keys must not be dropped.
	HasKeys bool
	// Leaving marks a node that is to give up its copy.
	Leaving bool
}

// domain names what fails together with the node.
func (n *Node) domain() string { return cmp.Or(n.Zone, n.Host) }

// Goal is how many shards a cluster should have, and how many replicas each.
type Goal struct{ Shards, Replicas int }

// Action is what a Step has its node do.
type Action int

// The actions.
const (
	// Join is to replicate the step's Master.
	Join Action = iota + 1
	// Release is to drop a copy, and become a spare: an empty master without replicas.
	Release
	// Lead is to take over from one's master by a failover that loses nothing.
	Lead
	// Give is to move some slots away; see [Plan.Batch].
	Give
)

// Step is one change, which falls to one node.
type Step struct {
	Action       Action
	Node, Master string
	// Text says what happens, and why.
	Text string
}

// shard is a master and its living replicas.
type shard struct {
	master   *Node
	replicas []*Node
}

func (s *shard) copies() []*Node { return append([]*Node{s.master}, s.replicas...) }

// size counts the copies that are to stay.
func (s *shard) size() (staying int) {
	for _, n := range s.copies() {
		if !n.Leaving {
			staying++
		}
	}
	return staying
}

// lagging returns a replica that is not in sync, or nil.
func (s *shard) lagging() *Node {
	if i := slices.IndexFunc(s.replicas, func(n *Node) bool { return !n.InSync }); i >= 0 {
		return s.replicas[i]
	}
	return nil
}

func (s *shard) with(n *Node) *shard {
	return &shard{s.master, append(slices.Clip(s.replicas), n)}
}

// closeness is the cost of having two copies of one shard on these nodes. One
// shared zone outweighs all the shared hosts that a shard can have.
func closeness(a, b *Node) (cost int) {
	if a.Zone == b.Zone {
		cost += 128
	}
	if a.Host == b.Host {
		cost++
	}
	return cost
}

// crowding is what a node adds to the cost of a shard, of which it may be a copy already.
func (s *shard) crowding(n *Node) (cost int) {
	for _, other := range s.copies() {
		if other != n && !other.Leaving {
			cost += closeness(n, other)
		}
	}
	return cost
}

// least returns the item with the lowest key, and the first of several such.
func least[T any](items []T, key func(T) []int) T {
	best, bestKey := items[0], key(items[0])
	for _, item := range items[1:] {
		if k := key(item); slices.Compare(k, bestKey) < 0 {
			best, bestKey = item, k
		}
	}
	return best
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
