// Package relay runs plugins' commands where their keys are. It implements
// plugins.Cluster over the bus, so it needs no password and no client port.
//
// The bus delivers at most once. A batch whose reply does not come is never
// sent again from here, since it may have run.
package relay

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// Name is the plugin to which the relay's messages are addressed on the bus.
const Name = "relay"

const (
	// patience is how long a node works on another's batch. The sender waits a little longer.
	patience = 5 * time.Second
	// maxServed bounds the batches of other nodes that run at a time.
	maxServed = 256

	errUnreachable plugins.Error = "CLUSTERDOWN The master of the slot cannot be reached"
	errOverloaded  plugins.Error = "TRYAGAIN The other node has too many relayed commands"
	errAdmin       plugins.Error = "NOPERM A plugin may run an admin command only on its own node"
)

// Options is what a Relay needs from its node.
type Options struct {
	Data    *data.Plane
	Workers *workers.Group
	Send    func(nodeID string, payload []byte) error
	// Run runs a plugin's commands on this node, as exec.Executor.Do does.
	Run func(ctx context.Context, plugin string, reply *resp.Writer, orders ...exec.Order) error
}

// Relay is one node's end of all relayed commands.
type Relay struct {
	Options
	serving chan struct{}

	mu      sync.Mutex
	lastID  uint64
	awaited map[uint64]chan outcome
}

// New returns a relay.
func New(options Options) *Relay {
	// A late answer to a node's earlier run must match no batch of this one.
	return &Relay{Options: options, serving: make(chan struct{}, maxServed), lastID: uint64(time.Now().UnixNano()), awaited: map[uint64]chan outcome{}}
}

// Manifest keeps any plugin from taking the relay's name.
func (r *Relay) Manifest() plugins.Manifest { return plugins.Manifest{Name: Name} }

// Stop ends the batches of other nodes.
func (r *Relay) Stop() { r.Workers.Stop() }

// Receive takes a message from the bus. It does not wait for commands.
func (r *Relay) Receive(from string, payload []byte) {
	switch m := decode(bytes.Clone(payload)).(type) {
	case batch:
		r.serve(from, m)
	case outcome:
		r.mu.Lock()
		defer r.mu.Unlock()
		if awaited := r.awaited[m.id]; awaited != nil {
			delete(r.awaited, m.id)
			awaited <- m
		}
	}
}

func (r *Relay) serve(from string, b batch) {
	answer := func(o outcome) { _ = r.Send(from, o.encode()) } // The sender finds out by waiting.
	select {
	case r.serving <- struct{}{}:
	default:
		answer(outcome{id: b.id, failure: errOverloaded})
		return
	}
	r.Workers.Go("relayed commands", func() {
		defer func() { <-r.serving }()
		ctx, cancel := context.WithTimeout(r.Workers.Context(), patience)
		defer cancel()
		if r.hasAdminCommand(b) {
			answer(outcome{id: b.id, failure: errAdmin})
		} else {
			answer(r.runHere(ctx, b))
		}
	})
}

func (r *Relay) hasAdminCommand(b batch) bool {
	for _, order := range b.orders {
		if spec, err := r.Data.Commands.Resolve(order.Args); err == nil && spec.Flags&plugins.Admin != 0 {
			return true
		}
	}
	return false
}

func (r *Relay) runHere(ctx context.Context, b batch) outcome {
	var replies resp.Writer
	before := r.Data.View()
	if err := r.Run(ctx, b.plugin, &replies, b.orders...); err != nil {
		return outcome{id: b.id, failure: plugins.ErrOutcomeUnknown}
	}
	o := outcome{id: b.id, replies: replies.Bytes()}
	if after := r.Data.View(); b.census {
		o.census = censusOf(before, after)
	}
	return o
}

// start sends a batch to a node, which may be this one, and returns the way to wait for its outcome.
func (r *Relay) start(to *cluster.Node, b batch) (await func(context.Context) outcome) {
	if to.ID == r.Data.View().Myself().ID {
		return func(ctx context.Context) outcome { return r.runHere(ctx, b) }
	}
	answered := make(chan outcome, 1)
	r.mu.Lock()
	r.lastID++
	b.id, r.awaited[r.lastID] = r.lastID, answered
	r.mu.Unlock()
	sent, deadline := r.Send(to.ID, b.encode()) == nil, time.Now().Add(patience+time.Second)
	return func(ctx context.Context) outcome {
		defer r.forget(b.id)
		if !sent {
			return outcome{failure: errUnreachable}
		}
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		return r.await(ctx, to.ID, answered)
	}
}

func (r *Relay) forget(id uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.awaited, id)
}

// await gives up early on a node that has failed.
func (r *Relay) await(ctx context.Context, nodeID string, answered <-chan outcome) outcome {
	for ctx.Err() == nil || len(answered) > 0 {
		changed := r.Data.ViewChanged()
		if node := r.Data.View().Node(nodeID); len(answered) == 0 && (node == nil || node.Is(cluster.Failed)) {
			break
		}
		select {
		case o := <-answered:
			return o
		case <-changed:
		case <-ctx.Done():
		}
	}
	return outcome{failure: plugins.ErrOutcomeUnknown}
}
