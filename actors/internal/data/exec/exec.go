// Package exec runs one command: it checks and routes it, calls its handler,
// and appends its effects to the stream.
//
// A [Runner] does that for one client, within one turn of the command's slot.
// Nothing in a turn waits for the gate or the network, and only the roamer for another turn.
// A turn leaves a ticket, and what it has to say waits outside until that is
// committed. The package knows nothing of sockets, or of who reads the stream.
package exec

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/counters"
	"github.com/troupekv/troupe/actors/internal/data/datatype"
	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/actors/internal/data/usage"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
	"github.com/troupekv/troupe/transport/resp"
)

// Parts are the other libraries of the data plane, which a command passes.
type Parts struct {
	*cluster.Current
	Commands  *command.Table
	Types     *datatype.Table
	Slots     *slots.Set
	Gate      *commitlog.Gate
	Stream    *commitlog.Stream
	Watermark *commitlog.Watermark
	Snapshots *snapshot.Taker
	Counters  *counters.Node
	Usage     *usage.Policy
}

// Options is what an Executor needs from the rest of its node.
type Options struct {
	Logger hclog.Logger

	AllowReadsWhenDown  *setting.Bool
	AllowPubSubWhenDown *setting.Bool

	KeyEffects KeyEffects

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

// KeyEffects spells what the node does to keys by itself as commands for the stream, since the core knows none.
type KeyEffects interface {
	AppendDelete(stream, key []byte) []byte
	Delete(c plugins.Call, key []byte)
	Expire(key []byte, at int64) *resp.Request
	Restore(key, payload []byte, expiresAt int64) *resp.Request
	FlushAll() *resp.Request
	FlushDatabase() *resp.Request
	Swap(database, other int) *resp.Request
}

// Executor is what the runners of a node share.
type Executor struct {
	Parts
	Options
	Hooks Hooks
	// ImportMode keeps a master from expiring and evicting keys of its own accord.
	ImportMode atomic.Bool

	// Followed tells that a replica of a standalone node may be waiting for published messages.
	Followed atomic.Bool
	// ExtendedStreams tells that the stream may hold commands which only such a value takes.
	ExtendedStreams atomic.Bool

	copyOf     atomic.Pointer[string]
	conditions conditions
	skew       atomic.Int64
	// clockMoved is closed when the skew changes.
	clockMoved atomic.Pointer[chan struct{}]
	// mistakes holds those of plugins that the log has told of.
	mistakes sync.Map
	// Turns write to what follows, and only read what is above.
	_      [64]byte
	outbox commitlog.Outbox
	// roamer is held by the one runner that may wait for a slot while it holds others.
	roamer      sync.Mutex
	spareClaims sync.Pool
}

// New returns an executor on which no condition holds.
func New(parts Parts, options Options) *Executor {
	e := &Executor{Parts: parts, Options: options, outbox: commitlog.Outbox{Gate: parts.Gate}}
	e.spareClaims.New = func() any { return new(claims) }
	e.clockMoved.Store(new(make(chan struct{})))
	e.Hooks.SlowAfter.Store(math.MaxInt64)
	e.Hooks.LargeAbove.Store(math.MaxInt64)
	return e
}

// Now is the time by which keys expire, in Unix milliseconds.
func (e *Executor) Now() int64 { return time.Now().UnixMilli() + e.skew.Load() }

// AdvanceClock moves the time by which keys expire.
func (e *Executor) AdvanceClock(by time.Duration) {
	e.skew.Add(by.Milliseconds())
	close(*e.clockMoved.Swap(new(make(chan struct{}))))
}
