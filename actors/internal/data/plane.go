// Package data joins the libraries of the data plane, which are its
// subpackages. It holds no rule of its own.
//
// A write passes them in this order: a slot's mailbox, exec, the slot's table
// in slots, and commitlog. The actors that share a [Plane] do the rest.
package data

import (
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/counters"
	"github.com/troupekv/troupe/actors/internal/data/datatype"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/actors/internal/data/usage"
	"github.com/troupekv/troupe/actors/internal/workers"
)

// Plane is one node's data plane.
type Plane struct {
	exec.Parts
	Exec   *exec.Executor
	Memory Memory
	// Workers runs the sweeps of snapshots and the freeing of flushed data.
	// They take turns, so they have to stop while the slots' actors still run.
	Workers *workers.Group
}

// Memory is the node's limit, and what counts against it beside the data.
type Memory struct {
	_ [64]byte
	// Limit is maxmemory.
	Limit atomic.Int64
	_     [64]byte
	// Clients is the bytes of clients' buffers.
	Clients atomic.Int64
	_       [64]byte
}

// New returns a plane without data. SetView and Slots.SetSpawner must come before any command.
func New(options exec.Options, backlogSize func() int64, background *workers.Group) *Plane {
	p := &Plane{Workers: background}
	p.Current, p.Commands, p.Types = cluster.NewCurrent(), &command.Table{}, &datatype.Table{}
	p.Counters, p.Usage = &counters.Node{}, usage.NewPolicy()
	p.Stream = commitlog.NewStream(backlogSize)
	p.Watermark = commitlog.NewWatermark(p.Stream)
	p.Gate = commitlog.NewGate(func() {
		p.Slots.Drain()
		// A batch that waits at the gate has not told the replicas of its writes so far.
		p.Stream.Notify()
	})
	p.Slots = slots.New(p.Current, p.Gate, p.Workers)
	p.Snapshots = snapshot.NewTaker(snapshot.Source{
		Slots: p.Slots, Gate: p.Gate, Stream: p.Stream, Types: p.Types, Usage: p.Usage, Workers: p.Workers,
		Now:     func() int64 { return p.Exec.Now() },
		Damaged: func() bool { return p.Exec.Refusal(exec.Damaged) != nil },
		Delayed: func(began time.Time) { p.Exec.Hooks.Delayed(exec.SnapshotDelay, began) },
	})
	p.Exec = exec.New(p.Parts, options)
	return p
}

// SetView routes every later turn by view, and has blocked clients check that
// their slot is still here. Turns that are running finish under the old view;
// Gate.Drain waits for them. SetView does not block.
func (p *Plane) SetView(view *cluster.View) {
	p.Current.SetView(view)
	p.Slots.Unplaced() // It forgets the slots that are now this shard's.
}

// Used is the memory that maxmemory limits.
func (p *Plane) Used() int64 {
	return p.Slots.Overhead() + p.Slots.DataBytes() + p.Memory.Clients.Load()
}

// Close frees the data. Every Runner must have finished.
func (p *Plane) Close() {
	p.Workers.Stop()
	p.Slots.Store.Close()
}
