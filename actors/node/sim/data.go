package sim

import (
	"fmt"
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/msg"
)

// dataTick is how often each master takes a write and each replica catches up.
const dataTick = 20 * time.Millisecond

// data is a data plane reduced to what the control plane sees of it.
type data struct {
	history, previous      string
	offset, previousOffset int64
	synced                 bool
	linkedAt               time.Duration
	// durable data survives a restart. A detached replica cannot reach its master's stream.
	durable, detached bool
}

func (n *node) replication() msg.Replication {
	r := msg.Replication{ID: n.history, Offset: n.offset, PreviousID: n.previous, PreviousOffset: n.previousOffset, Synced: n.synced}
	if down := n.w.now - n.linkedAt; down > dataTick {
		r.LinkDown = down
	}
	return r
}

func (n *node) forkHistory() {
	n.previous, n.previousOffset = n.history, n.offset
	n.history = fmt.Sprintf("%040x", n.w.rand.Uint64())
}

func (n *node) loadData() {
	if !n.durable {
		n.history, n.offset, n.synced = "", 0, false
	}
	n.forkHistory()
	n.linkedAt = n.w.now
}

func (p *process) followView(next *cluster.View) {
	was, is := p.view.Myself(), next.Myself()
	switch {
	case was.Is(cluster.Replica) && is.Is(cluster.Master):
		p.forkHistory()
	case is.Is(cluster.Replica) && was.MasterID != is.MasterID && was.ShardID != is.ShardID:
		p.synced = false
	}
}

// writable reports whether the node would acknowledge a write in one of its slots now.
func (n *node) writable() bool {
	p := n.process
	return n.running() && p.view.Myself().Votes() && p.view.Up() && !p.paused && (n.w.noLease || n.clock().Before(p.lease))
}

func (w *world) tickData() {
	w.after(dataTick, w.tickData)
	w.checkWriters()
	for _, n := range w.nodes {
		if n.writable() {
			n.offset++
			n.synced, n.linkedAt = true, w.now
		}
	}
	for _, n := range w.nodes {
		if master := n.source(); master != nil {
			n.history, n.previous, n.offset, n.previousOffset = master.history, master.previous, master.offset, master.previousOffset
			n.synced, n.linkedAt = true, w.now
		}
	}
}

// source returns the master that a replica can copy now, or nil.
func (n *node) source() *node {
	if !n.running() || n.detached || n.process.view.MyMaster() == nil {
		return nil
	}
	master := n.w.byAddr[n.process.view.MyMaster().BusAddr()]
	if master == nil || !master.running() || master.process.view.Recovering() || master.process.view.Myself().Is(cluster.Replica) {
		return nil
	}
	if w := n.w; w.cuts[path{n, master}] || w.cuts[path{master, n}] || w.refusals[path{n, master}] {
		return nil
	}
	return master
}
