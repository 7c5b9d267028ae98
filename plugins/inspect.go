package plugins

import "time"

// Topology is the cluster as one node sees it.
type Topology struct {
	// Myself is that node's id.
	Myself string
	// Up tells whether it serves keys.
	Up    bool
	Epoch uint64
	// Nodes is ordered by id.
	Nodes []Node
	// Reason says why the promise of that node's own shard is off or waiting, and
	// WaitingFor holds the ids of the nodes that it waits for.
	Reason     string
	WaitingFor []string
}

// Promise is the state of a shard's promise that no reply is undone.
type Promise string

const (
	// PromiseOn holds while replies wait for the in-sync set, and only its members can be elected.
	PromiseOn Promise = "on"
	// PromiseOff holds while the shard replicates as Redis does.
	PromiseOff Promise = "off"
	// PromiseWaiting holds while the shard answers nothing, because that might undo a reply.
	PromiseWaiting Promise = "waiting"
)

// Node is one member of a cluster.
type Node struct {
	ID string
	// Shard is the id that a master shares with its replicas. It outlasts failovers and moves.
	Shard string
	// Addr is where clients reach it, and Name its cluster-announce-human-nodename.
	Addr, Name string
	// Zone is its availability-zone.
	Zone string
	// Master is the id of the node that it replicates, or empty.
	Master string
	Slots  []SlotRange
	// Suspected means that it is silent towards this node, and Failed towards a majority.
	Suspected, Failed bool
	// Troupe is false for a Redis or Valkey node.
	Troupe bool
	// NoFailover marks a node that never stands for election on its own.
	NoFailover bool
	// InSync tells that it is in its shard's in-sync set.
	InSync bool
	// Promise is that of its shard. It is empty if the node knows of none: Redis, Valkey and older Troupe.
	Promise Promise
	// Offset is its place in its shard's stream of writes, in bytes. Lag is
	// how far a replica is behind. Other nodes' figures come by gossip.
	Offset, Lag int64
}

// SlotRange is a run of slots, both ends included.
type SlotRange struct{ First, Last int }

// SlotStats describes one slot on one node.
type SlotStats struct {
	Slot        int
	Keys, Bytes int64
	// Commands counts the commands that the slot has run for clients, and so no
	// redirects. A script is one. It wraps around, so use differences.
	Commands uint32
}

// CommandStats counts the calls of one command since CONFIG RESETSTAT.
type CommandStats struct {
	// Name is such as "get" or "config|set".
	Name                    string
	Calls, Rejected, Failed int64
	Time                    time.Duration
	// Within gives, for each of some durations, the calls that took less.
	Within map[time.Duration]int64
}

// ActorInfo is an actor and its children. Numbered siblings, such as the slots
// or the sessions, are shown as one.
type ActorInfo struct {
	Name string
	// Count is how many actors it stands for.
	Count int
	// Queued is how many messages wait for the slots or for a plugin's subscribers.
	Queued   int
	Children []ActorInfo
}

// Metric is a figure for monitoring.
type Metric struct {
	// Name is in Prometheus's style, without the prefix "troupe_".
	Name, Help string
	// Counter tells that the figure only grows.
	Counter bool
	// Labels names the label values that Collect passes.
	Labels []string
	// Collect calls add for each series. It may run at any time.
	Collect func(add func(value float64, labelValues ...string))
}

// Move is a transfer of slots between two masters.
type Move struct {
	// ID is the same at both ends of an atomic move, and Updated is when its state last changed.
	ID      string
	Updated time.Time

	Slots []SlotRange
	// Source and Target are node ids.
	Source, Target string
	// Atomic is false for a slot that is migrated key by key.
	Atomic bool
	// State is "migrating" or "importing" for such a slot, and otherwise the
	// state that CLUSTER GETSLOTMIGRATIONS shows.
	State string
	// Done tells that an atomic move has ended. Failure says why, unless it succeeded.
	Done    bool
	Failure string
}
