package control

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/transport"
)

// Options is what the control plane needs from its node.
type Options struct {
	Settings *Settings
	Logger   hclog.Logger
	// Dir holds nodes.conf.
	Dir string
	// Port, TLSPort and BusPort are the ports that the node really listens on.
	Port, TLSPort, BusPort int
	// TLS is tls-cluster: the TLS port is then the one that peers announce first.
	TLS       bool
	PublicKey cluster.PublicKey
	// Transport carries the bus. Spawn listens on BusAddrs, or on the listeners
	// that the transport was given, and Close closes it. A standalone node outside a shard has none.
	Transport transport.Transport
	BusAddrs  []string
	Data      DataPlane
	// Databases is how many the node has, and HasKeys reports whether it holds any key.
	Databases int
	HasKeys   func() bool
	// HasUnplaced, if set, reports whether the node holds restored keys that clients do not see.
	HasUnplaced func() bool
	// MoveSlots moves slots atomically for the planner, and waits for the outcome.
	MoveSlots func(ctx context.Context, slots *cluster.SlotSet, target string) error
	// NewTopology returns topology's machine for the text of nodes.conf, and NewMachine that of any other role.
	NewTopology func(env msg.Env, now time.Time, conf []byte) (Topology, error)
	NewMachine  func(role msg.Role, env msg.Env) msg.Machine
	// Workers runs the actors' goroutines.
	Workers *workers.Group
	// Fatal is told, on an actor's goroutine, that the node must stop. It must not block.
	Fatal func(error)
}

// DataPlane is what the control plane asks of the rest of the node. Nothing
// calls it before Spawn.
type DataPlane interface {
	// Replication is called for every packet. It must not block.
	Replication() Replication

	// OnView is called on topology's goroutine before View returns the new
	// view and before any packet tells of it. It must not block. Everything
	// that follows from a change is up to it: following another master,
	// promotion, dropping the keys of lost slots. A replica that becomes a
	// master without slots was reset, and drops its data.
	OnView(old, next *cluster.View)

	// PauseWrites returns at once, stops writes, and calls drained from any
	// goroutine with the replication offset once all are committed. The offset
	// must not move until ResumeWrites, which follows each PauseWrites once,
	// perhaps before drained, and after OnView if the node was demoted.
	PauseWrites(drained func(offset int64))
	ResumeWrites()
}

// Replication is where a node stands in its shard's history.
type Replication = msg.Replication

// Message is a PUBLISH or SPUBLISH that crosses the bus.
type Message struct {
	Channel, Payload []byte
	// Sharded messages go only to the sender's shard.
	Sharded bool
}

// Stats counts the traffic of the bus and the node's elections.
type Stats struct {
	// Sent and Received count messages by the type names of CLUSTER INFO.
	Sent, Received               map[string]int64
	BytesSent, BytesReceived     int64
	Links                        int
	LinksOverflowed              int64
	ElectionsBegun, ElectionsWon int64
}

// Topology is the machine that writes the views.
type Topology interface {
	msg.Machine
	View() *cluster.View
}
