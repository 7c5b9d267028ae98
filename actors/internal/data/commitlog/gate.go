package commitlog

import (
	"sync"
	"sync/atomic"
)

// Closure says whom a gate turns away.
type Closure uint32

const (
	// Writes stops everything that changes data, expiry and eviction included.
	Writes Closure = 1 << iota
	// Clients stops all commands of clients, as CLIENT PAUSE ALL does.
	Clients
	// Exclusive stops every turn, because one goroutine has all the data.
	Exclusive
)

// Gate is the barrier between slots' turns and node-wide steps.
//
// A turn reads Closed after it has claimed its slot, and a barrier sets it
// before it waits for claimed slots. So passing the open gate costs one load,
// and writes share no counter.
type Gate struct {
	closed atomic.Uint32
	// drain waits for the turns that are running.
	drain     func()
	exclusive sync.RWMutex

	mu      sync.Mutex
	holds   map[Closure]int
	changed chan struct{}
}

// NewGate returns an open gate. drain must wait for every turn that has begun.
func NewGate(drain func()) *Gate {
	return &Gate{drain: drain, holds: map[Closure]int{}, changed: make(chan struct{})}
}

// Closed reports whom the gate turns away now.
func (g *Gate) Closed() Closure { return Closure(g.closed.Load()) }

// Close turns away Writes or Clients until every reopen has been called. It
// does not wait: Drain does. Calling reopen again has no effect.
func (g *Gate) Close(to Closure) (reopen func()) {
	g.hold(to, 1)
	return sync.OnceFunc(func() { g.hold(to, -1) })
}

func (g *Gate) hold(to Closure, delta int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.holds[to] += delta; g.holds[to] > 0 {
		g.closed.Or(uint32(to))
		return
	}
	g.closed.And(^uint32(to))
	close(g.changed)
	g.changed = make(chan struct{})
}

// Reopened returns a channel that is closed when it is worth trying again, or
// nil if none of the given closures is in force.
func (g *Gate) Reopened(to Closure) <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.Closed()&to == 0 {
		return nil
	}
	return g.changed
}

// Drain returns once everything that passed the gate before the call has
// finished. It must not be called from a turn.
func (g *Gate) Drain() { g.Shared(g.drain) }

// Exclusively runs fn while no turn touches data. It must not be called from a turn.
func (g *Gate) Exclusively(fn func()) {
	g.exclusive.Lock()
	defer g.exclusive.Unlock()
	g.closed.Or(uint32(Exclusive))
	defer g.closed.And(^uint32(Exclusive))
	g.drain()
	fn()
}

// Shared runs fn between exclusive steps. A turn that was turned away retries
// through it, so that a run of exclusive steps cannot starve it.
func (g *Gate) Shared(fn func()) {
	g.exclusive.RLock()
	defer g.exclusive.RUnlock()
	fn()
}
