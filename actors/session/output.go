package session

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	// stallSize is how many held and unsent bytes stop a client's commands.
	stallSize = 16 << 20
	// maxReply bounds the reply to one command where no limit is configured.
	maxReply = 2 << 30
)

var errReplyTooLarge = errors.New("reply is too large: the limit is 2 GB, or less under maxmemory")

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

	// nextToVisit belongs to the couriers.
	nextToVisit *Session

	mu          sync.Mutex
	queue       []chunk
	queueMemory int64
	pushes      []*clients.Message
	pushBytes   int64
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

// send has the replies so far leave, after all earlier ones, once ticket is committed.
func (s *Session) send(ticket commitlog.Ticket) {
	if s.reply.Full() {
		s.overflow()
	}
	if s.reply.Len() > 0 {
		s.gotLongReply = s.reply.Len() >= longReply
	}
	if s.reply.Len() > resp.SegmentSize {
		s.sendLarge(ticket)
		return
	}
	data := s.reply.Bytes()
	s.reply.Truncate(0)
	if s.killed.Load() {
		return
	}
	s.output.bytesOut += int64(len(data))
	// A silenced write is held too, since later replies vouch for it.
	if s.mustHold(ticket) {
		s.hold(nil, data, ticket)
	} else if rest := s.write(data); len(rest) > 0 {
		s.countTurn() // The queue counts them from here on.
		if kept := s.enqueueRest(data, rest); kept {
			s.reply.Reset(nil)
		}
	}
}

// sendLarge is send for replies whose memory moves on with them, and is freed piece by piece.
func (s *Session) sendLarge(ticket commitlog.Ticket) {
	pieces := s.reply.Take()
	s.countTurn()
	for i, piece := range pieces {
		if pieces[i] = nil; s.killed.Load() {
			return
		}
		s.output.bytesOut += int64(len(piece))
		if s.mustHold(ticket) {
			s.hold(piece, nil, ticket)
		} else {
			s.sendPiece(piece)
		}
	}
}

func (s *Session) mustHold(ticket commitlog.Ticket) bool {
	committed, _ := ticket.Outcome()
	return !committed || s.held != nil
}

// sendPiece sends a buffer that has no other use.
func (s *Session) sendPiece(piece []byte) {
	if rest := s.write(piece); len(rest) > 0 {
		s.enqueueRest(piece, rest)
	}
}

// enqueueRest queues the rest of a buffer, and reports whether it kept the buffer for that.
func (s *Session) enqueueRest(buffer, rest []byte) (kept bool) {
	if kept = len(rest) > max(bufferSize, cap(buffer)/2); kept {
		s.enqueue(chunk{data: rest, memory: cap(buffer)})
	} else {
		s.enqueueCopy(rest)
	}
	return kept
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

// backedUp reports whether the client has too many replies held or to read.
// When clients crowd out the data it may have few, unless its waiting commands take more.
func (s *Session) backedUp() bool {
	size := s.output.size()
	return size >= flushSize && (size >= stallSize || size >= int64(len(s.space.unread())) && s.server.crowded())
}

// backPressure returns a wait if the client is backed up.
func (s *Session) backPressure() *exec.Pending {
	if !s.backedUp() {
		return nil
	}
	o := &s.output
	o.mu.Lock()
	defer o.mu.Unlock()
	emptied := s.released()
	if emptied == nil {
		emptied = o.emptied
	}
	if emptied == nil {
		return nil
	}
	s.stall = &exec.Pending{Retry: true, Wait: func(ctx context.Context, _ *resp.Writer) {
		select {
		case <-emptied:
		case <-ctx.Done():
		}
	}}
	return s.stall
}

// withinLimit applies client-output-buffer-limit. The caller holds the output's lock.
func (s *Session) withinLimit(size int64, pushing bool) bool {
	o, limits := &s.output, s.server.settings.outputLimits.get()
	limit := limits[clients.Normal]
	// Waiting does not hold back pushes, so they always need a limit.
	if o.subscribed.Load() || pushing && limit.Hard == 0 {
		limit = limits[clients.PubSub]
	}
	return limit.Allows(size, &o.overSoftSince) && size < 2*maxReply
}

func (s *Session) hardLimit() int {
	return int(s.server.settings.outputLimits.get()[clients.Normal].Hard)
}

// refuseReply deals with a command whose reply, from start on, did not fit. Only
// a read gets an error, which says that nothing happened, and only if no operator
// has asked for clients to be closed.
func (s *Session) refuseReply(spec *command.Spec, start int) {
	s.reply.Truncate(start)
	if spec != nil && spec.Flags&plugins.ReadOnly != 0 && s.hardLimit() == 0 && !s.reply.Refused() {
		s.runner.Reject(&exec.Request{}, errReplyTooLarge, &s.reply)
	} else {
		s.overflow()
	}
}

func (s *Session) overflow() {
	if !s.killed.Load() {
		s.server.counters.outputLimitKills.Add(1)
	}
	s.Drop("its replies outgrew client-output-buffer-limit")
}
