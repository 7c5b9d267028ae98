package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// convergenceBound leaves time for an abandoned manual failover's pause, and
// for a split vote between two replicas of one master.
const convergenceBound = 20 * time.Second

// rejoinBound leaves time for the longest pause of a replica that has flapped.
const rejoinBound = 35 * time.Second

type ballot struct {
	voter string
	epoch uint64
}

// checker remembers what nodes have said and shown, across their restarts.
type checker struct {
	ballots map[ballot]bool
	winners map[uint64]*cluster.Node
	// asked holds each node's requests for votes: true if an operator forced one.
	asked  map[ballot]bool
	epochs map[string]uint64
	// leftSetAt is when each process last saw itself leave the in-sync set.
	leftSetAt map[*process]time.Duration
	// A TAKEOVER can give a second side of a partition a majority. usurpers owe
	// their place to one, and contested are the epochs in which they have voted.
	usurpers  map[*node]bool
	contested map[uint64]bool
	// doubled are the epochs in which a replaced master has voted beside its successor. Two
	// other shards can then win that one epoch, and must resolve it as any collision.
	doubled    map[uint64]bool
	shardVoted map[ballot]bool
	// anchors are slots that never change shard. Unless reckless is set, at most
	// one node at a time may acknowledge writes in each.
	anchors  []int
	reckless bool
	// clockless masters ignore their leases, which must cost only fresh reads.
	clockless bool
	// mayUncover allows for commands that take a slot's owner away.
	mayUncover bool
	// founder has formed a cluster or a standalone shard.
	founder *node
	// layouts holds those that planners have brought about since the faults ended. It is nil before.
	layouts map[string]bool
}

func newChecker() checker {
	return checker{
		ballots: map[ballot]bool{}, winners: map[uint64]*cluster.Node{}, asked: map[ballot]bool{}, epochs: map[string]uint64{},
		usurpers: map[*node]bool{}, contested: map[uint64]bool{}, shardVoted: map[ballot]bool{}, doubled: map[uint64]bool{},
		leftSetAt: map[*process]time.Duration{},
	}
}

func (w *world) checkPacket(p *process, packet *bus.Message) {
	b := ballot{packet.Sender, packet.CurrentEpoch}
	switch packet.Type {
	case bus.AuthAck:
		if w.ballots[b] {
			w.violate("%s votes twice in epoch %d", p.name, b.epoch)
		}
		w.ballots[b] = true
		w.contested[b.epoch] = w.contested[b.epoch] || w.usurpers[p.node]
		shard := ballot{p.view.Myself().ShardID, b.epoch}
		w.doubled[b.epoch] = w.doubled[b.epoch] || w.shardVoted[shard]
		w.shardVoted[shard] = true
	case bus.AuthRequest:
		w.asked[b] = packet.ForceAck
		// A member may learn that it is none in the very batch in which it asks.
		member := p.view.Myself().Is(cluster.InSync) || w.leftSetAt[p] == w.now
		if !packet.ForceAck && !p.synced && !member && packet.MasterID == p.view.Myself().MasterID {
			w.violate("%s campaigns without ever having synced", p.name)
		}
	}
	if packet.CurrentEpoch > w.epochs[packet.Sender] {
		w.violate("%s sends epoch %d before it has saved and shown it", p.name, packet.CurrentEpoch)
	}
}

func (w *world) checkView(p *process, next *cluster.View) {
	was, is := p.view.Myself(), next.Myself()
	if next.CurrentEpoch() < w.epochs[is.ID] {
		w.violate("the current epoch of %s goes back from %d to %d", p.name, w.epochs[is.ID], next.CurrentEpoch())
	}
	w.epochs[is.ID] = next.CurrentEpoch()
	if was.ID == is.ID && is.ConfigEpoch < was.ConfigEpoch {
		w.violate("the config epoch of %s goes back from %d to %d", p.name, was.ConfigEpoch, is.ConfigEpoch)
	}
	if was.Is(cluster.InSync) && !is.Is(cluster.InSync) {
		w.leftSetAt[p] = w.now
	}
	if was.Is(cluster.Replica) && is.Is(cluster.Master) && (is.OwnsSlots() || was.ShardID == is.ShardID) {
		w.checkPromotion(p, is)
	}
	w.checkFounding(p, next)
	w.checkProgress(p, next)
	if !w.mayUncover && p.view.Covered() && !next.Covered() {
		w.violate("a slot has lost its owner on %s", p.name)
	}
}

func (w *world) checkPromotion(p *process, winner *cluster.Node) {
	epoch := winner.ConfigEpoch
	_, elected := w.asked[ballot{winner.ID, epoch}]
	if w.usurpers[p.node] = !elected || w.contested[epoch]; w.usurpers[p.node] {
		return
	}
	if other := w.winners[epoch]; other != nil && (!w.doubled[epoch] || other.ShardID == winner.ShardID) {
		w.violate("%s and another node both win epoch %d", p.name, epoch)
	}
	w.winners[epoch] = winner
}

func (w *world) checkWriters() {
	if w.reckless {
		return
	}
	for _, slot := range w.anchors {
		if writers := w.writers(slot); len(writers) > 1 {
			w.violate("%s and %s both acknowledge writes in slot %d", writers[0].name, writers[1].name, slot)
		}
	}
}

func (w *world) writers(slot int) (writers []*node) {
	for _, n := range w.nodes {
		if n.process != nil && n.process.view.Serves(slot) && n.writable() {
			writers = append(writers, n)
		}
	}
	return writers
}

// outOfSync returns a running node that is not in its shard's in-sync set, or nil.
func (w *world) outOfSync() *node {
	for _, n := range w.nodes {
		if !n.running() || n.config.AckNone {
			continue
		}
		view := n.process.view
		if !view.Myself().Is(cluster.InSync) {
			return n
		}
		if view.MyMaster() != nil {
			if master := n.source(); master == nil || !master.process.view.Node(n.id).Is(cluster.InSync) {
				return n
			}
		}
	}
	return nil
}

func (w *world) inSync() bool { return w.outOfSync() == nil }

func (w *world) agreed() bool { return w.disagreement() == "" }

// disagreement returns how the running nodes differ from one healthy cluster, or "".
func (w *world) disagreement() string {
	running := slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return !n.running() })
	epochs := map[uint64]bool{}
	for _, n := range running {
		view := n.process.view
		me := view.Myself()
		switch {
		case !view.Up():
			return n.name + " is down"
		case !slices.Equal(view.Ranges(), running[0].process.view.Ranges()):
			return n.name + " and " + running[0].name + " differ on slots"
		case me.OwnsSlots() && !n.writable():
			return n.name + " takes no writes"
		case w.config.Standalone && me.Is(cluster.Master) && !me.OwnsSlots():
			return n.name + " has not joined the shard"
		case me.Is(cluster.Replica) && (view.MyMaster() == nil || !view.MyMaster().Is(cluster.Master)):
			return n.name + " follows no master"
		case me.Is(cluster.Master) && epochs[me.ConfigEpoch]:
			return n.name + " shares its epoch"
		}
		epochs[me.ConfigEpoch] = epochs[me.ConfigEpoch] || me.Is(cluster.Master)
	}
	for _, n := range running {
		for _, other := range running {
			if truth, seen := other.process.view.Myself(), n.process.view.Node(other.id); !sameNode(truth, seen) {
				return fmt.Sprintf("%s sees %s as %+v, not %+v", n.name, other.name, seen, truth)
			}
		}
	}
	return ""
}

func sameNode(truth, seen *cluster.Node) bool {
	const doubts = cluster.Suspected | cluster.Failed | cluster.NoAddress
	return seen != nil && !seen.Is(doubts) && seen.MasterID == truth.MasterID && seen.Address == truth.Address &&
		seen.ShardID == truth.ShardID && (truth.Is(cluster.Replica) || seen.ConfigEpoch == truth.ConfigEpoch)
}
