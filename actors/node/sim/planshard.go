package sim

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

// shapeShard makes the run one of a standalone shard, and returns its number of nodes, of which one may be spare.
func (p *plan) shapeShard() int {
	p.config.Standalone, p.config.HasSeeds, p.config.Priority = true, true, 100
	p.config.Shape = cluster.Shape{Replicas: uint32(2 + p.rand.IntN(3)), Databases: 16}
	p.config.ForgetAfter = p.config.NodeTimeout << p.rand.IntN(4)
	return int(p.config.Shape.Replicas) + 1 + p.rand.IntN(2)
}

// startInAnyOrder has faults come between the nodes' starts and their meeting. No two may found.
func (p *plan) startInAnyOrder() {
	seeds := slices.Clone(p.nodes[:1+p.rand.IntN(len(p.nodes))])
	for _, i := range p.rand.Perm(len(p.nodes)) {
		p.nodes[i].seeds = seeds
		p.nodes[i].start()
		p.advance(p.upTo(time.Second >> p.rand.IntN(10)))
	}
	faults := []func(){p.crash, p.pause, p.partition, p.oneWayCuts, p.lose, p.heal}
	for range p.rand.IntN(4) {
		faults[p.rand.IntN(len(faults))]()
		p.advance(p.upTo(p.config.NodeTimeout >> p.rand.IntN(6)))
	}
	p.advance(3 * p.config.NodeTimeout)
	p.restore()
}

func (p *plan) formShard() {
	p.anchors = []int{0}
	p.startInAnyOrder()
	if _, ok := p.await(rejoinBound, func() bool { return p.agreed() && p.inSync() }); !ok {
		p.violate("the shard does not form: %s", p.disagreement())
	}
}

// checkFounding allows one node, once, to take slots that have had no owner.
func (w *world) checkFounding(p *process, next *cluster.View) {
	if w.config.Plans() && p.view.Size() == 0 && next.Myself().OwnsSlots() {
		if w.founder != nil {
			w.violate("%s forms a second cluster beside that of %s", p.name, w.founder.name)
		}
		w.founder = p.node
	}
}

func (p *plan) invite() { p.command(p.anyWith(cluster.Master), msg.Invite{}, nil) }

// replaceNode has a node come back with no file at all, and so as another. A majority must outlive
// that, so it happens once, to a shard that is whole.
func (p *plan) replaceNode() {
	n := p.anyNode()
	whole := !slices.ContainsFunc(p.nodes, func(each *node) bool {
		return !each.running() || !each.process.view.Myself().Is(cluster.Voter) || each.process.view.Quorum() < len(p.nodes)/2+1
	})
	if p.replaced || p.reckless || !whole || !p.agreed() || !p.inSync() {
		return
	}
	n.powerOff()
	p.logf("replace %s", n.name)
	n.wipe()
	n.disk, p.replaced = nil, true
	p.after(p.outage(), n.start)
}
