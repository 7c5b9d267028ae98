package msg

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// LinkID names a link for the life of a process. Topology numbers the links
// that it dials from 1 up; whoever accepts links numbers them from -1 down.
type LinkID int64

// Inbound reports whether the peer dialled the link.
func (id LinkID) Inbound() bool { return id < 0 }

// LinkUp tells topology that a link has connected.
type LinkUp struct {
	input
	Link              LinkID
	LocalIP, RemoteIP string
}

// Packet gives topology a message from a link.
type Packet struct {
	input
	Link    LinkID
	Message *bus.Message
}

// LinkDown tells topology that a link has closed or could not connect.
type LinkDown struct {
	input
	Link LinkID
	Err  error
}

// Visit asks topology to show itself at a seed's bus address.
type Visit struct {
	input
	Addr string
}

// SeedsFound comes ahead of the visits of one FindSeeds.
type SeedsFound struct {
	input
	// Needed holds the addresses at which nodes must answer before a shard forms. A name that led nowhere stands for itself.
	Needed []string
}

// Drained answers Pause: writes have stopped at Offset.
type Drained struct {
	input
	Pause  int
	Offset int64
}

// Tell passes a message to another machine of the same node.
type Tell struct {
	output
	To      Role
	Message Message
}

// Save replaces nodes.conf. No later effect may happen until it is synced.
type Save struct {
	output
	Data []byte
}

// Show publishes a view to the data plane.
type Show struct {
	output
	View *cluster.View
}

// Lease sets the times until which a master may serve.
type Lease struct {
	output
	// Until is how long a majority of the masters stands behind it, and
	// Unreplaced how long no in-sync replica will take its place.
	Until, Unreplaced time.Time
}

// Dial opens a link.
type Dial struct {
	output
	Link LinkID
	Addr string
}

// Route names the link on which other traffic, such as PUBLISH, reaches a peer.
type Route struct {
	output
	Link LinkID
	Peer string
}

// Send queues a message on a link.
type Send struct {
	output
	Link    LinkID
	Message *bus.Message
}

// Hangup closes a link.
type Hangup struct {
	output
	Link LinkID
}

// FindSeeds asks for cluster-seeds to be resolved, SeedsFound, and a Visit to each address.
type FindSeeds struct{ output }

// Pause stops writes and asks for Drained with the same number.
type Pause struct {
	output
	Number int
}

// Resume ends a Pause.
type Resume struct{ output }

// Reply answers a Request.
type Reply struct {
	output
	To     chan<- Result
	Result Result
}
