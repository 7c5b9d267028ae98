package plugins

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/transport/resp"
)

// Host is the node as one plugin sees it. It is safe for concurrent use, also
// in handlers unless a method says otherwise.
type Host interface {
	// Logger is the node's log, under the plugin's name.
	Logger() hclog.Logger
	// Setting returns the current value of any configuration key.
	Setting(name string) (value string, ok bool)
	// MaxBulkLen is the longest string that a command may create.
	MaxBulkLen() int64
	// Busy makes every new command that lacks AllowBusy fail with err, until
	// the returned function is called. It is for a script that overruns.
	Busy(err error) (done func())

	// Run runs a command in database 0 of this node with every permission, and writes its
	// answer, which may be an error or a redirect, to reply. It is for actors,
	// subscribers and routes; in a handler it fails, and Call.Invoke is the way. It returns once the
	// answer is committed. After an error the command may or may not have run.
	Run(ctx context.Context, reply *resp.Writer, args ...string) error

	// Cluster runs commands on other nodes too.
	Cluster() Cluster
	// Changes follows the node's keys.
	Changes() Changes
	// Plugin returns another plugin of this node by its name, or nil. It has started if this one Requires it.
	Plugin(name string) Plugin

	// Authorize checks a user's password and, if a command line is given, that
	// the user may run it. An empty user is the default one. ACL LOG shows refusals.
	Authorize(user, password string, commandLine ...string) error

	// OnKeyEvent, OnClusterEvent and OnMessage subscribe, from Start. All of a
	// plugin's subscribers run in order in one actor, so they hold up no slot.
	// If they fall too far behind, events are dropped and counted in Missed. The
	// newest is always kept, so that they are told. A [Feed] drops nothing.
	// A master tells of a key event only once its write is committed.
	OnKeyEvent(func(KeyEvent))
	OnClusterEvent(func(ClusterEvent))
	OnMessage(func(Message))
	// Send sends payload over the bus to the same plugin on a Troupe peer, or
	// on all of them if nodeID is empty. It arrives at most once, and in order.
	Send(nodeID string, payload []byte) error

	Spawner

	// Topology returns the cluster as this node sees it.
	Topology() Topology
	// Moves lists the open key-by-key migrations of this node's shard, and then
	// this node's running and recent atomic moves, the newest first.
	Moves() []Move
	// MoveSlots starts an atomic move of slots that this node owns to another
	// master. Moves tells how it goes on. A handler must not call it.
	MoveSlots(slots []SlotRange, toNodeID string) error
	// Slots describes the slots that hold keys here or have had commands.
	Slots() []SlotStats
	// Commands describes the commands that have been used.
	Commands() []CommandStats
	// Actors returns the root of the node's tree of actors.
	Actors() ActorInfo
	// Info returns the fields of some sections of INFO, or of the default ones.
	Info(sections ...string) map[string]string
	// Metrics returns the metrics that the node and its plugins declare.
	Metrics() []Metric
}

// KeyEvent is a keyspace notification, whatever notify-keyspace-events says.
// Misses and the event "new" are left out.
type KeyEvent struct {
	Class EventClass
	// Event is such as "set", "del" or "expired".
	Event, Key string
	Database   int
	// Missed counts the key events that were dropped just before this one.
	Missed int64
}

// ClusterEvent is a change in the cluster, as this node learns of it.
type ClusterEvent struct {
	Kind ClusterEventKind
	Time time.Time
	// Node is the id of the node that it happened to, or that got the slots.
	Node string
	// From is the replaced master, or the slots' last owner. It may be empty.
	From  string
	Slots []SlotRange
	// Missed counts the cluster events that were dropped just before this one.
	Missed int64
}

// ClusterEventKind says what a ClusterEvent is about.
type ClusterEventKind string

// The kinds of cluster event. ClusterUp and ClusterDown are about this node's own state.
const (
	NodeJoined    ClusterEventKind = "joined"
	NodeForgotten ClusterEventKind = "forgotten"
	NodeFailed    ClusterEventKind = "failed"
	NodeRecovered ClusterEventKind = "recovered"
	NodePromoted  ClusterEventKind = "promoted"
	SlotsMoved    ClusterEventKind = "slots moved"
	ClusterUp     ClusterEventKind = "cluster up"
	ClusterDown   ClusterEventKind = "cluster down"
)

// Message is what the same plugin on another node sent.
type Message struct {
	From    string
	Payload []byte
	// Missed counts the messages that were dropped here just before this one.
	Missed int64
}
