// Package cluster describes a cluster as one node sees it.
//
// A View never changes, so any goroutine may read it without a lock. The
// topology actor publishes a new one after every change.
package cluster

import (
	"slices"
	"strings"

	"github.com/troupekv/troupe/keyspace/hashslot"
)

// Range is a run of slots with one owner, both ends included.
type Range struct {
	First, Last int
	Owner       string
}

// Move is an open key-by-key migration of one slot, to or from this node's shard.
type Move struct {
	Slot int
	// Importing tells whether Peer is the source or the target.
	Importing bool
	Peer      string
}

// Layout is what a View is made from.
type Layout struct {
	// Nodes has exactly one node with the flag Myself.
	Nodes []*Node
	// Ranges and Moves are in slot order and name only members of Nodes.
	Ranges       []Range
	Moves        []Move
	CurrentEpoch uint64
	// Up is the cluster_state of CLUSTER INFO.
	Up bool
	// Recovering marks a restarted master that has yet to learn whether a
	// replica has newer data. It serves neither clients nor syncs; Up is false.
	Recovering bool
	Promise    Promise
	// Standalone marks a server with cluster-enabled no. Its shard has every slot.
	Standalone bool
	// Alone marks a standalone server without a bus, which only REPLICAOF joins to others.
	Alone bool
	// Digest stands for all that a planner decides by. It is zero on a node without one.
	Digest uint32
	// SilentSeeds holds the seeds at which no node has answered. It is kept up only until some node has slots.
	SilentSeeds []string
}

// View is an immutable picture of the cluster. Only Replicas allocates, and
// the caller must not change a returned slice.
type View struct {
	layout    Layout
	myself    *Node
	master    *Node
	served    SlotSet
	moving    SlotSet
	byID      map[string]*Node
	migrating map[int]*Node
	importing map[int]*Node
	handovers []int
	owners    []*Node // of layout.Ranges
	masters   int
	voters    int
}

// NewView indexes a layout, which it keeps.
func NewView(layout Layout) *View {
	slices.SortFunc(layout.Nodes, func(a, b *Node) int { return strings.Compare(a.ID, b.ID) })
	v := &View{layout: layout, byID: make(map[string]*Node, len(layout.Nodes))}
	for _, n := range layout.Nodes {
		v.byID[n.ID] = n
		if n.OwnsSlots() {
			v.masters++
		}
		if n.Votes() {
			v.voters++
		}
		if n.Is(Myself) {
			v.myself = n
		}
	}
	v.master = v.byID[v.myself.MasterID]
	v.owners = make([]*Node, len(layout.Ranges))
	for i, r := range layout.Ranges {
		v.owners[i] = v.byID[r.Owner]
		if v.owners[i] == v.myself {
			v.served.AddRange(r.First, r.Last)
		}
	}
	v.indexMoves()
	return v
}

func (v *View) indexMoves() {
	if len(v.layout.Moves) == 0 {
		return
	}
	v.migrating, v.importing = map[int]*Node{}, map[int]*Node{}
	moves := v.layout.Moves
	v.layout.Moves = nil
	for _, m := range moves {
		if v.byID[m.Peer].ShardID == v.myself.ShardID {
			v.handovers = append(v.handovers, m.Slot)
			continue
		}
		v.layout.Moves = append(v.layout.Moves, m)
		v.moving.Add(m.Slot)
		if m.Importing {
			v.importing[m.Slot] = v.byID[m.Peer]
		} else {
			v.migrating[m.Slot] = v.byID[m.Peer]
		}
	}
}

// Myself returns the node whose view this is.
func (v *View) Myself() *Node { return v.myself }

// MyMaster returns the node that this one replicates, or nil.
func (v *View) MyMaster() *Node { return v.master }

// Nodes returns every known node, ordered by ID.
func (v *View) Nodes() []*Node { return v.layout.Nodes }

// Node returns the node with the given ID, or nil.
func (v *View) Node(id string) *Node { return v.byID[id] }

// Replicas returns the replicas of the given master, failed ones included.
func (v *View) Replicas(id string) []*Node {
	var replicas []*Node
	for _, n := range v.layout.Nodes {
		if n.Is(Replica) && n.MasterID == id {
			replicas = append(replicas, n)
		}
	}
	return replicas
}

// Serves reports whether this node owns the slot. A replica owns none.
func (v *View) Serves(slot int) bool { return v.served.Has(slot) }

// ShardOwns reports whether this node or its master owns the slot.
func (v *View) ShardOwns(slot int) bool {
	return v.Serves(slot) || v.master != nil && v.Owner(slot) == v.master
}

// Owner returns the master that owns the slot, or nil.
func (v *View) Owner(slot int) *Node {
	if v.served.Has(slot) {
		return v.myself
	}
	i, _ := slices.BinarySearchFunc(v.layout.Ranges, slot, func(r Range, slot int) int { return r.Last - slot })
	if i == len(v.owners) || v.layout.Ranges[i].First > slot {
		return nil
	}
	return v.owners[i]
}

// Ranges returns the owned slots in order, as the longest possible runs.
func (v *View) Ranges() []Range { return v.layout.Ranges }

// Slots returns the slots that the given node owns.
func (v *View) Slots(id string) SlotSet {
	var set SlotSet
	for _, r := range v.layout.Ranges {
		if r.Owner == id {
			set.AddRange(r.First, r.Last)
		}
	}
	return set
}

// MigratingTo returns the target of an open migration of the slot, or nil.
// A replica knows its master's migrations.
func (v *View) MigratingTo(slot int) *Node {
	if !v.moving.Has(slot) {
		return nil
	}
	return v.migrating[slot]
}

// ImportingFrom returns the source of an open import of the slot, or nil.
func (v *View) ImportingFrom(slot int) *Node {
	if !v.moving.Has(slot) {
		return nil
	}
	return v.importing[slot]
}

// Moves returns the open migrations in slot order.
func (v *View) Moves() []Move { return v.layout.Moves }

// Handovers returns one slot of each atomic move whose slots may be changing
// hands, to or from this shard. A master records that as a migration with itself,
// which is saved and inherited like any other, but is not among Moves.
func (v *View) Handovers() []int { return v.handovers }

// CurrentEpoch returns the highest epoch that this node has heard of.
func (v *View) CurrentEpoch() uint64 { return v.layout.CurrentEpoch }

// Up reports whether the cluster's state is ok; otherwise keys get CLUSTERDOWN.
func (v *View) Up() bool { return v.layout.Up }

// Recovering reports whether this node is a restarted master that still waits
// to hear from its replicas. It must not serve a sync meanwhile.
func (v *View) Recovering() bool { return v.layout.Recovering }

// Standalone reports whether the node shows itself to clients as a server without a cluster.
func (v *View) Standalone() bool { return v.layout.Standalone }

// Alone reports whether the node has no bus, so that nothing replaces it.
func (v *View) Alone() bool { return v.layout.Alone }

// Digest changes with all that a planner decides by.
func (v *View) Digest() uint32 { return v.layout.Digest }

// SilentSeeds returns the seeds that have yet to answer a node which is forming its shard.
func (v *View) SilentSeeds() []string { return v.layout.SilentSeeds }

// Mode is what INFO and HELLO call that.
func (v *View) Mode() string {
	if v.Standalone() {
		return "standalone"
	}
	return "cluster"
}

// Promise returns the state of this node's shard.
func (v *View) Promise() Promise { return v.layout.Promise }

// Covered reports whether every slot has an owner.
func (v *View) Covered() bool {
	owned := 0
	for _, r := range v.layout.Ranges {
		owned += r.Last - r.First + 1
	}
	return owned == hashslot.Count
}

// Size returns the number of masters that own slots.
func (v *View) Size() int { return v.masters }

// Quorum returns how many voters make a majority.
func (v *View) Quorum() int { return v.voters/2 + 1 }

// IsForeign reports whether no client can reach a slot's keys in this shard,
// because another owns the slot. Such keys are on their way in or out.
func (v *View) IsForeign(slot int) bool {
	owner := v.Owner(slot)
	return owner != nil && owner != v.Myself() && owner != v.MyMaster() && v.ImportingFrom(slot) == nil
}

// ReplacedSince reports whether this node was a master in an earlier view, and another has taken its place.
func (v *View) ReplacedSince(earlier *View) bool {
	was, is := earlier.Myself(), v.Myself()
	return was.Is(Master) && is.Is(Replica) && was.ShardID == is.ShardID
}
