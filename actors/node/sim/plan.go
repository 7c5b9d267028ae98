package sim

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/transport/bus"
)

// plan is what one seed does to its cluster.
type plan struct {
	*world
	masters, replicas int
	struck            int
	// replaced tells that a node has lost its identity.
	replaced bool
}

func newPlan(w *world, opts Options) *plan {
	p := &plan{world: w, masters: 3 + w.rand.IntN(2), replicas: 3 + w.rand.IntN(3)}
	w.config.NodeTimeout = time.Duration(500+500*w.rand.IntN(3)) * time.Millisecond
	w.config.FastFailover = !w.oneIn(4)
	w.latency = time.Millisecond << w.rand.IntN(6)
	w.diskDelay = time.Millisecond << w.rand.IntN(5)
	w.jitter = time.Duration(w.rand.IntN(3)) * time.Millisecond
	// A third of the runs include what is known to allow two writers for a moment.
	w.reckless = w.oneIn(3)
	w.clockless = w.reckless && w.oneIn(2)
	w.config.AckTimeout = max(500*time.Millisecond>>w.rand.IntN(3), 8*(w.latency+w.diskDelay))
	// A master without slots changes the number of voters when it gains or loses one.
	count := p.masters + p.replicas + w.rand.IntN(2)
	if opts.Standalone {
		count = p.shapeShard()
	} else if opts.Planned {
		count = p.shapeCluster()
	}
	for range count {
		n := w.addNode()
		n.drift, n.durable = time.Duration(w.rand.IntN(41)-20), !w.oneIn(6)
		if w.oneIn(6) {
			n.policy = commitlog.SyncAlways
		}
	}
	return p
}

// form makes a cluster of the nodes as redis-cli does, adding any that are missing.
func (w *world) form(masters, replicas int) {
	for len(w.nodes) < masters+replicas {
		w.addNode()
	}
	for i, n := range w.nodes {
		n.start()
		if i < masters {
			slots := new(cluster.SlotSet)
			first := i * hashslot.Count / masters
			slots.AddRange(first, (i+1)*hashslot.Count/masters-1)
			n.order(msg.AddSlots{Slots: slots}, nil)
			w.anchors = append(w.anchors, first)
		}
		if i > 0 {
			n.order(msg.Meet{Address: w.nodes[0].address()}, nil)
		}
	}
	for i, n := range w.nodes[masters : masters+replicas] {
		master := w.nodes[i%masters]
		w.await(convergenceBound, func() bool { return n.process.view.Node(master.id) != nil })
		n.order(msg.Replicate{Master: master.id}, nil)
	}
	w.await(convergenceBound, func() bool { return replicas == 0 || w.nodes[masters+replicas-1].source() != nil && w.inSync() })
}

// restore ends every fault.
func (w *world) restore() {
	w.tap = nil
	w.heal()
	for _, n := range w.nodes {
		n.thaw()
		n.start()
		n.detached = false
	}
}

func (p *plan) strike() {
	faults := []func(){
		p.crash, p.crash, p.crashMasters, p.pause, p.partition, p.oneWayCuts, p.lose, p.heal, p.restore,
		p.crashVoters, p.splitAtElection, p.manualFailover, p.handOver, p.migrateSlot, p.claimSlot, p.changeMaster,
		p.crashShard, p.blackout, p.loseDisk, p.detach,
	}
	if p.config.Standalone {
		faults = []func(){
			p.crash, p.crash, p.crashMasters, p.pause, p.partition, p.oneWayCuts, p.lose, p.heal, p.restore, p.crashVoters,
			p.splitAtElection, p.manualFailover, p.handOver, p.invite, p.crashShard, p.blackout, p.loseDisk, p.detach, p.replaceNode,
		}
	}
	if p.config.Shape.Shards > 0 {
		faults = []func(){
			p.crash, p.crash, p.crashMasters, p.pause, p.partition, p.oneWayCuts, p.lose, p.heal, p.restore, p.restore, p.crashVoters,
			p.splitAtElection, p.manualFailover, p.handOver, p.crashShard, p.blackout, p.loseDisk, p.detach,
			p.killZone, p.killZone, p.swapMachine, p.swapMachine, p.reshape, p.reshape, p.reshape, p.reshape, p.strikeReshape, p.strikeReshape, p.strikeReshape,
		}
	}
	if p.reckless {
		faults = append(faults, p.firewall, p.firewall, p.forcedFailover, p.forcedFailover)
	}
	if p.moving != nil && !p.config.Plans() {
		faults = append(faults, p.strikeMover, p.strikeMover, p.strikeMover, p.strikeMover, p.strikeMover, p.hideClaim, p.hideClaim)
	}
	for ; p.struck < 8 && p.err == nil; p.struck++ {
		faults[p.rand.IntN(len(faults))]()
		if p.oneIn(3) {
			p.advance(p.upTo(20 * p.latency))
		} else {
			p.advance(p.upTo(2 * p.config.NodeTimeout))
		}
	}
	// Let what was begun for a limited time end.
	p.advance(p.config.NodeTimeout / 2)
}

func (p *plan) anyNode() *node { return p.nodes[p.rand.IntN(len(p.nodes))] }

// anyWith returns a live node with the given role, or failing that any node.
func (p *plan) anyWith(role cluster.Flags) *node {
	for _, i := range p.rand.Perm(len(p.nodes)) {
		if n := p.nodes[i]; n.process != nil && n.process.view.Myself().Is(role) {
			return n
		}
	}
	return p.anyNode()
}

func (p *plan) outage() time.Duration { return p.upTo(3 * p.config.NodeTimeout >> p.rand.IntN(6)) }

func (p *plan) crash() { p.crashAfter(p.anyNode(), 0, p.oneIn(3)) }

// crashShard ends all copies of a shard, at once or one soon after the other.
func (p *plan) crashShard() {
	shard, spread := p.anyNode().shard, p.upTo(2*time.Second>>p.rand.IntN(8))
	for _, n := range p.nodes {
		if n.shard == shard {
			p.crashAfter(n, p.upTo(spread), p.oneIn(2))
		}
	}
	p.advance(spread)
}

func (p *plan) blackout() {
	power := p.oneIn(3)
	for _, n := range p.nodes {
		p.crashAfter(n, p.upTo(p.latency), power)
	}
	p.advance(p.latency)
}

func (p *plan) crashAfter(n *node, wait time.Duration, power bool) {
	p.after(wait, func() {
		if power {
			n.powerOff()
		} else {
			n.kill()
		}
		p.after(p.outage(), n.start)
	})
}

func (p *plan) loseDisk() {
	n := p.anyNode()
	n.powerOff()
	p.logf("wipe %s", n.name)
	n.wipe()
	p.after(p.outage(), n.start)
}

// detach stops a replica's stream, while the bus works.
func (p *plan) detach() {
	n := p.anyWith(cluster.Replica)
	p.logf("detach %s", n.name)
	n.detached = true
	p.after(p.upTo(4*p.config.NodeTimeout), func() { n.detached = false })
}

func (p *plan) crashMasters() {
	for range 2 {
		n := p.anyWith(cluster.Master)
		n.kill()
		p.after(p.upTo(3*p.config.NodeTimeout), n.start)
	}
}

// crashVoters restarts voters just after they vote, and then has a replica that
// heard none of it campaign, perhaps in the same epoch.
func (p *plan) crashVoters() {
	deaf := p.anyWith(cluster.Replica)
	p.logf("deafen %s", deaf.name)
	p.tap = func(from, to *node, packet *bus.Message) bool {
		if packet.Type == bus.AuthAck && p.oneIn(2) {
			p.after(0, func() { from.kill(); from.start() })
		}
		return to != deaf
	}
	p.after(p.config.NodeTimeout, func() { p.tap = nil })
	if !p.reckless {
		p.crashMasters()
		return
	}
	p.command(p.anyWith(cluster.Replica), msg.Failover{Force: true}, nil)
	p.after(p.upTo(p.config.NodeTimeout/2), func() { p.command(deaf, msg.Failover{Force: true}, nil) })
}

// splitAtElection parts the cluster as votes are cast, so that one side may
// count the winner among the masters, and the other side the node that it replaced.
func (p *plan) splitAtElection() {
	p.tap = func(_, candidate *node, packet *bus.Message) bool {
		if packet.Type == bus.AuthAck && p.oneIn(2) {
			side := slices.DeleteFunc(slices.Clone(p.nodes), func(n *node) bool { return n != candidate && p.oneIn(2) })
			if p.oneIn(3) {
				side = []*node{candidate}
			}
			p.after(0, func() { p.isolate(side...) })
			p.tap = nil
		}
		return true
	}
	if p.oneIn(2) {
		p.manualFailover()
	} else {
		n := p.anyWith(cluster.Master)
		n.freeze()
		p.after(p.config.NodeTimeout+p.upTo(p.config.NodeTimeout), n.thaw)
	}
	p.advance(p.upTo(6 * p.config.NodeTimeout))
	if p.oneIn(3) {
		p.heal()
		p.partition()
	}
}

func (p *plan) pause() {
	n := p.anyWith(cluster.Master | cluster.Flags(p.rand.IntN(2))*cluster.Replica)
	n.freeze()
	p.after(p.upTo(3*p.config.NodeTimeout), n.thaw)
}

func (p *plan) partition() {
	side := []*node{p.anyWith(cluster.Master)}
	for range p.rand.IntN(3) {
		side = append(side, p.anyNode())
	}
	p.isolate(side...)
}

func (p *plan) oneWayCuts() {
	for range 1 + p.rand.IntN(6) {
		p.cut(p.anyNode(), p.anyNode())
	}
}

func (p *plan) lose() {
	p.loss = p.rand.Float64() / 3
	p.logf("lose %.0f%% of packets", 100*p.loss)
}

func (p *plan) firewall() {
	n := p.anyWith(cluster.Master)
	for _, other := range p.nodes {
		if other != n && !p.oneIn(3) {
			p.refuse(other, n)
			p.refuse(n, other)
		}
	}
}

func (p *plan) command(n *node, c msg.Command, then func()) {
	p.logf("tell %s %T", n.name, c)
	if failover, ok := c.(msg.Failover); ok && failover.Force {
		p.overruled = true
	}
	n.order(c, func(r msg.Result) {
		if r.Err != nil {
			p.logf("%s refuses %T: %v", n.name, c, r.Err)
		} else if then != nil {
			p.after(p.delay(), then)
		}
	})
}

func (p *plan) manualFailover() { p.command(p.anyWith(cluster.Replica), msg.Failover{}, nil) }

func (p *plan) forcedFailover() {
	p.command(p.anyWith(cluster.Replica), msg.Failover{Force: true, Takeover: p.oneIn(2)}, nil)
}

func (p *plan) handOver() {
	n := p.anyWith(cluster.Master)
	p.logf("stop %s gracefully", n.name)
	n.order(msg.Handover{}, func(msg.Result) {
		n.kill()
		p.after(p.outage(), n.start)
	})
}

func (p *plan) changeMaster() {
	p.command(p.anyWith(cluster.Replica), msg.Replicate{Master: p.anyWith(cluster.Master).id}, nil)
}
