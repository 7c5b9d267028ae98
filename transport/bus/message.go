// Package bus encodes and decodes the binary messages of Redis's cluster bus.
//
// What Encode writes is read by Redis 7.0 and later and by Valkey. Troupe adds
// facts of its own in header bytes that those servers ignore, and in extensions
// that should be sent only to other Troupe nodes. Decode accepts any input,
// allocates in proportion to it, and returns only text that is safe to write
// into nodes.conf.
package bus

import (
	"strconv"
	"time"
)

// IDLen is the length of a node, shard or replication id.
const IDLen = 40

// Type says what a message is for.
type Type uint16

// The types of message.
const (
	Ping Type = iota
	Pong
	Meet
	Fail
	Publish
	AuthRequest
	AuthAck
	Update
	ManualStart
	Module
	PublishShard
	// TypeCount is the number of known types.
	TypeCount
)

// String returns the name that CLUSTER INFO uses.
func (t Type) String() string {
	if t >= TypeCount {
		return "type-" + strconv.Itoa(int(t))
	}
	return [...]string{"ping", "pong", "meet", "fail", "publish", "auth-req", "auth-ack", "update", "mfstart", "module", "publishshard"}[t]
}

// Heartbeat reports whether the type carries its sender's configuration and gossip.
func (t Type) Heartbeat() bool { return t <= Meet }

// NodeFlags describe the sender, or a node in gossip.
type NodeFlags uint16

// The node flags that every server agrees on.
const (
	Master     NodeFlags = 1 << 0
	Replica    NodeFlags = 1 << 1
	Suspected  NodeFlags = 1 << 2
	Failed     NodeFlags = 1 << 3
	Myself     NodeFlags = 1 << 4
	Handshake  NodeFlags = 1 << 5
	NoAddress  NodeFlags = 1 << 6
	NoFailover NodeFlags = 1 << 9
)

// IsValkey is a flag in the header of Valkey 8 and later, for a feature that Redis lacks.
const IsValkey NodeFlags = 1 << 11

// Slots is a bitmap of the 16384 slots, slot 0 in the lowest bit of word 0.
type Slots [256]uint64

// Message is one frame. The fields after Header belong to the types they name.
type Message struct {
	Type Type
	Header
	// Brief leaves out all of a Publish's or PublishShard's header but the
	// sender, which saves 2 KB. Only Troupe reads such frames.
	Brief bool

	// Gossip and Extensions are for Ping, Pong and Meet.
	Gossip     []Gossip
	Extensions Extensions

	// About is the node that a Fail or an Update speaks of.
	About      string
	AboutEpoch uint64
	AboutSlots *Slots

	// Channel is for Publish and PublishShard, ModuleID for Module, and Payload
	// for all three. In a decoded message they point into the frame.
	Channel, Payload []byte
	ModuleID         uint64
}

// Header is what every message says of its sender.
type Header struct {
	Sender       string
	CurrentEpoch uint64
	// ConfigEpoch and Slots are the master's if the sender is a replica.
	// Nil Slots are encoded as none.
	ConfigEpoch uint64
	Slots       *Slots
	MasterID    string
	Offset      int64
	// IP is empty unless the sender announces one.
	IP string
	// Port is the TLS port in a TLS cluster, and OtherPort then the plain one.
	Port, OtherPort, BusPort uint16
	Flags                    NodeFlags
	ClusterDown              bool
	// Paused marks Offset as final during a manual failover.
	Paused bool
	// ForceAck asks for a vote although the master has not failed.
	ForceAck bool
	// ReadsExtensions invites the receiver to send extensions.
	ReadsExtensions bool
	Troupe          Troupe
}

// KnowsClientAddresses reports whether the sender writes and reads Extensions.ForClients.
func (h *Header) KnowsClientAddresses() bool { return h.Flags&IsValkey != 0 || h.Troupe.Has(IsTroupe) }

// Troupe is the part of a header that only Troupe nodes write.
type Troupe struct {
	// Marks is zero in a message from Redis or Valkey.
	Marks Marks
	// Seq orders the messages of one Run of a process, across its links.
	Run, Seq uint32
	// Echo is the Seq of the ping that a pong answers.
	Echo uint32
	// Roster is a digest of the ids that the sender knows.
	Roster uint32
	// Promise, in a pong, is how long its sender will not vote to replace the
	// pinger. It is zero when the sender renews no lease.
	Promise time.Duration
}

// Marks are Troupe's header flags.
type Marks uint16

// The marks.
const (
	IsTroupe     Marks = 1 << iota
	Transient          // the link is for a handshake or a seed, and may close at once
	Stranger           // the sender does not know the node that it answers
	Unsynced           // a replica without a whole copy of its shard
	Unfit              // a replica that will not campaign
	Recovering         // a restarted master that serves nothing yet
	Yielding           // a restarted master that wants to be replaced
	_                  // Troupe 0.1 sets it on a replica that campaigns
	KeepsRecords       // the sender knows of in-sync sets, as Troupe 0.1 does not
	Excluded           // its copy is not in the in-sync set
	Stalled            // a master that cannot commit
	Dropping           // a master that has proposed a smaller in-sync set, which is not saved yet
	Standalone         // the sender has cluster-enabled no
	readsDeltas        // the sender's end of the link has a Codec, and only that sees the mark
)

// Has reports whether any of the marks is set.
func (t Troupe) Has(marks Marks) bool { return t.Marks&marks != 0 }

// Gossip is what the sender knows of a third node.
type Gossip struct {
	ID, IP string
	// PingSent and PongReceived are Unix times in seconds, or zero.
	PingSent, PongReceived   uint32
	Port, OtherPort, BusPort uint16
	Flags                    NodeFlags
}

// Extensions follow the gossip.
type Extensions struct {
	Hostname, Name, ShardID string
	Forgotten               []Ban
	// ForClients is for Valkey and Troupe. Redis would misread it.
	ForClients ClientAddress

	// The rest are Troupe's own.

	// Unbanned are forgotten nodes that an operator has introduced again.
	Unbanned []string
	// Moves are the open migrations that a master shares with its replicas.
	Moves []Move
	// History is what a replica holds, told to a master that has restarted.
	History, PreviousHistory string
	// Copy names that data, which shares PreviousHistory up to PreviousOffset.
	Copy           uint64
	PreviousOffset int64
	// LinkKey goes from a master to a replica.
	LinkKey [16]byte
	// PublicKey checks the signatures of the sender's present process.
	PublicKey [32]byte
	// Registers holds that of the sender's shard first, if at all.
	Registers []Register
	Profile   *Profile
}

// ClientAddress is what cluster-announce-client-* say. Any part may be unset.
type ClientAddress struct {
	IPv4, IPv6    string
	Port, TLSPort uint16
}

// Ban keeps a forgotten node out.
type Ban struct {
	ID      string
	Seconds uint64
}

// Move is an open migration of one slot.
type Move struct {
	Slot      int
	Importing bool
	Peer      string
}

// ValidID reports whether id is 40 digits or lower-case letters.
func ValidID(id string) bool {
	for i := range len(id) {
		if c := id[i]; (c < '0' || c > '9') && (c < 'a' || c > 'z') {
			return false
		}
	}
	return len(id) == IDLen
}
