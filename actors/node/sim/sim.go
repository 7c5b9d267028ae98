// Package sim runs the state machines of the control plane and of migration, and the real
// commit log, on a virtual clock, network and disk. Clients write and read throughout.
//
// One seed picks the cluster's shape, every delay, and a series of faults and
// operators' commands. Safety is checked at every step. Then the faults stop,
// and all nodes must come to agree within a bound. A run depends on nothing
// but its options, so a failing seed replays exactly.
package sim

import (
	"fmt"
	"io"
	"time"
)

// Options choose a run.
type Options struct {
	Seed uint64
	// Moves has an operator keep moving a slot that clients use: atomically if the seed is even, and otherwise key by key.
	Moves bool
	// Standalone runs one standalone shard, which forms itself under faults, in place of a cluster.
	Standalone bool
	// Planned runs a cluster with cluster-shards, which forms, heals, grows and shrinks under faults.
	Planned bool
	// Trace, if set, receives the faults and the nodes' logs in order.
	Trace io.Writer
}

// Report counts what happened in a run.
type Report struct {
	Nodes, Faults, Elections, Packets int
	// Writes and Reads count replies. Excuses counts the faults that left no in-sync copy whole.
	Writes, Reads, Excuses int
	// Moves counts the completed moves of a slot with its data.
	Moves int
	// Convergence is how long the nodes took to agree once the faults had stopped.
	Convergence time.Duration
}

// Run simulates one seed. The error names the invariant that broke.
func Run(opts Options) (Report, error) { return run(opts, sabotage{}) }

func run(opts Options, broken sabotage) (Report, error) {
	w := newWorld(opts.Seed, opts.Trace)
	w.sabotage = broken
	plan := newPlan(w, opts)
	if opts.Moves {
		w.reckless, w.clockless = false, false
	}
	switch {
	case opts.Standalone:
		plan.formShard()
	case opts.Planned:
		plan.formCluster()
	default:
		w.form(plan.masters, plan.replicas)
	}
	if _, ok := w.await(convergenceBound, w.agreed); !ok {
		w.violate("a new cluster does not converge: %s", w.disagreement())
	}
	if w.err == nil {
		w.openLedgers()
	}
	if opts.Moves {
		// The faults of the plan move the three slots after an anchor, without keys.
		w.moving = &moving{slot: w.anchors[0] + 4, keyByKey: opts.Seed%2 == 1}
	}
	plan.strike()
	w.restore()
	if opts.Planned {
		w.awaitGoal()
	}
	if w.moving != nil {
		w.checkMovingSlot()
	}
	took, ok := w.await(convergenceBound, w.agreed)
	if !ok {
		w.violate("no agreement %v after the last fault: %s", convergenceBound, w.disagreement())
	}
	w.checkLedgers()
	w.ledgers = nil
	if _, ok := w.await(rejoinBound, w.inSync); !ok && w.err == nil {
		w.violate("%s does not return to the in-sync set", w.outOfSync().name)
	}
	report := Report{
		Nodes: len(w.nodes), Faults: plan.struck, Elections: len(w.winners), Packets: w.packets,
		Writes: w.writes, Reads: w.reads, Excuses: w.excuses, Convergence: took,
	}
	if w.moving != nil {
		report.Moves = w.moving.moves
	}
	if w.err != nil {
		return report, fmt.Errorf("seed %d: %w", opts.Seed, w.err)
	}
	return report, nil
}
