// Package migration is the actor that moves data between shards: single keys
// with MIGRATE, and whole slots with CLUSTER MIGRATESLOTS. It also deletes the
// keys of slots that have gone elsewhere.
//
// The rules are the pure machines of package protocol, whose effects this one
// carries out. The actor's turn owns the list of moves, and never waits, so
// commands may ask it from a slot's turn. Its workers serve the sockets, and
// report to it with the messages in messages.go.
//
// A slot move takes one connection to the target's client port:
//
//	CLUSTER PROVEID       the target proves its node id, and the source logs in
//	CLUSTER IMPORTSLOTS   the target drops what it has of the slots
//	an RDB file           the slots as they were at one offset of the stream
//	commands              the writes to them since, and HANDOVER with a word of the protocol
package migration

import (
	"context"
	"crypto/ed25519"
	"errors"
	"math"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/mailbox"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/actors/migration/protocol"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

// retryEvery paces the waits for states that announce no change, all of them rare.
const retryEvery = 10 * time.Millisecond

var errDemoted = errors.New("this node is no longer a master")

// Options is what migration needs from its node.
type Options struct {
	Data   *data.Plane
	Logger hclog.Logger
	// Workers runs the actor's goroutines.
	Workers *workers.Group
	// Control returns the control plane, which is open by the time of Spawn.
	Control     func() Control
	NodeTimeout func() time.Duration
	// Dial connects to a client port, and PeerAddr says where a member has its own.
	Dial     func(ctx context.Context, addr string) (net.Conn, error)
	PeerAddr func(*cluster.Node) string
	Users    Users
	// Login returns the AUTH command for other members, or nil.
	Login func() []string
	// AwaitHealthy waits until the replicas that seem healthy have applied this master's
	// stream up to offset, and reports whether they have. It serves where no commit waits for them.
	AwaitHealthy func(ctx context.Context, offset int64) bool
	// LagLimit is how many bytes of writes a slot move may fall behind, or 0.
	LagLimit func() int64
}

// Control is the control plane's part in a slot move.
type Control interface {
	// Ask gives a command to topology, and waits for its result.
	Ask(ctx context.Context, command msg.Command) error
	LeaseValid(now time.Time) bool
}

// Migration is one node's migration actor.
type Migration struct {
	Options
	mailbox mailbox.Mailbox
	// life is the context of Workers.
	life context.Context

	// underWay counts the transfers and handovers that a manual failover must
	// wait for, and finishing the failovers that do.
	underWay, finishing atomic.Int32
	// inherited counts the settlements of handovers that an earlier master has recorded.
	inherited atomic.Int32

	// exporting has a place for each snapshot that moves may take at once.
	exporting chan struct{}
	// condemned wakes the reaper.
	condemned chan struct{}

	// maxEnded is how many moves stay listed after their end.
	maxEnded *setting.Int

	// signer proves this node's id to a source.
	signer ed25519.PrivateKey

	departures departures
	pool       pool
	tokens     protocol.Tokens
	// unequipped marks the migrating slots whose target has yet to be checked for what their clients need.
	unequipped [hashslot.Count]atomic.Bool

	// strays belongs to the actor's turn. It holds the slots whose keys may be of no
	// more use here, and since when another shard has seemed to serve each.
	strays map[int]time.Time
	// spared is the most restored keys among them that the log has told of.
	spared int
	// These belong to the actor's turn, and are oldest first.
	active, ended []*job
}

// New returns the actor, to be spawned.
func New(options Options) *Migration {
	m := &Migration{Options: options, exporting: make(chan struct{}, maxSnapshots), condemned: make(chan struct{}, 1)}
	m.strays, m.departures = map[int]time.Time{}, newDepartures()
	_, m.signer, _ = ed25519.GenerateKey(nil) // The system's random source does not fail.
	m.maxEnded = setting.NewInt(1000, 0, math.MaxInt)
	m.life = m.Workers.Context()
	return m
}

// Manifest declares migration's commands, keys and INFO fields.
func (m *Migration) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name: "migration", Commands: []plugins.Command{m.migrateCommand(), m.clusterCommands()}, Intercept: m.intercept,
		Info: []plugins.InfoSection{{Name: "Stats", Fields: m.statFields}},
		Settings: []setting.Key{
			{Name: "cluster-slot-migration-log-max-len", Value: m.maxEnded, Doc: "How many ended moves CLUSTER GETSLOTMIGRATIONS remembers."},
		},
	}
}

func (m *Migration) statFields(add func(name, value string)) {
	add("migrate_cached_sockets", strconv.Itoa(m.pool.len()))
}

// Spawn starts the actor as a child of ctx's.
func (m *Migration) Spawn(ctx actor.Context) error {
	_, err := ctx.SpawnNamed(m.mailbox.Props(m), "migration")
	if err == nil {
		m.Data.Exec.Hooks.Flushed.Add(func() { m.mailbox.Run(flushed{}) })
		m.Workers.Every("clock", time.Second, func() { m.mailbox.Run(tick{}) })
	}
	return err
}

// Load takes up what a restart has interrupted. The data must have been loaded.
func (m *Migration) Load() error {
	m.mailbox.Run(loaded{})
	return nil
}

// OnView stops the moves that a change has overtaken, and follows up on slots that have gone or are going.
func (m *Migration) OnView(old, next *cluster.View) { m.mailbox.Run(viewChanged{old, next}) }

func (m *Migration) followView(old, next *cluster.View) {
	for _, j := range m.active {
		if err := j.Check(next); err != nil {
			j.stop(err)
		}
	}
	if me := old.Myself(); me.Is(cluster.Replica) {
		m.takeOffice(next)
	} else {
		had, has := old.Slots(me.ID), next.Slots(me.ID)
		m.noteStrays(had.Minus(&has))
		m.reviewDepartures(next, protocol.Opened)
	}
}

// takeOffice is for a master that has restarted or been promoted, and so cannot know what was under way.
func (m *Migration) takeOffice(view *cluster.View) {
	if view.Myself().Is(cluster.Master) {
		m.noteStrays(cluster.AllSlots())
		m.reviewDepartures(view, protocol.Inherited)
		m.inheritHandovers(view)
	}
}

// spawn starts work that Close waits for, unless that has begun. It belongs to the actor's turn.
func (m *Migration) spawn(name string, work func()) {
	if m.life.Err() == nil {
		m.Workers.Go(name, work)
	}
}

// Stop ends every transfer and move.
func (m *Migration) Stop() { m.Workers.Cancel() }

// Close waits for the actor's goroutines.
func (m *Migration) Close() {
	m.Stop()
	m.pool.close()
	m.Workers.Stop()
}

// Finish lets the transfers and handovers that are under way end, though the
// write gate is closed. A manual failover would otherwise cut one in half, and
// leave a key or a slot in two places. It returns early if ctx ends.
func (m *Migration) Finish(ctx context.Context) {
	if m.underWay.Load() == 0 {
		return
	}
	m.finishing.Add(1)
	for m.underWay.Load() > 0 && workers.Sleep(ctx, time.Millisecond) {
	}
	m.finishing.Add(-1)
}

// whileMaster returns a context that ends when the node closes or becomes a replica.
func (m *Migration) whileMaster() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(m.life)
	m.Workers.Go("role watcher", func() {
		if m.awaitView(ctx, func(view *cluster.View) bool { return view.Myself().Is(cluster.Replica) }) {
			cancel(errDemoted)
		}
	})
	return ctx, func() { cancel(nil) }
}

// awaitView reports whether the view came to satisfy wanted before ctx ended.
func (m *Migration) awaitView(ctx context.Context, wanted func(*cluster.View) bool) bool {
	for {
		changed := m.Data.ViewChanged()
		if wanted(m.Data.View()) {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
