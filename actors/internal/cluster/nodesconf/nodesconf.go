// Package nodesconf is the format of nodes.conf: that of Redis 7.2, with
// variables of Troupe's own that Redis and Valkey skip.
//
// It reads the files of all three, and of every earlier Troupe. A damaged file
// is refused with its line and the cause. The package does no I/O.
package nodesconf

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// File is all that a node remembers of the cluster across a restart.
type File struct {
	// Nodes has exactly one node with the flag Myself, whose open migrations are Moves.
	Nodes []Node
	Moves []cluster.Move

	CurrentEpoch, LastVoteEpoch uint64
	// ServedHistory is the replication id under which this node last served as master.
	ServedHistory string
	Registers     []bus.Register
}

// Node is one member. A replica is written with its master's epoch, and read with none.
type Node struct {
	cluster.Node
	// Slots are those that it owns, and Unclaimed those of them that it has let go. Either may be nil.
	Slots, Unclaimed *cluster.SlotSet
	// VotedFor is the replica for which this node has lately voted to replace the member.
	VotedFor string

	// These are written for people, and never read.
	PingSent, PongReceived time.Time
	Connected              bool
}

type flagName struct {
	flag cluster.Flags
	name string
}

func flagNames() []flagName {
	return []flagName{
		{cluster.Myself, "myself"}, {cluster.Master, "master"}, {cluster.Replica, "slave"},
		{cluster.Suspected, "fail?"}, {cluster.Failed, "fail"}, {cluster.Handshake, "handshake"},
		{cluster.NoAddress, "noaddr"}, {cluster.NoFailover, "nofailover"},
	}
}
