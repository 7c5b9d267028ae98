package session

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
)

// maxHolds bounds a client's holds. Beyond it, replies join the last.
const maxHolds = 256

// heldReplies is a client's replies that wait for a commit, with all that
// follows them. A session has one only while it holds some, and is then
// watching the first hold's ticket. It belongs to the session's turn.
type heldReplies struct {
	data  bytes.Buffer
	holds []hold
	// released, if anyone has asked for it, closes when no hold is left.
	released chan struct{}
}

// hold is a run of replies that leave together.
type hold struct {
	commitlog.Ticket
	// piece, if any, is part of a large reply. It goes before size bytes of the data.
	piece []byte
	size  int
	// since counts from the server's start.
	since time.Duration
}

// commitWaiter is a session as the commit log sees it.
type commitWaiter Session

// Settled writes the replies on the goroutine that learned of the commit, which spares a hand-over.
func (w *commitWaiter) Settled(error) {
	if w.server.thawed.Load() == nil {
		(*Session)(w).tell(settled{})
		return
	}
	w.server.workers.Go("frozen", func() {
		w.server.awaitThaw()
		w.mailbox.Run(settled{})
	})
}

// Holding reports whether any of the client's replies wait for a commit. Any goroutine may call it.
func (s *Session) Holding() bool { return s.output.holding.Load() }

// hold queues replies behind those that are held already. It keeps piece, and copies replies.
func (s *Session) hold(piece, replies []byte, ticket commitlog.Ticket) {
	first := s.held == nil
	if first {
		s.held = s.server.heldReplies.Get().(*heldReplies)
		s.output.holding.Store(true)
	}
	s.held.add(piece, replies, ticket, time.Since(s.server.started))
	if s.count(&s.accounts.held, s.output.held.Add(int64(len(piece)+len(replies)))) {
		s.server.evictClients()
	}
	s.output.mu.Lock()
	within := s.withinLimit(s.output.size(), false)
	s.output.mu.Unlock()
	if !within {
		s.overflow()
	}
	if first && !s.watchFirstHold() {
		s.releaseCommitted()
	}
}

func (h *heldReplies) add(piece, replies []byte, ticket commitlog.Ticket, now time.Duration) {
	h.data.Write(replies)
	if count := len(h.holds); count > 0 && piece == nil {
		last := &h.holds[count-1]
		if ticket.Position == commitlog.Nothing ||
			ticket.Tenure == last.Tenure && (ticket.Position <= last.Position || count >= maxHolds) {
			last.size, last.Position = last.size+len(replies), max(last.Position, ticket.Position)
			return
		}
	}
	h.holds = append(h.holds, hold{ticket, piece, len(replies), now})
}

// watchFirstHold reports false if its outcome is known already.
func (s *Session) watchFirstHold() bool {
	first := &s.held.holds[0]
	committed, err := first.Tenure.Watch(first.Position, (*commitWaiter)(s))
	return !committed && err == nil
}

// releaseCommitted sends the replies that may leave. If one never can, the
// connection closes: an error would claim that its command had no effect.
func (s *Session) releaseCommitted() {
	for s.held != nil {
		if err := s.sendCommitted(); err != nil {
			s.Drop(err.Error())
		}
		switch {
		case len(s.held.holds) == 0 || s.killed.Load():
			s.stopHolding()
		case s.watchFirstHold():
			return
		}
	}
}

func (s *Session) sendCommitted() (err error) {
	h, now := s.held, time.Since(s.server.started)
	var count, size int
	for _, next := range h.holds {
		var committed bool
		if committed, err = next.Outcome(); !committed {
			break
		}
		if next.piece != nil {
			s.sendHeld(size)
			s.count(&s.accounts.held, s.output.held.Add(-int64(len(next.piece))))
			s.sendPiece(next.piece)
			size = 0
		}
		count, size = count+1, size+next.size
		s.server.holdTimes.add(now - next.since)
	}
	h.holds = slices.Delete(h.holds, 0, count)
	s.output.holding.Store(len(h.holds) > 0)
	s.sendHeld(size)
	return err
}

// sendHeld sends the first size bytes of the held data.
func (s *Session) sendHeld(size int) {
	s.count(&s.accounts.held, s.output.held.Add(-int64(size)))
	if rest := s.write(s.held.data.Next(size)); len(rest) > 0 {
		s.enqueueCopy(rest)
	}
}

func (s *Session) stopHolding() {
	h := s.held
	if len(h.holds) > 0 {
		h.holds[0].Tenure.Unwatch((*commitWaiter)(s))
		clear(h.holds)
		s.output.held.Store(0)
		s.count(&s.accounts.held, 0)
		s.output.holding.Store(false)
	}
	if h.released != nil {
		close(h.released)
	}
	h.data.Reset()
	s.held, h.holds, h.released = nil, h.holds[:0], nil
	if h.data.Cap() <= maxPooledBuffer {
		s.server.heldReplies.Put(h)
	}
}

// released returns a channel that closes when no reply is held, or nil if none is.
func (s *Session) released() <-chan struct{} {
	if s.held == nil {
		return nil
	}
	if s.held.released == nil {
		s.held.released = make(chan struct{})
	}
	return s.held.released
}

// AwaitHeldReplies gives replies that have been committed a moment to leave, before the node stops.
func (v *Server) AwaitHeldReplies(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for _, s := range v.Sessions() {
		for s.Holding() && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
	}
}

// awaitRelease gives the held replies of a client that is leaving time to commit. It runs outside the turn.
func (s *Session) awaitRelease(released <-chan struct{}) {
	if released == nil {
		return
	}
	select {
	case <-released:
	case <-s.gone:
	case <-time.After(lingerTime):
		s.Drop("it is leaving, and its last replies are still not committed")
	}
	s.mailbox.Run(settled{}) // It drops what a killed session still holds.
}
