package sim

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
)

// feed is a replication link. Each message says how far its sender has come, so
// one that a cut swallows is made good by the next. Each end closes on its own.
type feed struct {
	master, replica *process
	// online is set once the replica has its snapshot, and announced once the master knows that.
	online, announced bool
	// lost tells that a message has to be sent again.
	lost         bool
	acknowledged int64
}

// source returns the master that a replica can reach and prove itself to now, or nil.
func (n *node) source() *node {
	if !n.running() || n.detached || n.process.view.MyMaster() == nil {
		return nil
	}
	wanted := n.process.view.MyMaster()
	master := n.w.byAddr[wanted.BusAddr()]
	if master == nil || !master.running() || master.process.view.Recovering() || master.process.view.Myself().Is(cluster.Replica) {
		return nil
	}
	if me := master.process.view.Node(n.id); me == nil || me.LinkKey != wanted.LinkKey || me.LinkKey == (cluster.LinkKey{}) {
		return nil
	}
	if !n.w.open(n, master) || !n.w.open(master, n) || n.w.refusals[path{n, master}] {
		return nil
	}
	return master
}

func (w *world) open(from, to *node) bool { return len(w.cuts) == 0 || !w.cuts[path{from, to}] }

func (p *process) connect() {
	if f := p.upstream; f != nil {
		// A machine that is back resets the links that it does not know.
		reset := !f.master.off && !slices.Contains(f.master.feeds, f) && p.w.open(f.master.node, p.node)
		if !reset && !p.w.refusals[path{p.node, f.master.node}] {
			return
		}
		p.hangUp()
	}
	source := p.source()
	if source == nil {
		return
	}
	master := source.process
	for _, old := range slices.Clone(master.feeds) {
		if old.replica.node == p.node {
			master.drop(old)
		}
	}
	f := &feed{master: master, replica: p, acknowledged: commitlog.Nothing}
	p.upstream, master.feeds = f, append(master.feeds, f)
	own, offset := p.stream.Position()
	if master.stream.CanResume(own.ID, offset) == nil {
		p.stream.Branch(master.snapshot().history)
		f.goOnline()
		return
	}
	snapshot := master.snapshot()
	p.later(p.w.upTo(8*p.w.latency), func() {
		if p.upstream == f {
			p.w.logf("%s takes a full copy from %s at %d", p.name, master.name, len(snapshot.log))
			p.renewCopy()
			p.rewriteFile()
			p.replace(snapshot)
			p.w.excuseLoss(p.node, p.shard, true)
			f.goOnline()
		}
	})
}

func (f *feed) goOnline() {
	f.online, f.lost = true, true
	f.replica.synced, f.replica.linkedAt = true, f.replica.w.now
	f.replica.acknowledge()
}

// carry runs a function at the far end, unless the way is cut.
func (f *feed) carry(from, to *process, arrive func()) {
	if w := from.w; f.replica.detached || !w.open(from.node, to.node) {
		f.lost = true
	} else {
		to.later(w.delay(), arrive)
	}
}

func (f *feed) sendStream() {
	if !f.online {
		return
	}
	sent := f.master.log
	f.carry(f.master, f.replica, func() {
		p := f.replica
		if p.upstream != f || len(sent) <= len(p.log) {
			return
		}
		for _, e := range sent[len(p.log):] {
			p.append(e)
		}
		if !p.log.contains(sent) {
			p.w.violate("%s has resumed from %s with other data", p.name, f.master.name)
		}
		p.acknowledge()
	})
}

func (p *process) acknowledge() {
	f := p.upstream
	if f == nil || !f.online {
		return
	}
	stored, copyID := p.watermark.Stored(), p.copy.ID
	if stored <= f.acknowledged && !f.lost {
		return
	}
	f.acknowledged = stored
	f.carry(p, f.master, func() {
		if m := f.master; slices.Contains(m.feeds, f) {
			if m.watermark.Acknowledge(p.id, max(stored, m.watermark.Acknowledged(p.id))); !f.announced {
				f.announced = true
				m.post(msg.InSync, msg.ReplicaLinked{Node: p.id, Copy: copyID})
			}
		}
	})
}

// retransmit repeats what a cut has held back, and notices links that the replica has closed.
func (p *process) retransmit() {
	if f := p.upstream; f != nil && f.online && f.master.running() && !p.detached && p.w.open(f.master.node, p.node) {
		p.linkedAt = p.w.now
	}
	for _, f := range slices.Backward(p.feeds) {
		switch r := f.replica; {
		case r.upstream != f && !r.off && p.w.open(r.node, p.node):
			p.drop(f)
		case f.lost && r.running() && r.upstream == f:
			f.lost, f.acknowledged = false, commitlog.Nothing-1
			f.sendStream()
			r.acknowledge()
		}
	}
}

// hangUp closes the replica's end.
func (p *process) hangUp() {
	if f := p.upstream; f != nil {
		p.upstream = nil
		f.carry(p, f.master, func() { f.master.drop(f) })
	}
}

// drop closes the master's end.
func (p *process) drop(f *feed) {
	if i := slices.Index(p.feeds, f); i >= 0 {
		p.feeds = slices.Delete(p.feeds, i, i+1)
		if p.watermark.Unlink(f.replica.id); f.announced {
			p.post(msg.InSync, msg.ReplicaUnlinked{Node: f.replica.id})
		}
	}
}

func (p *process) closeFeeds() {
	p.hangUp()
	for len(p.feeds) > 0 {
		p.drop(p.feeds[0])
	}
}
