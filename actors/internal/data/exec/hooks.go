package exec

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/plugins"
)

// Hooks let the node's other features follow commands. A hook without
// listeners costs one load. Unless stated otherwise, listeners run inside
// turns, in parallel: they must not block, take a turn, or keep a slice.
type Hooks struct {
	// KeyEvent is told of every keyspace notification. It passes it on through r.AfterCommit.
	KeyEvent Hook[func(r *Runner, event KeyEvent)]
	// KeyChanged is told of every changed key. by is nil for the node's own changes.
	KeyChanged Hook[func(key []byte, by plugins.Client)]
	// Observers are told of the same, with the key's value, and of each key of a database that is deleted or replaced.
	Observers Hook[func(plugins.Change)]
	// Journal is told of a master's effects in a slot, just before they enter the stream.
	Journal Hook[func(t Turn, writes []Write)]
	// Concluded is told when a turn has made its last change.
	Concluded Hook[func()]
	// Flushed is told when whole databases are deleted or replaced.
	Flushed Hook[func()]
	// Starting is told of each command before it runs, and of EXEC after its commands.
	Starting Hook[func(Run)]
	// Finished is told of each command after it has run.
	Finished Hook[func(Run, Cost)]
	// Costly is told only of those that took SlowAfter nanoseconds or more, or whose request or reply is above LargeAbove bytes.
	Costly                Hook[func(Run, Cost)]
	SlowAfter, LargeAbove atomic.Int64
	// Delay is told, from any goroutine, how long work other than a command held up clients.
	Delay Hook[func(event string, took time.Duration)]

	// Reclaim is asked before a client's command that may write.
	Reclaim Hook[Reclaimer]
}

// Reclaimer keeps memory within a limit.
type Reclaimer struct {
	OverLimit func() bool
	// Evict runs outside any turn, and reports whether commands may take more memory.
	Evict func() bool
}

// The events of Hooks.Delay.
const (
	ExpiryDelay   = "expire-cycle"
	EvictionDelay = "eviction-cycle"
	SnapshotDelay = "snapshot-start"
	SyncDelay     = "aof-fsync-always"
)

// Delayed tells the Delay hook of work that has just ended.
func (h *Hooks) Delayed(event string, began time.Time) {
	for _, delay := range h.Delay.List() {
		(*delay)(event, time.Since(began))
	}
}

// KeyEvent is a keyspace notification.
type KeyEvent struct {
	Class    plugins.EventClass
	Name     string
	Database int
	Key      []byte
}

// Run describes one run of a command.
type Run struct {
	// Client is nil for a replayed command.
	Client   plugins.Client
	Spec     *command.Spec
	Args     [][]byte
	Database int
	// Slot is that of its first key. It is negative without any.
	Slot int
	// Invoked tells that another command, such as a script, made the call.
	Invoked bool
}

// Cost is what commands have taken.
type Cost struct {
	Time time.Duration
	// Request and Reply are in bytes.
	Request, Reply int64
}

// Bytes is the traffic in both directions.
func (c Cost) Bytes() int64 { return c.Request + c.Reply }

// Add adds another cost.
func (c *Cost) Add(other Cost) {
	*c = Cost{c.Time + other.Time, c.Request + other.Request, c.Reply + other.Reply}
}

// Shown returns an argument as others may see it.
func (r Run) Shown(index int) []byte {
	if r.Spec.Secret != nil && r.Spec.Secret(r.Args, index) {
		return []byte("(redacted)")
	}
	return r.Args[index]
}

// Hook is a list of listeners that can change while it is being called.
type Hook[F any] struct {
	mu        sync.Mutex
	listeners atomic.Pointer[[]*F]
}

// Add adds a listener until remove is called.
func (h *Hook[F]) Add(listener F) (remove func()) {
	h.update(func(list []*F) []*F { return append(list, &listener) })
	return func() {
		h.update(func(list []*F) []*F { return slices.DeleteFunc(list, func(l *F) bool { return l == &listener }) })
	}
}

// List returns the present listeners.
func (h *Hook[F]) List() []*F {
	if list := h.listeners.Load(); list != nil {
		return *list
	}
	return nil
}

func (h *Hook[F]) update(change func([]*F) []*F) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.listeners.Store(new(change(slices.Clone(h.List()))))
}
