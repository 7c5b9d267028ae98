// Package msg is the vocabulary of the control plane: what its machines
// (topology, gossip, failure, election, replication and the planner) hear, tell each other,
// and ask of the world.
//
// A machine does no I/O and reads no clock. A node runs each inside an actor;
// the simulator runs the same machines on a virtual clock, network and disk.
// Messages are never changed once they have been handed over.
package msg

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// Machine is a pure state machine.
type Machine interface {
	// Step applies one message.
	Step(now time.Time, in Message)
	// Flush does what has become due and returns the effects of all steps since
	// the last call, to be carried out in order. It must be called once at the
	// start, soon after any Step, and at the time that it returns.
	Flush(now time.Time) (effects []Effect, wake time.Time)
}

// Message is an input of a machine.
type Message interface{ message() }

// Effect is an output of a machine.
type Effect interface{ effect() }

type (
	input  struct{}
	output struct{}
)

func (input) message() {}
func (output) effect() {}

// Role names one of the machines.
type Role uint8

// The roles.
const (
	Topology Role = iota
	Gossip
	Failure
	Election
	// InSync is the replication machine.
	InSync
	// Planner runs only on a node that has a Shape.
	Planner
	// Roles is their number.
	Roles
)

// String returns the name of the role's actor.
func (r Role) String() string {
	return [...]string{"topology", "gossip", "failure", "election", "insync", "planner"}[r]
}

// Env is what a machine is given in place of the real world.
type Env struct {
	Config Config
	Log    hclog.Logger
	// Rand belongs to one machine.
	Rand *rand.Rand
	// Replication reads the data plane's state without blocking.
	Replication func() Replication
	// HasKeys does too. It is slow, and is asked only where a planner runs.
	HasKeys func() bool
}

// RandomID returns 40 hex digits, the form of a node's or a shard's id.
func (e *Env) RandomID() string {
	return fmt.Sprintf("%016x%016x%08x", e.Rand.Uint64(), e.Rand.Uint64(), e.Rand.Uint32())
}

// Config holds the values of the cluster-* keys.
type Config struct {
	NodeTimeout time.Duration
	// PingInterval, if not zero, replaces the one derived from NodeTimeout.
	PingInterval time.Duration
	// Announce is this node's address. Without an IP, it is learnt from peers.
	Announce   cluster.Address
	ForClients bus.ClientAddress
	Name       string
	PublicKey  cluster.PublicKey
	// TLS puts the TLS port first in messages and in nodes.conf.
	TLS bool
	// Endpoint is ip, hostname or unknown-endpoint.
	Endpoint string
	HasSeeds bool
	// ReplicaOf is the master of a standalone node. Its IP, which may be a host name, is empty if there is none.
	ReplicaOf cluster.Address
	// Standalone is cluster-enabled no.
	Standalone bool
	// Shape is zero unless the node takes its place on its own.
	Shape cluster.Shape
	// ForgetAfter is how long such nodes remember a dead one that has been replaced.
	ForgetAfter  time.Duration
	SlotsPerMove int
	Zone         string
	Priority     uint32
	Leaving      bool
	// Shared is the digest of what the node has for the whole cluster.
	Shared uint64

	RequireFullCoverage   bool
	FastFailover          bool
	TrustRestoredData     bool
	NoFailover            bool
	AllowReplicaMigration bool
	MigrationBarrier      int
	ValidityFactor        int

	// AckNone is replica-ack none, and AckTimeout is replica-ack-timeout.
	AckNone    bool
	AckTimeout time.Duration
}

// Plans reports whether the node runs a planner.
func (c Config) Plans() bool { return c.Shape != cluster.Shape{} }

// Replication is where a node stands in its shard's history.
type Replication struct {
	// ID names the history, and Offset is how much of it this node has applied.
	// A master that restarts with data from disk reports the id and offset
	// saved with that data, as ID or as PreviousID.
	ID     string
	Offset int64
	// PreviousID, if set, is the history that this one continues from PreviousOffset.
	PreviousID     string
	PreviousOffset int64
	// Synced tells whether a replica holds a whole copy of its present master's
	// shard. It survives a failover inside the shard, but not a move to another.
	Synced bool
	// LinkDown is how long a replica has been without its master; zero while linked.
	LinkDown time.Duration
	// Loading is set while the node reads its data from disk or from its master.
	Loading bool
	// Copy is the ID of the node's commitlog.Copy.
	Copy uint64
	// Journaled tells that the data was loaded from append-only files that this
	// node was keeping up when it stopped. It is then what the node had, but for the end.
	Journaled bool
}

// Standing is what its shard's record says of a replica.
type Standing uint8

// The standings. Unguarded is that of every replica while the promise is off.
const (
	Unguarded Standing = iota
	Member
	Excluded
)

// Objection returns why a replica in this state must not campaign on its own,
// or "" if it may. Staleness is no objection when the master has even less.
func (r Replication) Objection(c Config, standing Standing, masterYields bool) string {
	// The master is silent for one timeout before anyone may campaign, and may
	// have been idle for one replication ping before that.
	const replicationPing = 10 * time.Second
	stale := c.ValidityFactor > 0 && (r.LinkDown-replicationPing-c.NodeTimeout)/time.Duration(c.ValidityFactor) > c.NodeTimeout
	switch {
	case c.NoFailover:
		return "cluster-replica-no-failover is set"
	case standing == Member:
		return ""
	case standing == Excluded:
		return "it is not in the in-sync set, so it may lack writes that were acknowledged"
	case !r.Synced || r.Loading:
		return "it has never finished a sync with its master"
	case stale && !masterYields:
		return "it has been without its master for longer than cluster-replica-validity-factor allows"
	}
	return ""
}

// Configure gives every machine new settings.
type Configure struct {
	input
	Config Config
}

// Outbox collects a machine's effects and the time at which it next has work.
type Outbox struct {
	effects []Effect
	wake    time.Time
}

// Add queues an effect.
func (o *Outbox) Add(e Effect) { o.effects = append(o.effects, e) }

// Tell queues a message for another machine.
func (o *Outbox) Tell(to Role, m Message) { o.Add(Tell{To: to, Message: m}) }

// WakeBy brings the next wake-up forward to t.
func (o *Outbox) WakeBy(t time.Time) {
	if t.Before(o.wake) {
		o.wake = t
	}
}

// Due reports whether the wake-up time has come, and if so sets the next one
// to idle from now.
func (o *Outbox) Due(now time.Time, idle time.Duration) bool {
	if now.Before(o.wake) {
		return false
	}
	o.wake = now.Add(idle)
	return true
}

// Drain returns what Machine.Flush returns.
func (o *Outbox) Drain() ([]Effect, time.Time) {
	effects := o.effects
	o.effects = nil
	return effects, o.wake
}
