// Package engine is the data plane: the slots' state, and the rules by which a
// command runs against it. The slot and session actors are thin around it.
//
// A slot's data belongs to whoever has the turn of that slot's actor, or holds
// the gate exclusively. A [Runner] takes turns for one client: it routes a
// command, runs its handler, appends the effects to the stream and serves
// blocked clients, all within one turn. Nothing in a turn waits for another
// turn, for the gate, or for the network. A turn leaves a [Ticket], and what it
// has to say waits outside until that is committed.
package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
)

// Options is what an Engine needs from its node.
type Options struct {
	Logger    hclog.Logger
	Commands  *command.Table
	Types     *Types
	Libraries plugins.Libraries // nil without a plugin for functions

	BacklogSize         *setting.Int
	AllowReadsWhenDown  *setting.Bool
	AllowPubSubWhenDown *setting.Bool

	// Lease reports whether this master may serve clients.
	Lease func(now time.Time) bool
	// Unreplaced returns nil if no replica can have replaced this master by now.
	// Otherwise its data may be stale, and the channel closes when it is worth asking again.
	Unreplaced func(now time.Time) (changed <-chan struct{})
	// InDoubt is asked about a slot that this master is migrating. Unless it returns
	// nil, the slot takes no write and answers no ASK until the channel closes.
	InDoubt func(slot int) (changed <-chan struct{})
	// Fatal is told that the node must stop. It must not block.
	Fatal func(error)
}

// Engine is one node's data plane.
type Engine struct {
	Options
	Store  *keyspace.Store
	Gate   *commitlog.Gate
	Stream *commitlog.Stream
	// Watermark says which of the stream's positions are committed.
	Watermark *commitlog.Watermark
	Hooks     Hooks
	Stats     Stats
	Usage     UsagePolicy

	Discarded Discarded
	Memory    Memory

	slots *[hashslot.Count]slot
	spawn func(slot int)
	// lastExclusiveWrite is the position of the last write that may have changed
	// any slot, or the functions. It belongs to the exclusive gate.
	lastExclusiveWrite int64

	view        atomic.Pointer[cluster.View]
	viewChanged atomic.Pointer[chan struct{}]
	copyOf      atomic.Pointer[string]
	conditions  conditions
	skew        atomic.Int64
	census      census
	snapshots   [lanes]atomic.Pointer[Snapshot]
	background  sync.WaitGroup
	stopping    atomic.Bool
	// condemned marks the slots whose keys are left over from a move.
	condemned [hashslot.Count]atomic.Bool
	unplaced  unplaced
	// pauses holds a channel for each group of paused slots. It belongs to the exclusive gate.
	pauses []chan struct{}
	fences fences
	// Turns write to the outbox, and only read what is above.
	_      [64]byte
	outbox outbox
}

// New returns an empty engine. SetView and SetSpawner must come before any command.
func New(options Options) *Engine {
	e := &Engine{Options: options, Store: keyspace.NewStore(), slots: new([hashslot.Count]slot)}
	e.Gate = commitlog.NewGate(e.drain)
	e.outbox.gate, e.fences.bySlot = e.Gate, map[int]chan struct{}{}
	e.Stream = commitlog.NewStream(options.BacklogSize.Get)
	e.Watermark = commitlog.NewWatermark(e.Stream)
	e.viewChanged.Store(new(make(chan struct{})))
	e.Usage.LogFactor.Store(10)
	e.Usage.DecayMinutes.Store(1)
	return e
}

// Stop abandons the snapshots' sweeps and waits for all background work. That
// work takes turns, so it has to end while the slots' actors still run.
func (e *Engine) Stop() {
	e.stopping.Store(true)
	e.background.Wait()
}

// Close frees the data. Every Runner must have finished.
func (e *Engine) Close() {
	e.Stop()
	e.Store.Close()
}

// View is the view by which commands are routed.
func (e *Engine) View() *cluster.View { return e.view.Load() }

// SetView routes every later turn by view, and has blocked clients check that
// their slot is still here. Turns that are running finish under the old view;
// Gate.Drain waits for them. SetView does not block.
func (e *Engine) SetView(view *cluster.View) {
	e.view.Store(view)
	e.Unplaced() // It forgets the slots that are now this shard's.
	close(*e.viewChanged.Swap(new(make(chan struct{}))))
}

// ViewChanged returns a channel that the next SetView closes.
func (e *Engine) ViewChanged() <-chan struct{} { return *e.viewChanged.Load() }

// IsReplica reports whether the node's writes come from a master.
func (e *Engine) IsReplica() bool { return e.View().Myself().Is(cluster.Replica) }

// Now is the time by which keys expire, in Unix milliseconds.
func (e *Engine) Now() int64 { return time.Now().UnixMilli() + e.skew.Load() }

// AdvanceClock moves the time by which keys expire.
func (e *Engine) AdvanceClock(by time.Duration) { e.skew.Add(by.Milliseconds()) }

// Count returns the number of keys, and of those with an expiry. It takes no turn.
func (e *Engine) Count() (keys, volatile int64) {
	for index := range hashslot.Count {
		table := e.Store.Table(index)
		keys += int64(table.Len())
		volatile += int64(table.Volatile())
	}
	return keys, volatile
}

// Go runs fn on a goroutine that Stop waits for.
func (e *Engine) Go(fn func()) { e.background.Go(fn) }
