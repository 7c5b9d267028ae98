package session

import (
	"math"
	"slices"
	"sync"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	// shareSize is the length from which a message is sent from its one copy.
	// Shorter ones are gathered, to save system calls.
	shareSize = 16 << 10
	// overdueSize is how many bytes of pushes may wait for a courier.
	overdueSize = 256 << 10
	// maxIdlePushes is the room for pushes that a session keeps when it has none.
	maxIdlePushes = 128
	// sessionsPerCourier is how many sessions wait before another courier starts.
	sessionsPerCourier = 32
)

// Push sends a message between two replies. Any goroutine may call it. It never
// blocks: a client that falls too far behind is closed.
func (s *Session) Push(message *clients.Message) {
	o := &s.output
	if s.killed.Load() {
		return
	}
	o.mu.Lock()
	o.pushes, o.pushBytes = append(o.pushes, message), o.pushBytes+int64(len(message.Encoded))
	o.hasPushes.Store(true)
	within, late := s.withinLimit(o.pushBytes+o.size(), true), len(o.pushes) > 1 && o.pushBytes >= overdueSize
	o.mu.Unlock()
	switch {
	case !within:
		s.overflow()
	case !o.pushPosted.Swap(true):
		s.server.couriers.post(s)
	case late && s.server.thawed.Load() == nil:
		// Pushing is much faster than writing, and must not run up the limit of a client that reads.
		s.mailbox.TryRun(overdue{})
	}
}

// couriers give turns to the sessions that have pushes. A few goroutines serve
// them all, so that a message to many takes neither a stack nor a workspace for each.
type couriers struct {
	most int

	mu               sync.Mutex
	first, last      *Session
	waiting, running int
}

func (c *couriers) post(s *Session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.first == nil {
		c.first = s
	} else {
		c.last.output.nextToVisit = s
	}
	c.last = s
	if c.waiting++; c.running < c.most && c.waiting > c.running*sessionsPerCourier {
		c.running++
		s.server.workers.Go("courier", c.run)
	}
}

func (c *couriers) run() {
	for s := c.next(); s != nil; s = c.next() {
		s.tell(pushed{})
	}
}

// next returns nil to a courier that is no longer needed.
func (c *couriers) next() *Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.first
	if s == nil {
		c.last = nil
		c.running--
		return nil
	}
	c.first, s.output.nextToVisit = s.output.nextToVisit, nil
	c.waiting--
	return s
}

// deliverPushes is a turn that runs no command.
func (s *Session) deliverPushes() {
	if !s.closing && !s.killed.Load() && s.output.hasPushes.Load() {
		s.borrow()
		s.sendPushes(s.suspended)
		s.giveBack()
	}
}

// sendPushes sends the waiting pushes after the replies so far, which must have been flushed.
//
// An invalidation must not overtake the reply that it makes stale, and another client
// can serve a pending command at any moment. So only what was there while it was unanswered may go.
func (s *Session) sendPushes(pending *exec.Pending) {
	o, w, count := &s.output, s.space, math.MaxInt
	if pending != nil && pending.Answered != nil {
		o.mu.Lock()
		count = len(o.pushes)
		o.mu.Unlock()
		if pending.Answered() {
			return
		}
	}
	w.pushes = o.takePushes(w.pushes[:0], count)
	for _, message := range w.pushes {
		if len(message.Encoded) >= shareSize && s.held == nil {
			s.send(commitlog.NoTicket)
			s.sendShared(message)
		} else if s.reply.Raw(message.Encoded); s.reply.Len() >= flushSize {
			s.send(commitlog.NoTicket)
		}
	}
	s.send(commitlog.NoTicket)
	clear(w.pushes)
	s.Update(func(info *clients.Info) { info.BytesOut = o.bytesOut })
}

func (s *Session) sendShared(message *clients.Message) {
	s.output.bytesOut += int64(len(message.Encoded))
	if rest := s.write(message.Encoded); len(rest) > 0 {
		s.enqueue(chunk{data: rest, shared: message})
	}
}

// FlushPushes moves the waiting pushes to reply, for a command whose answer must follow them.
func (s *Session) FlushPushes(reply *resp.Writer) {
	for _, message := range s.output.takePushes(nil, math.MaxInt) {
		reply.Raw(message.Encoded)
	}
}

// takePushes moves the first pushes to taken, up to count of them.
func (o *output) takePushes(taken []*clients.Message, count int) []*clients.Message {
	o.mu.Lock()
	defer o.mu.Unlock()
	first := o.pushes[:min(count, len(o.pushes))]
	for _, message := range first {
		o.pushBytes -= int64(len(message.Encoded))
	}
	taken = append(taken, first...)
	if o.pushes = slices.Delete(o.pushes, 0, len(first)); len(o.pushes) == 0 && cap(o.pushes) > maxIdlePushes {
		o.pushes = nil
	}
	o.hasPushes.Store(len(o.pushes) > 0)
	return taken
}
