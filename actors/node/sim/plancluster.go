package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

const zones = 3

// shapeCluster makes the run one of a cluster that runs itself, and returns its number of nodes. They suffice for a fourth shard or a spare.
func (p *plan) shapeCluster() int {
	c := &p.config
	c.HasSeeds, c.AllowReplicaMigration, c.Priority, c.SlotsPerMove = true, false, 100, 4096>>p.rand.IntN(2)
	c.Shape = cluster.Shape{Shards: 3, Replicas: 1, Databases: 1}
	c.ForgetAfter = c.NodeTimeout << p.rand.IntN(4)
	p.reckless, p.clockless = false, false
	if p.oneIn(4) {
		c.Shape.Replicas = 2
		return 9
	}
	return 6 + 3*p.rand.IntN(2)
}

func (p *plan) formCluster() {
	for i, n := range p.nodes {
		n.config.Zone = fmt.Sprint("zone ", i%zones)
	}
	// The highest slots are the first to go when the cluster grows.
	p.moving = &moving{slot: hashslot.Count*(1+p.rand.IntN(3))/3 - 2}
	p.idle = true
	p.startInAnyOrder()
	if p.awaitGoal(); p.err != nil {
		return
	}
	p.idle, p.excuses = false, 0
	view := p.nodes[0].process.view
	for _, n := range view.Nodes() {
		if i := slices.IndexFunc(view.Ranges(), func(r cluster.Range) bool { return r.Owner == n.ID }); i >= 0 {
			p.anchors = append(p.anchors, view.Ranges()[i].First)
		}
	}
}

func (p *plan) killZone() {
	zone, outage, power := p.anyNode().config.Zone, p.upTo(6*p.config.NodeTimeout), p.oneIn(2)
	for _, n := range p.nodes {
		if n.config.Zone == zone {
			if power {
				n.powerOff()
			} else {
				n.kill()
			}
			p.after(outage+p.upTo(p.config.NodeTimeout), n.start)
		}
	}
	p.advance(p.upTo(outage))
}

// swapMachine has an empty node take the place of another, mostly at a new address. A majority must
// outlive that, so it waits for a cluster that is whole, and lasts until the node's shard has a master.
func (p *plan) swapMachine() {
	p.restore()
	if _, ok := p.await(3*p.config.NodeTimeout, func() bool { return p.shortfall() == "" }); !ok || p.config.Shape.Shards < cluster.FewestVoters {
		return
	}
	p.advance(p.config.NodeTimeout)
	if p.shortfall() != "" {
		return
	}
	n := p.anyNode()
	n.powerOff()
	p.logf("replace %s", n.name)
	n.wipe()
	if n.disk = nil; !p.oneIn(3) {
		n.relocate()
	}
	p.after(p.outage(), n.start)
	p.advance(4 * p.config.NodeTimeout)
}

// reshape changes cluster-shards, which each node hears of at its own time.
func (p *plan) reshape() {
	shards := uint32(2 + p.rand.IntN(len(p.nodes)/int(p.config.Shape.Replicas+1)-1))
	p.logf("change cluster-shards to %d", shards)
	p.config.Shape.Shards = shards
	for _, n := range p.nodes {
		p.after(p.upTo(20*p.latency), func() {
			n.config.Shape = p.config.Shape
			for role := range msg.Roles {
				if n.process != nil {
					n.process.post(role, msg.Configure{Config: n.config})
				}
			}
		})
	}
	p.advance(p.upTo(time.Second))
}

func (p *plan) strikeReshape() {
	p.restore()
	if p.reshape(); p.oneIn(3) {
		p.hideClaim()
	} else {
		p.strikeMover()
	}
}
