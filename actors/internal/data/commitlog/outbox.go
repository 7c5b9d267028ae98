package commitlog

import (
	"sync"
	"sync/atomic"
)

const (
	// outboxBytes is how much may wait in the outbox before writes do too.
	outboxBytes = 32 << 20
	// noticeCost is about what a notice takes beside its bytes.
	noticeCost = 128
)

// Notice is something that a turn has to tell others than its client, such as a key event.
type Notice struct {
	// Size is the bytes that Deliver keeps.
	Size int
	// Deliver runs on any goroutine, and must not block.
	Deliver func()

	ticket Ticket
}

// Outbox holds notices, in the order of their turns, until they are committed.
type Outbox struct {
	// Gate is closed to writes while the outbox is full.
	Gate *Gate
	// posted and settled count the notices that have entered and left the queue.
	posted, settled atomic.Int64
	full            atomic.Bool

	// mu is held during deliveries too, which keeps their order.
	mu       sync.Mutex
	queue    []Notice
	size     int
	watching bool
	reopen   func()
}

func (o *Outbox) isEmpty() bool { return o.settled.Load() == o.posted.Load() }

// IsFull reports whether the outbox has stopped writes.
func (o *Outbox) IsFull() bool { return o.full.Load() }

// HasSettled reports whether the notice with the given number has been delivered or dropped.
func (o *Outbox) HasSettled(number int64) bool {
	if o.isEmpty() {
		return true
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flush()
	return o.settled.Load() >= number
}

// Post delivers notices once their ticket is committed, and never if that fails.
// It returns the number of the last one, or 0 if none had to be queued.
func (o *Outbox) Post(notices []Notice, ticket Ticket) (last int64) {
	if committed, _ := ticket.Outcome(); committed && o.isEmpty() {
		for _, n := range notices {
			n.Deliver()
		}
		return 0
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, n := range notices {
		n.ticket = ticket
		o.queue, o.size = append(o.queue, n), o.size+n.Size+noticeCost
	}
	last = o.posted.Add(int64(len(notices)))
	if o.flush(); o.size >= outboxBytes && !o.full.Swap(true) {
		o.reopen = o.Gate.Close(Writes)
	}
	return last
}

// Settled implements Waiter.
func (o *Outbox) Settled(error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.watching = false
	o.flush()
}

// flush delivers or drops notices up to the first that has to wait.
func (o *Outbox) flush() {
	for len(o.queue) > 0 {
		first := &o.queue[0]
		committed, _ := first.ticket.Outcome()
		if !committed {
			if o.watching {
				break
			}
			var err error
			if committed, err = first.ticket.Tenure.Follow(first.ticket.Position, o); !committed && err == nil {
				o.watching = true
				break
			}
		}
		if committed {
			first.Deliver()
		}
		o.size -= first.Size + noticeCost
		*first, o.queue = Notice{}, o.queue[1:]
		o.settled.Add(1)
	}
	if o.size < outboxBytes/2 && o.full.Load() {
		o.full.Store(false)
		o.reopen()
	}
}
