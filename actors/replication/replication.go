// Package replication is the actor that copies a shard's writes: it feeds a
// master's replicas, and keeps a replica linked to its master.
//
// The protocol is Redis's, so either end may be a real Redis or Valkey. The
// actor's turn decides roles and admits replicas; sockets are served by
// goroutines that it starts and waits for.
package replication

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/mailbox"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

var (
	errRoleChanged = errors.New("this node's role or history changed")
	errRecovering  = errors.New("this master is not sure to lead its shard")
)

// Options is what replication needs from its node.
type Options struct {
	Data   *data.Plane
	Logger hclog.Logger
	// Workers runs the actor's goroutines.
	Workers               *workers.Group
	BacklogSize, Priority *setting.Int
	// Dir is where a full sync's snapshot is spooled, if it can be.
	Dir func() string
	// Room returns how much more memory data may take. It need not be fast.
	Room func() int64
	// Dial connects to a master, and MasterAddr says where.
	Dial       func(ctx context.Context, addr string) (net.Conn, error)
	MasterAddr func(master *cluster.Node) string
	// Port is the port that this node announces to its master.
	Port func() int
	// ListMaster shows the link to the master among the node's clients.
	ListMaster func(net.Conn) (unlist func())
	// LagLimit returns client-output-buffer-limit for replicas.
	LagLimit func() (hard, soft int64, softFor time.Duration)
	// FollowSetSlot applies a CLUSTER SETSLOT from a Valkey master's stream.
	FollowSetSlot func(slot int, action, nodeID string) error
	// SyncedOffset is how much of the stream is safe on disk, if any.
	SyncedOffset func() (offset int64, ok bool)
	// Copy returns the id of this node's copy, and RenewCopy gives up that id for good.
	Copy      func() uint64
	RenewCopy func() error
	// Follow has a standalone node replicate the server at host:port, or none if that is empty. It returns once the view shows it.
	Follow func(addr string) error
	// Tell passes news to the replication machine. It must not block.
	Tell func(msg.Message)
}

// Replication is one node's replication actor.
type Replication struct {
	Options
	settings settings
	mailbox  mailbox.Mailbox
	counters counters

	// These belong to the actor's turn.
	runner   *exec.Runner
	syncs    map[syncKind]*fullSync
	lastPing time.Time

	// waiters counts the clients in WAIT.
	waiters atomic.Int32
	// askedUpTo is the offset before the latest GETACK.
	askedUpTo atomic.Int64
	// stored wakes a replica's acknowledger.
	stored chan struct{}

	mu    sync.Mutex
	feeds []*feed
	// acknowledged, if someone waits, is closed when a replica reports progress.
	acknowledged chan struct{}
	handshakes   map[int64]*handshake
	link         *link
	standing     standing
	// failover is set while a FAILOVER runs.
	failover *failover
}

type counters struct {
	fullSyncs, partialSyncs, refusedPartials, bytesIn, bytesOut atomic.Int64
}

// The actor's messages.
type (
	// roleChanged comes with a hold on the write gate.
	roleChanged struct {
		old, next *cluster.View
		reopen    func()
	}
	tick    struct{}
	closing struct{}
	// stopFeeding has the replicas reconnect, as they must to learn a new replication id.
	stopFeeding struct{ cause error }
)

// New returns the actor, to be spawned.
func New(options Options) *Replication {
	return &Replication{
		Options: options, settings: newSettings(), syncs: map[syncKind]*fullSync{},
		handshakes: map[int64]*handshake{}, stored: make(chan struct{}, 1),
	}
}

// Manifest declares replication's commands, keys and INFO fields.
func (r *Replication) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name: "replication", Commands: r.commands(), Settings: r.settings.keys(r.reviewRefusals),
		Info:    []plugins.InfoSection{{Name: "Replication", Fields: r.infoFields}, {Name: "Stats", Fields: r.statFields}},
		Metrics: r.metrics(),
	}
}

// Spawn starts the actor as a child of ctx's.
func (r *Replication) Spawn(ctx actor.Context) error {
	r.runner = r.Data.Exec.NewRunner(exec.Client{})
	_, err := ctx.SpawnNamed(r.mailbox.Props(r), "replication")
	return err
}

// Load takes up the role that the node had when it stopped. The data must have been loaded.
func (r *Replication) Load() error {
	view, stream := r.Data.View(), r.Data.Stream
	if view.Myself().Is(cluster.Replica) {
		r.mu.Lock()
		r.setWhole(stream.Offset() > 0 && r.holdsShardOf(view, view.MyMaster()), view.Myself().MasterID)
		r.mu.Unlock()
		r.follow(view.MyMaster())
	} else if stream.Active() {
		// Replicas may have writes that the files lack, so new ones must not pass for those.
		stream.Branch(commitlog.NewID())
	}
	r.Workers.Every("clock", time.Second, func() { r.mailbox.Run(tick{}) })
	r.reviewRefusals()
	return nil
}

// holdsShardOf tells by the keys whether the files are of a master's shard. Without
// any, they may be of the shard that this node was in before, with that one's offset.
func (r *Replication) holdsShardOf(view *cluster.View, master *cluster.Node) (holds bool) {
	for slot := range hashslot.Count {
		if r.Data.Slots.Len(slot) == 0 {
			continue
		}
		if view.Owner(slot) != master && view.ImportingFrom(slot) == nil {
			return false
		}
		holds = true
	}
	return holds
}

// Stop breaks every link, so that the clients that are replicas end.
func (r *Replication) Stop() { r.Workers.Cancel() }

// Close waits for the actor's goroutines.
func (r *Replication) Close() {
	r.Stop()
	r.mailbox.Run(closing{})
	r.Workers.Stop()
}

func (r *Replication) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case roleChanged:
		defer message.reopen()
		r.changeRole(message.old, message.next)
	case *feed:
		r.admit(message)
	case stopFeeding:
		r.dropFeeds(message.cause)
	case tick:
		r.pingReplicas()
		r.checkFeeds()
		r.reviewRefusals()
	case closing:
		r.unfollow()
	}
}
