package membus

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// Faults holds the faults between nodes whose transports it has wrapped. A node
// is named by the bus address that its peers dial. A fault applies at once, to
// present and future links, and lasts until Heal. It is safe for concurrent use.
type Faults struct {
	mu      sync.Mutex
	paths   map[path]condition
	frozen  map[string]bool
	random  *rand.Rand
	changed chan struct{} // closed and replaced on every change
}

// A path is one direction between two nodes, whichever of them dialled.
type path struct{ from, to string }

func (p path) reverse() path { return path{p.to, p.from} }

type condition struct {
	cut, refused, frozen bool
	delay                time.Duration
	loss                 float64
}

// NewFaults returns a network without faults. The seed decides what Lose loses.
func NewFaults(seed uint64) *Faults {
	return &Faults{
		paths:   map[path]condition{},
		frozen:  map[string]bool{},
		random:  rand.New(rand.NewPCG(seed, 0)),
		changed: make(chan struct{}),
	}
}

// Cut silently drops the frames that one node sends to another. New links
// between the two, in either direction, do not come up.
func (f *Faults) Cut(from, to string) {
	f.alter(path{from, to}, func(c *condition) { c.cut = true })
}

// Partition cuts both directions between two nodes.
func (f *Faults) Partition(a, b string) {
	f.Cut(a, b)
	f.Cut(b, a)
}

// Refuse acts as a rejecting firewall: it resets the links that one node has
// dialled to another, and fails its further dials with transport.ErrRefused.
func (f *Faults) Refuse(from, to string) {
	f.alter(path{from, to}, func(c *condition) { c.refused = true })
}

// Delay holds each frame from one node to another for d, keeping their order.
func (f *Faults) Delay(from, to string, d time.Duration) {
	f.alter(path{from, to}, func(c *condition) { c.delay = d })
}

// Lose drops each frame from one node to another with the given probability.
func (f *Faults) Lose(from, to string, probability float64) {
	f.alter(path{from, to}, func(c *condition) { c.loss = probability })
}

// Freeze makes a node look like a stopped process: links stay up and new ones
// connect, but every frame to or from it waits, to be delivered after Thaw.
func (f *Faults) Freeze(node string) {
	f.change(func() { f.frozen[node] = true })
}

// Thaw undoes Freeze.
func (f *Faults) Thaw(node string) {
	f.change(func() { delete(f.frozen, node) })
}

// Heal removes every fault.
func (f *Faults) Heal() {
	f.change(func() {
		clear(f.paths)
		clear(f.frozen)
	})
}

func (f *Faults) alter(p path, edit func(*condition)) {
	f.change(func() {
		c := f.paths[p]
		edit(&c)
		f.paths[p] = c
	})
}

func (f *Faults) change(edit func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	edit()
	close(f.changed)
	f.changed = make(chan struct{})
}

func (f *Faults) condition(p path) (condition, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.paths[p]
	c.frozen = f.frozen[p.from] || f.frozen[p.to]
	return c, f.changed
}

// await blocks until the path's condition satisfies ok, and returns it.
func (f *Faults) await(ctx context.Context, p path, ok func(condition) bool) (condition, error) {
	for {
		c, changed := f.condition(p)
		if ok(c) {
			return c, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return c, context.Cause(ctx)
		}
	}
}

func (f *Faults) loses(c condition) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return c.cut || c.loss > 0 && f.random.Float64() < c.loss
}
