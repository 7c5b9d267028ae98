package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
)

// dataTick is how often clients send a command, and replicas look after their links.
const dataTick = 20 * time.Millisecond

// entry is a write. Its digest covers all earlier ones, so logs with one entry in common have the same beginning.
type entry struct {
	key    int
	id     uint32
	digest uint64
	// value is what a write of the moving key has stored.
	value *log
}

// log is a shard's data: every write so far, one for each byte of the real stream. A part of one is never changed.
type log []entry

func (l log) with(e entry) log {
	e.digest = uint64(e.id)
	if len(l) > 0 {
		e.digest += l[len(l)-1].digest * 0x9e3779b97f4a7c15
	}
	return append(l, e)
}

func (l log) contains(part log) bool {
	return len(part) == 0 || len(part) <= len(l) && l[len(part)-1] == part[len(part)-1]
}

// sharedWith returns the beginning that two logs have in common.
func (l log) sharedWith(other log) log {
	for !other.contains(l) {
		l = l[:len(l)-1]
	}
	return l
}

// data is a process's data plane: the real stream and watermark, and stand-ins for the slots and sockets around them.
type data struct {
	log log
	// copyOf is the shard that the last snapshot came from.
	copyOf    string
	stream    *commitlog.Stream
	watermark *commitlog.Watermark
	// lastWrite is each key's position, as a slot keeps it.
	lastWrite [keysPerShard + 1]int64

	upstream *feed
	feeds    []*feed
	// synced tells that a replica holds a whole copy of its shard.
	synced    bool
	linkedAt  time.Duration
	journaled bool
	appender
}

func (w *world) newHistory() string { return fmt.Sprintf("%040x", w.rand.Uint64()) }

func (p *process) replication() msg.Replication {
	history, offset := p.stream.Position()
	r := msg.Replication{
		ID: history.ID, Offset: offset, PreviousID: history.PreviousID, PreviousOffset: history.PreviousOffset,
		Synced: p.synced, Copy: p.copy.ID, Journaled: p.journaled,
	}
	if down := p.w.now - p.linkedAt; down > dataTick {
		r.LinkDown = down
	}
	return r
}

func (p *process) openData() {
	p.stream = commitlog.NewStream(func() int64 { return 1 << 20 })
	p.watermark = commitlog.NewWatermark(p.stream)
	p.watermark.OnSyncWanted, p.watermark.OnStored = p.syncFile, p.acknowledge
	p.linkedAt = p.w.now
	p.loadFile()
}

// replace makes the data that of a snapshot.
func (p *process) replace(s snapshot) {
	p.log, p.lastWrite = slices.Clip(s.log), [keysPerShard + 1]int64{}
	p.copyOf = s.shard
	p.stream.Restart(s.history, int64(len(s.log)))
}

func (p *process) snapshot() snapshot {
	history, _ := p.stream.Position()
	if p.view.Myself().Is(cluster.Master) {
		p.copyOf = p.shard
	}
	return snapshot{history: history.ID, log: p.log, shard: p.copyOf}
}

func (p *process) append(e entry) {
	p.log = p.log.with(e)
	p.lastWrite[e.key] = p.stream.Append([]byte{0})
	p.writeFile()
}

// followView does what the replication actor does when the view changes.
func (p *process) followView(last *cluster.View) {
	was, is := last.Myself(), p.view.Myself()
	if was.MasterID != is.MasterID || p.view.Recovering() {
		p.closeFeeds()
	}
	if was.ShardID != is.ShardID {
		// A replica keeps its standing when it is only its master that takes a new shard id.
		p.synced, p.shard = p.synced && was.MasterID == is.MasterID, is.ShardID
		p.w.excuseLoss(p.node, was.ShardID, false)
	}
	switch {
	case was.MasterID == is.MasterID:
	case is.Is(cluster.Master):
		if p.stream.Branch(p.w.newHistory()); was.ShardID != is.ShardID && p.config.Shape.Shards > 0 {
			p.dropData()
		}
	default:
		p.watermark.EndTenure()
	}
	p.connect()
	p.followMoves(last)
}

// serves reports whether the node would run a command in one of its slots now.
func (n *node) serves(write bool) bool {
	p := n.process
	if !n.running() || !p.view.Myself().OwnsSlots() || !p.view.Up() || write && p.paused {
		return false
	}
	return n.w.clockless || !write && n.w.unleasedReads || n.clock().Before(p.lease.Until) && n.clock().Before(p.lease.Unreplaced)
}

func (n *node) writable() bool { return n.serves(true) }

func (w *world) tickData() {
	w.after(dataTick, w.tickData)
	w.checkWriters()
	for _, n := range w.nodes {
		if n.running() {
			n.process.connect()
			n.process.retransmit()
			n.process.serveClients()
		}
	}
	if w.moving != nil {
		w.tickMoves()
	}
}

// pause stops writes, and reports when all are committed.
func (p *process) pause(number int) {
	if p.paused = true; p.underWay > 0 {
		p.later(time.Millisecond, func() {
			if p.paused {
				p.pause(number)
			}
		})
		return
	}
	offset := p.stream.Offset()
	p.await(offset, func() { p.post(msg.Topology, msg.Drained{Pause: number, Offset: offset}) })
}

// await runs a function once a position is committed, if it ever is.
func (p *process) await(position int64, committed func()) {
	if done, _ := p.watermark.Tenure().Watch(position, &heldReply{p, committed}); done {
		committed()
	}
}

type heldReply struct {
	process *process
	release func()
}

func (h *heldReply) Settled(err error) {
	if err == nil {
		h.process.later(0, h.release)
	}
}
