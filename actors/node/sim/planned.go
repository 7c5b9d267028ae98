package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/migration/protocol"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

// goalBound leaves time for several full syncs, failovers and moves, of which each may wait out an earlier failure.
const goalBound = 2 * time.Minute

// hasKeys leaves out what a shard without slots has written, which a node's reaper would delete.
func (p *process) hasKeys() bool {
	return len(p.log) > 0 && (p.config.Shape.Shards == 0 || p.view != nil && p.view.Myself().OwnsSlots())
}

// dropData is what a replica does when it becomes a spare.
func (p *process) dropData() {
	p.renewCopy()
	p.rewriteFile()
	p.replace(snapshot{history: p.w.newHistory(), log: p.log, shard: p.shard})
}

func (p *process) movePlanned(e msg.MoveSlots) {
	w, move := p.w, protocol.Move{Slots: e.Slots, Source: p.id, Target: e.Target}
	i := slices.IndexFunc(w.nodes, func(n *node) bool { return n.id == e.Target && n.running() })
	if i < 0 || !p.mayBeginMove() || !w.nodes[i].process.mayBeginMove() || !w.open(p.node, w.nodes[i]) || !w.open(w.nodes[i], p.node) {
		p.post(msg.Planner, msg.Moved{Err: errClosed})
	} else if err := errors.Join(move.Check(p.view), move.Check(w.nodes[i].process.view)); err != nil {
		p.post(msg.Planner, msg.Moved{Err: err})
	} else {
		w.shiftAnchors(p.view, e.Slots)
		w.startMove(p, w.nodes[i].process, move)
	}
}

// shiftAnchors keeps a shard's ledger on a slot that stays, and closes it with the shard's last move.
func (w *world) shiftAnchors(view *cluster.View, leaving *cluster.SlotSet) {
	staying := slices.Collect(new(view.Slots(view.Myself().ID)).Minus(leaving).All())
	for i := len(w.ledgers) - 1; i >= 0; i-- {
		switch l := w.ledgers[i]; {
		case !leaving.Has(l.anchor):
		case len(staying) > 0:
			l.anchor, w.anchors[i] = staying[0], staying[0]
		default:
			w.ledgers, w.anchors = slices.Delete(w.ledgers, i, i+1), slices.Delete(w.anchors, i, i+1)
		}
	}
}

// awaitGoal lets the planners finish. Once the nodes have recovered from the faults, no layout may come twice.
func (w *world) awaitGoal() {
	w.advance(3 * w.config.NodeTimeout)
	isDown := func(n *node) bool { return !n.running() }
	w.await(convergenceBound, func() bool { return !slices.ContainsFunc(w.nodes, isDown) && w.agreed() })
	// A move that began before the last change of the goal is finished first, and may then be undone.
	for _, n := range w.nodes {
		if n.running() && n.process.end != nil {
			early := n.process.end
			w.await(goalBound, func() bool { return !n.running() || n.process.end != early })
		}
	}
	w.layouts = map[string]bool{}
	if _, ok := w.await(goalBound, func() bool { return w.shortfall() == "" }); !ok {
		w.violate("the planners do not reach their goal: %s", w.shortfall())
	}
	w.layouts = nil
}

// checkProgress is told of a node's next view, and looks at what all nodes are by their own account.
func (w *world) checkProgress(p *process, next *cluster.View) {
	was, is := p.view.Myself(), next.Myself()
	if w.layouts == nil || was.MasterID == is.MasterID && was.SlotCount == is.SlotCount {
		return
	}
	var layout strings.Builder
	for _, n := range w.nodes {
		me := is
		if n.process == nil {
			clear(w.layouts) // A graceful stop has ended late, and may undo a step.
			return
		} else if n != p.node {
			me = n.process.view.Myself()
		}
		fmt.Fprintln(&layout, me.MasterID, me.SlotCount)
	}
	if w.layouts[layout.String()] {
		w.violate("%s undoes an earlier step", p.name)
	}
	w.layouts[layout.String()] = true
}

// shortfall says how the cluster differs from a safe one of its shape, or returns "". It does not ask package placement.
func (w *world) shortfall() string {
	shape, masters, copies := w.config.Shape, map[string]int{}, map[string][]string{}
	for _, n := range w.nodes {
		if !n.running() {
			return n.name + " does not run"
		}
		if a := n.process.activity; a != (msg.Activity{}) {
			return fmt.Sprintf("%s is doing %q and waits for %q", n.name, a.Doing, a.Waits)
		}
	}
	for _, n := range w.nodes {
		view, zone := n.process.view, n.config.Zone
		switch me := view.Myself(); {
		case len(view.Nodes()) != len(w.nodes):
			return n.name + " knows other nodes than those that run"
		case me.OwnsSlots() && me.SlotCount-hashslot.Count/int(shape.Shards) > 1 || view.Size() != int(shape.Shards):
			return n.name + " sees the slots shared out wrongly"
		case slices.Contains(copies[me.ShardID], zone):
			return n.name + " shares its zone with another copy"
		case me.OwnsSlots() || me.Is(cluster.Replica):
			masters[zone], copies[me.ShardID] = masters[zone]+min(me.SlotCount, 1), append(copies[me.ShardID], zone)
		}
	}
	for _, n := range w.nodes {
		if count := len(copies[n.shard]); count != 0 && count != int(shape.Replicas)+1 || len(copies) != int(shape.Shards) {
			return fmt.Sprintf("the shard of %s has %d copies", n.name, count)
		}
		if masters[n.config.Zone] > (int(shape.Shards)+zones-1)/zones {
			return n.config.Zone + " has too many masters"
		}
	}
	if !w.inSync() {
		return w.outOfSync().name + " is not in sync"
	}
	return w.disagreement()
}

// openLedger starts the clients of a shard that a planner has given its first slots.
func (w *world) openLedger(confirmed *moveEnd) {
	shard := confirmed.far.p.shard
	if !w.config.Plans() || len(w.ledgers) == 0 || slices.ContainsFunc(w.ledgers, func(l *ledger) bool { return l.shard == shard }) {
		return
	}
	for anchor := range confirmed.move.Slots.All() {
		// The target may have begun to pass the slots on.
		if end := confirmed.far.p.end; confirmed.p.view.Owner(anchor).ShardID == shard && (end == nil || end.isTarget) && anchor != w.moving.slot {
			w.anchors, w.ledgers = append(w.anchors, anchor), append(w.ledgers, &ledger{anchor: anchor, shard: shard})
		}
		return
	}
}
