package sim

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/transport/bus"
)

// pickMove returns two masters and a slot of the first, or a negative slot.
func (p *plan) pickMove() (source, target *node, slot int) {
	source, target = p.anyWith(cluster.Master), p.anyWith(cluster.Master)
	for _, anchor := range p.anchors {
		if slot = anchor + 1 + p.rand.IntN(3); source != target && source.process != nil && source.process.view.Serves(slot) {
			return source, target, slot
		}
	}
	return source, target, -1
}

func (p *plan) migrateSlot() {
	source, target, slot := p.pickMove()
	if slot < 0 {
		return
	}
	step := func(n *node, action msg.SlotAction, peer *node, then func()) func() {
		return func() {
			p.command(n, msg.SetSlot{Slot: slot, Action: action, Node: peer.id}, func() {
				p.command(n, msg.AwaitReplicas{Timeout: time.Second}, then)
			})
		}
	}
	step(target, msg.Importing, source,
		step(source, msg.Migrating, target,
			step(target, msg.Assign, target,
				step(source, msg.Assign, target, nil))))()
}

func (p *plan) claimSlot() {
	if source, target, slot := p.pickMove(); slot >= 0 {
		slots := new(cluster.SlotSet)
		slots.Add(slot)
		p.command(target, msg.ClaimSlots{Slots: slots, From: source.id}, nil)
	}
}

// strikeMover waits for the moment in which the moving slot or its key changes hands, and hits one end.
func (p *plan) strikeMover() {
	var struck *node
	p.await(2*p.config.NodeTimeout, func() bool {
		if i := slices.IndexFunc(p.nodes, func(n *node) bool { return n.process != nil && n.process.underWay > 0 }); i >= 0 {
			struck = p.nodes[i]
		}
		return struck != nil
	})
	if struck == nil {
		return
	}
	if wires := p.moving.wires; len(wires) > 0 && p.oneIn(2) {
		struck = wires[len(wires)-1-p.rand.IntN(min(2, len(wires)))].p.node
	}
	p.advance(p.upTo(8 * (p.latency + p.diskDelay)))
	switch p.rand.IntN(4) {
	case 0:
		struck.freeze()
		p.after(p.upTo(3*p.config.NodeTimeout), struck.thaw)
	case 1:
		p.isolate(struck)
		p.after(p.upTo(3*p.config.NodeTimeout), p.heal)
	default:
		p.crashAfter(struck, 0, p.oneIn(4))
	}
}

// hideClaim keeps a target's claim from the other shards, and has the ends lose each other.
// Chance alone seldom does both.
func (p *plan) hideClaim() {
	var target *moveEnd
	p.tap = func(from, to *node, _ *bus.Message) bool {
		if e := from.process.end; target == nil && e != nil && e.isTarget && e.claiming {
			target = e
		}
		return target == nil || to == nil || from.shard != target.p.shard || to.shard == from.shard
	}
	if _, found := p.await(2*p.config.NodeTimeout, func() bool { return target != nil }); !found {
		p.tap = nil
		return
	}
	p.logf("hide the claim of %s", target.p.name)
	p.after(p.upTo(3*p.config.NodeTimeout), func() { p.tap = nil })
	target.wire.close()
	if p.oneIn(2) {
		p.crashAfter(target.far.p.node, 0, false)
	}
}
