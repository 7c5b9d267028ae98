package session

import (
	"bytes"
	"context"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/engine"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	// stallSize is how many held and unsent bytes stop a client's commands.
	stallSize = 16 << 20
	// maxReply bounds the reply to one command where no limit is configured.
	maxReply = 2 << 30
)

// output is the replies that the socket has not taken yet, and the pushes that wait for a turn.
type output struct {
	// bytesIn and bytesOut belong to the turn, which moves them into the Info.
	bytesIn, bytesOut int64

	// held bytes wait for a commit, and unsent ones for the socket.
	held, unsent          atomic.Int64
	holding               atomic.Bool
	hasPushes, pushPosted atomic.Bool
	resp3, subscribed     atomic.Bool
	writers               sync.WaitGroup

	mu     sync.Mutex
	queue  net.Buffers
	pushes []byte
	// emptied closes when the goroutine that writes the queue is done.
	emptied chan struct{}
	// overSoftSince is when the output outgrew its soft limit, or zero.
	overSoftSince time.Time
}

// size is the bytes of replies that the client has yet to be sent.
func (o *output) size() int64 { return o.held.Load() + o.unsent.Load() }

// RESP3 reports the client's protocol. Any goroutine may call it.
func (s *Session) RESP3() bool { return s.output.resp3.Load() }

func (s *Session) setProtocol(resp3 bool) {
	s.reply.RESP3 = resp3
	s.output.resp3.Store(resp3)
}

// Push sends an encoded out-of-band message between two replies. Any goroutine
// may call it. It never blocks: a client that falls too far behind is closed.
func (s *Session) Push(message []byte) {
	o := &s.output
	if s.killed.Load() {
		return
	}
	o.mu.Lock()
	o.pushes = append(o.pushes, message...)
	o.hasPushes.Store(true)
	within := s.withinLimit(int64(len(o.pushes))+o.size(), true)
	o.mu.Unlock()
	if !within {
		s.overflow()
	} else if !o.pushPosted.Swap(true) {
		s.mailbox.PostUserMessage(pushed{})
	}
}

// takePushes puts the waiting pushes after the replies so far.
func (s *Session) takePushes() {
	if s.output.hasPushes.Load() {
		s.FlushPushes(&s.reply)
	}
}

// takePushesBefore is takePushes while a command may be waiting. An invalidation
// must not overtake the reply that it makes stale, and another client can serve
// the wait at any moment, so only what was there while it was unanswered may go.
func (s *Session) takePushesBefore(pending *engine.Pending) {
	o := &s.output
	if pending == nil || pending.Answered == nil {
		s.takePushes()
		return
	}
	o.mu.Lock()
	size := len(o.pushes)
	o.mu.Unlock()
	if size > 0 && !pending.Answered() {
		o.movePushes(&s.reply, size)
	}
}

// FlushPushes moves the waiting pushes to reply, for a command whose answer must follow them.
func (s *Session) FlushPushes(reply *resp.Writer) { s.output.movePushes(reply, math.MaxInt) }

// movePushes moves the first pushes to reply, up to size bytes.
func (o *output) movePushes(reply *resp.Writer, size int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	size = min(size, len(o.pushes))
	reply.Raw(o.pushes[:size])
	if o.pushes = append(o.pushes[:0], o.pushes[size:]...); len(o.pushes) == 0 && cap(o.pushes) > bufferSize {
		o.pushes = nil
	}
	o.hasPushes.Store(len(o.pushes) > 0)
}

// send has the replies so far leave, after all earlier ones, once ticket is committed.
func (s *Session) send(ticket engine.Ticket) {
	data, o := s.reply.Bytes(), &s.output
	if s.reply.Full() {
		s.overflow()
	}
	s.reply.Truncate(0)
	if s.killed.Load() {
		return
	}
	o.bytesOut += int64(len(data))
	// A silenced write is held too, since later replies vouch for it.
	if committed, _ := ticket.Outcome(); !committed || s.held != nil {
		s.hold(data, ticket)
		return
	}
	switch rest := s.write(data); {
	case len(rest) > bufferSize:
		s.reply.Reset(nil)
		s.enqueue(rest)
	case len(rest) > 0:
		s.enqueue(bytes.Clone(rest))
	}
}

// write writes without blocking, and returns what has to be enqueued.
func (s *Session) write(data []byte) (rest []byte) {
	switch {
	case len(data) == 0 || s.killed.Load():
		return nil
	case s.socket != nil && s.output.unsent.Load() == 0:
		return data[s.socket.write(data):]
	}
	return data
}

// enqueue leaves data to a goroutine that waits for the socket.
func (s *Session) enqueue(data []byte) {
	o := &s.output
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = append(o.queue, data)
	if o.unsent.Add(int64(len(data))); !s.withinLimit(o.size(), false) {
		s.overflow()
	}
	if o.emptied == nil {
		o.emptied = make(chan struct{})
		o.writers.Go(s.writeQueue)
	}
}

func (s *Session) writeQueue() {
	o := &s.output
	for {
		o.mu.Lock()
		if len(o.queue) == 0 || s.killed.Load() {
			close(o.emptied)
			o.queue, o.emptied, o.overSoftSince = nil, nil, time.Time{}
			o.mu.Unlock()
			return
		}
		// A few buffers at a time keep the count of unsent bytes current.
		n := min(len(o.queue), 16)
		next := o.queue[:n:n]
		o.queue = o.queue[n:]
		o.mu.Unlock()
		written, err := next.WriteTo(s.conn)
		if o.unsent.Add(-written); err != nil {
			s.Kill()
		}
	}
}

// backPressure returns a wait if the client has too many replies held or to read.
func (s *Session) backPressure() *engine.Pending {
	o := &s.output
	if o.size() < stallSize {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	emptied := s.released()
	if emptied == nil {
		emptied = o.emptied
	}
	if emptied == nil {
		return nil
	}
	return &engine.Pending{Retry: true, Wait: func(ctx context.Context, _ *resp.Writer) {
		select {
		case <-emptied:
		case <-ctx.Done():
		}
	}}
}

// withinLimit applies client-output-buffer-limit. The caller holds the output's lock.
func (s *Session) withinLimit(size int64, pushing bool) bool {
	o, limits := &s.output, s.server.settings.outputLimits.get()
	limit := limits[Normal]
	// Waiting does not hold back pushes, so they always need a limit.
	if o.subscribed.Load() || pushing && limit.Hard == 0 {
		limit = limits[PubSub]
	}
	return limit.Allows(size, &o.overSoftSince) && size < 2*maxReply
}

func (s *Session) replyLimit() int {
	if hard := s.server.settings.outputLimits.get()[Normal].Hard; hard > 0 {
		return int(hard)
	}
	return maxReply
}

func (s *Session) overflow() {
	if !s.killed.Load() {
		s.server.counters.outputLimitKills.Add(1)
	}
	s.Drop("its replies outgrew client-output-buffer-limit")
}
