package msg

import (
	"slices"

	"github.com/troupekv/troupe/transport/bus"
)

// What the data plane tells the replication machine.

// ReplicaLinked says that a replica which has proved its id acknowledges to
// the watermark from now on, for the copy that it has named.
type ReplicaLinked struct {
	input
	Node string
	Copy uint64
}

// ReplicaUnlinked says that the link of a ReplicaLinked has ended. It comes before that node's next one.
type ReplicaUnlinked struct {
	input
	Node string
}

// What topology and the replication machine tell each other.

// Leadership is all that the replication machine knows of the shard. Topology sends it whenever it changes.
type Leadership struct {
	input
	// Tenure is zero unless this node is its shard's master, and sure of it. It changes whenever that begins.
	Tenure int
	// InSyncEpoch is zero while the promise is off. It changes whenever the in-sync set starts afresh, with Members.
	InSyncEpoch int
	Members     []bus.Member
	// Saved is the number of that epoch's latest proposal that a majority has saved.
	Saved int
	// Answering holds the replicas that renew the lease, and so may be members.
	Answering []string
	// Successor is the replica for which writes are paused.
	Successor string
	// Replicated tells that the shard has replicas, in sync or not.
	Replicated bool
	// Stalled tells that the voters have long been out of reach, though a member has to go.
	Stalled bool
}

// Equal reports whether two messages say the same.
func (m Leadership) Equal(other Leadership) bool {
	return m.Tenure == other.Tenure && m.InSyncEpoch == other.InSyncEpoch && m.Saved == other.Saved && slices.Equal(m.Answering, other.Answering) &&
		m.Successor == other.Successor && m.Replicated == other.Replicated && m.Stalled == other.Stalled
}

// ProposeInSync asks for the replicas in the in-sync set to be these. The master already waits for them.
type ProposeInSync struct {
	input
	InSyncEpoch, Number int
	Members             []bus.Member
}

// Fence has a node that may become the only member stop acknowledging, and asks for Fenced with the same number.
type Fence struct {
	input
	Number int
}

// Fenced says that all which the node has is safe without other copies.
type Fenced struct {
	input
	Number int
}

// Unfence ends a Fence.
type Unfence struct{ input }
