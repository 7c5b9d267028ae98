package msg

import "github.com/troupekv/troupe/actors/internal/cluster"

// Planned is a planner's proposal. Topology drops it unless its layout still has the digest.
type Planned struct {
	input
	Digest uint32
	Change Change
	// Reason is for the log.
	Reason string
}

// Outdated tells the planner that its proposal was dropped.
type Outdated struct{ input }

// Change is one of the types below.
type Change interface{ change() }

type planned struct{}

func (planned) change() {}

// Found has this node take every slot.
type Found struct{ planned }

// Join has this node, which has no slots, replicate Master.
type Join struct {
	planned
	Master string
}

// Release has this replica drop its data and become a master without slots.
type Release struct{ planned }

// Lead has this replica begin a failover that loses nothing.
type Lead struct{ planned }

// Retire forgets a node that nothing depends on.
type Retire struct {
	planned
	Peer string
}

// MoveSlots asks for an atomic move of some of this node's slots, and for Moved at its end.
type MoveSlots struct {
	output
	Slots  *cluster.SlotSet
	Target string
}

// Moved tells the planner how its move has ended.
type Moved struct {
	input
	Err error
}

// Activity is what a planner shows to operators. Both clauses are empty once the cluster is as it should be.
type Activity struct {
	output
	// Doing is the next step, whichever node takes it, and why. Waits says what is needed first.
	Doing, Waits string
}
