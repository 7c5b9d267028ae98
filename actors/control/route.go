package control

import (
	"cmp"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/bus"
)

const (
	// maxBacklog is how much bulk traffic may wait for one peer before senders do.
	maxBacklog = 16 << 20
	// maxStall is how long senders wait for a peer that takes nothing.
	maxStall = 2 * time.Second
)

// route is the way to one peer for traffic that bypasses topology. It outlives its links.
type route struct {
	plane *Plane
	peer  string
	// stalled is set from when senders stop waiting for the peer until it catches up.
	stalled atomic.Bool
	// passed counts the frames let through, which tells waiting senders that the peer reads.
	passed atomic.Int64

	// mu keeps the counts in step with what enters the link.
	mu        sync.Mutex
	link      transport.Link // nil between links
	tally     tally
	published [reaches]time.Time
	// told is set once the link has had a tally.
	told bool
	// gapQueued is set while a tally that shows a gap is behind all messages in the link.
	gapQueued [reaches]bool
}

func newRoute(p *Plane, peer string) *route {
	return &route{plane: p, peer: peer, tally: tally{Series: rand.Uint64()}}
}

func (r *route) currentLink() transport.Link {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.link
}

// use replaces the link, which may be nil. The last one may have taken messages down with it.
func (r *route) use(l transport.Link) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.link, r.told, r.gapQueued = l, false, [reaches]bool{}
	if l != nil && r.tally.Counts != [reaches]uint64{} && r.keepsTally() {
		r.sendTally()
	}
}

func (r *route) keepsTally() bool {
	node := r.plane.View().Node(r.peer)
	return node != nil && node.Is(cluster.Troupe)
}

// send queues a plugin's frame if there is room.
func (r *route) send(frame []byte) (queued bool) {
	l := r.currentLink()
	if l == nil || !r.awaitRoom(l, len(frame)) {
		return false
	}
	r.plane.bus.sendFrame(l, bus.Module, frame, transport.Bulk)
	return true
}

// publish queues a published message, or else sees to it that the peer learns of its loss.
func (r *route) publish(kind bus.Type, frame []byte, now time.Time) {
	l, class := r.currentLink(), reachOf(kind)
	fits := l == nil || r.awaitRoom(l, len(frame))
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.link == nil:
		r.count(class, now)
	case fits:
		if !r.told && r.keepsTally() {
			r.sendTally()
		}
		if r.told {
			r.count(class, now)
		}
		r.gapQueued = [reaches]bool{}
		r.plane.bus.sendFrame(r.link, kind, frame, transport.Bulk)
	case r.gapQueued[class]:
		r.published[class] = now
	default:
		r.plane.log.Warn("leaves out published messages for a node that has stopped reading", "node", r.peer)
		r.count(class, now)
		if r.gapQueued[class] = true; r.keepsTally() {
			r.sendTally()
		}
	}
}

func (r *route) count(class reach, now time.Time) {
	r.tally.Counts[class]++
	r.published[class] = now
}

func (r *route) sendTally() {
	p := r.plane
	for class, at := range r.published {
		r.tally.Ages[class] = time.Since(at)
	}
	message := bus.Message{Type: bus.Module, Header: p.bulkHeader(p.View()), ModuleID: tallyModuleID, Payload: r.tally.encode()}
	p.bus.sendFrame(r.link, bus.Module, message.Encode(), transport.Bulk)
	r.told = true
}

// awaitRoom reports whether l can take size bytes. It waits for a peer that is
// slow. For one that has stopped, it lets the queue fill, but not so far that the
// link would close and take the heartbeats with it.
func (r *route) awaitRoom(l transport.Link, size int) bool {
	p := r.plane
	limit := cmp.Or(p.opts.Settings.LinkSendBufferLimit.Get(), transport.DefaultQueueLimit)
	var lastQueued, lastPassed int64
	var moved time.Time
	for queued := l.Queued(); queued > min(limit/2, maxBacklog); queued = l.Queued() {
		if r.stalled.Load() || p.life.Err() != nil {
			return queued+int64(size) <= limit-limit/16
		}
		if passed := r.passed.Load(); moved.IsZero() || queued < lastQueued || passed != lastPassed {
			moved, lastPassed = time.Now(), passed
		} else if time.Since(moved) > min(maxStall, p.opts.Settings.Timeout()) {
			r.stalled.Store(true)
		}
		lastQueued = queued
		time.Sleep(time.Millisecond)
	}
	r.stalled.Store(false)
	r.passed.Add(1)
	return true
}
