// Package workers runs the goroutines of an actor: the work that must wait for
// a socket, a disk or a clock, and so cannot be done in a turn.
//
// A [Group] starts them, tells them to stop, waits for them, and reports a
// panic to their actor's supervisor. It also counts them by name, which is how
// the node's tree of actors shows them.
package workers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"sync"
	"time"
)

// ErrStopping is the cause with which a group's context ends.
var ErrStopping = errors.New("the node is stopping")

// Panic is the error for a worker that panicked.
type Panic struct {
	Worker, Reason string
	Stack          []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("worker %s panicked: %s", p.Worker, p.Reason) }

// Group is the workers of one actor.
type Group struct {
	life    context.Context
	end     context.CancelCauseFunc
	onPanic func(error)

	mu      sync.Mutex
	running map[string]int
	ended   sync.Cond
}

// New returns a group that passes a *Panic to onPanic, which must not block.
func New(onPanic func(error)) *Group {
	g := &Group{onPanic: onPanic, running: map[string]int{}}
	g.life, g.end = context.WithCancelCause(context.Background())
	g.ended.L = &g.mu
	return g
}

// Context ends when the group is told to stop. Every worker must then return soon.
func (g *Group) Context() context.Context { return g.life }

// Go runs work on a goroutine of its own. The name says what it does, and is shared by those that do the same.
func (g *Group) Go(name string, work func()) {
	g.count(name, 1)
	go func() {
		defer g.count(name, -1)
		defer func() {
			if reason := recover(); reason != nil {
				g.onPanic(&Panic{Worker: name, Reason: fmt.Sprint(reason), Stack: debug.Stack()})
			}
		}()
		work()
	}()
}

// Start is Go for a worker that its caller waits for, before the group stops.
func (g *Group) Start(name string, work func()) (wait func()) {
	var done sync.WaitGroup
	g.GoIn(&done, name, work)
	return done.Wait
}

// GoIn is Go for a worker that also counts in its owner's wait group.
func (g *Group) GoIn(owned *sync.WaitGroup, name string, work func()) {
	owned.Add(1)
	g.Go(name, func() {
		defer owned.Done()
		work()
	})
}

// Every has a worker call tick once a period, until the group stops.
func (g *Group) Every(name string, period time.Duration, tick func()) (wait func()) {
	return g.Start(name, func() {
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for {
			select {
			case <-g.life.Done():
				return
			case <-ticker.C:
				tick()
			}
		}
	})
}

func (g *Group) count(name string, change int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running[name] += change; g.running[name] == 0 {
		delete(g.running, name)
		g.ended.Broadcast()
	}
}

// Running returns the number of workers of each name.
func (g *Group) Running() map[string]int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return maps.Clone(g.running)
}

// Cancel ends the group's context, and does not wait.
func (g *Group) Cancel() { g.end(ErrStopping) }

// Stop ends the group's context and waits for all workers, also those that start meanwhile.
func (g *Group) Stop() {
	g.Cancel()
	g.mu.Lock()
	defer g.mu.Unlock()
	for len(g.running) > 0 {
		g.ended.Wait()
	}
}
