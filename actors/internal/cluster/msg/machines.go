package msg

import (
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// What topology tells the other machines.

// Viewed carries each new view, ahead of any message that depends on it.
type Viewed struct {
	input
	View *cluster.View
}

// Heard passes on a message from a known peer.
type Heard struct {
	input
	Message *bus.Message
	// Answer marks a pong that answers this node's ping.
	Answer bool
	// Outdated marks a heartbeat that a newer one has overtaken.
	Outdated bool
}

// Asked says that a peer owes this node an answer from now on.
type Asked struct {
	input
	Peer string
}

// Lost says that the link to a peer has closed or could not connect.
type Lost struct {
	input
	Peer string
}

// Gone says that a peer has closed its links and refuses new ones.
type Gone struct {
	input
	Peer string
}

// Campaigning says that requests for votes have left.
type Campaigning struct {
	input
	Epoch uint64
}

// StartManual starts a manual failover. Unless it is forced, the master has
// been asked to pause.
type StartManual struct {
	input
	Force bool
}

// What the other machines propose to topology, which checks each again.

// Probe proposes a ping, on a new link if there is none or Rebuild is set.
type Probe struct {
	input
	Peer    string
	Rebuild bool
}

// Suspect proposes PFAIL for a peer that has sent nothing after Since.
type Suspect struct {
	input
	Peer   string
	Since  time.Time
	Reason string
}

// MarkFailed proposes FAIL.
type MarkFailed struct {
	input
	Peer    string
	Reports int
}

// ClearFailed proposes to clear FAIL.
type ClearFailed struct {
	input
	Peer   string
	Reason string
}

// Campaign proposes to ask for votes to replace Master.
type Campaign struct {
	input
	Master string
	// Forced is a manual failover that does without the master.
	Manual, Forced bool
}

// Promote proposes to take the master's place with the votes of an epoch.
type Promote struct {
	input
	Epoch  uint64
	Voters []string // in order
}

// Adopt proposes that this spare replica leave From for Orphan.
type Adopt struct {
	input
	From, Orphan string
}
