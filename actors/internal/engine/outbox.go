package engine

import (
	"sync"
	"sync/atomic"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
)

const (
	// outboxBytes is how much may wait in the outbox before writes do too.
	outboxBytes = 32 << 20
	// noticeCost is about what a notice takes beside its bytes.
	noticeCost = 128
)

// notice is something that a turn has to tell others than its client, such as a key event.
type notice struct {
	Ticket
	size    int
	deliver func()
}

// outbox holds notices, in the order of their turns, until they are committed.
type outbox struct {
	gate *commitlog.Gate
	// posted and settled count the notices that have entered and left the queue.
	posted, settled atomic.Int64
	full            atomic.Bool

	// mu is held during deliveries too, which keeps their order.
	mu       sync.Mutex
	queue    []notice
	size     int
	watching bool
	reopen   func()
}

// AfterCommit has deliver called once all that the present turn has read and
// written is committed, and never if that fails. Calls keep their order. size
// is the bytes that deliver keeps. It runs on any goroutine, and must not block.
func (r *Runner) AfterCommit(size int, deliver func()) {
	r.notices = append(r.notices, notice{size: size + noticeCost, deliver: deliver})
}

// MayTellAtOnce reports whether a command that uses no data can do without
// AfterCommit: it is in no script or transaction, and would overtake no notice
// that its client could know of.
func (r *Runner) MayTellAtOnce() bool {
	if r.depth > 0 || r.job.transaction {
		return false
	}
	o := &r.engine.outbox
	if o.isEmpty() {
		return true
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flush()
	return o.settled.Load() >= r.lastNotice
}

// postNotices ends a turn that called AfterCommit.
func (r *Runner) postNotices() {
	o := &r.engine.outbox
	if r.job.nodeWide {
		r.dependOn(r.engine.Stream.Offset())
	}
	switch committed, _ := r.ticket.Outcome(); {
	case r.broken:
	case committed && o.isEmpty():
		for _, n := range r.notices {
			n.deliver()
		}
	default:
		r.lastNotice = o.post(r.notices, r.ticket)
	}
	clear(r.notices)
	r.notices = r.notices[:0]
}

func (o *outbox) isEmpty() bool { return o.settled.Load() == o.posted.Load() }

// post returns the number of the last notice.
func (o *outbox) post(notices []notice, ticket Ticket) (last int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, n := range notices {
		n.Ticket = ticket
		o.queue, o.size = append(o.queue, n), o.size+n.size
	}
	last = o.posted.Add(int64(len(notices)))
	if o.flush(); o.size >= outboxBytes && !o.full.Swap(true) {
		o.reopen = o.gate.Close(commitlog.Writes)
	}
	return last
}

// Settled implements commitlog.Waiter.
func (o *outbox) Settled(error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.watching = false
	o.flush()
}

// flush delivers or drops notices up to the first that has to wait.
func (o *outbox) flush() {
	for len(o.queue) > 0 {
		first := &o.queue[0]
		committed, _ := first.Outcome()
		if !committed {
			if o.watching {
				break
			}
			var err error
			if committed, err = first.Tenure.Follow(first.Position, o); !committed && err == nil {
				o.watching = true
				break
			}
		}
		if committed {
			first.deliver()
		}
		o.size -= first.size
		*first, o.queue = notice{}, o.queue[1:]
		o.settled.Add(1)
	}
	if o.size < outboxBytes/2 && o.full.Load() {
		o.full.Store(false)
		o.reopen()
	}
}
