package session

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// flushSize is how many bytes of replies are sent without waiting for the end of the input.
const flushSize = 64 << 10

type replyMode uint8

const (
	replyOn replyMode = iota
	replyOff
	replySkipNext
	replySkipThis
)

// work runs the commands that have arrived, and sends their replies and any pushes.
func (s *Session) work() {
	if s.runInput() {
		s.answer()
	}
}

// runInput runs the commands that have arrived, and reports whether answer must follow.
func (s *Session) runInput() bool {
	s.server.awaitThaw()
	if s.closing || s.killed.Load() {
		return false
	}
	w := s.borrow()
	if s.suspended != nil {
		if s.suspended == s.stall && !s.backedUp() {
			s.interrupt(nil, true)
		}
		s.giveBack()
		return false
	}
	outcome := outcome{began: s.runner.Begin()}
	s.parser.MaxBulk = int(s.server.settings.maxBulk.Get())
	s.reply.Limit = cmp.Or(s.hardLimit(), maxReply)
	if s.output.size() >= flushSize && len(w.unread()) > 0 {
		outcome.pending = s.backPressure()
	}
	for outcome.pending == nil && len(w.unread()) > 0 && s.runBatch(w, &outcome) {
	}
	s.publish(&outcome)
	s.endBatch()
	s.unanswered, s.toAwait = true, outcome.pending
	return true
}

// answer sends the replies of runInput and any pushes, and suspends the session if a command has to wait.
func (s *Session) answer() {
	pending := s.toAwait
	s.unanswered, s.toAwait = false, nil
	s.send(s.runner.Ticket())
	if s.output.hasPushes.Load() {
		s.sendPushes(pending)
	}
	s.giveBack()
	if pending != nil {
		s.suspend(pending)
	}
}

// outcome is what one call of work has done.
type outcome struct {
	began    time.Time
	last     *command.Spec
	commands int64
	pending  *exec.Pending
}

// runBatch runs up to a batch of commands, and reports whether to go on.
func (s *Session) runBatch(w *workspace, outcome *outcome) bool {
	var ends [exec.BatchSize]int
	batch, err := s.parse(w, &ends)
	if len(batch) == 0 {
		if err != nil {
			s.server.log.Debug("closing a client", "id", s.id, "reason", err)
			s.runner.Reject(&exec.Request{}, err, &s.reply)
			s.Close()
		}
		return false
	}
	s.runner.Prepare(batch)
	if w.oversized() {
		for i := range batch {
			batch[i].OfferBuffer(cap(w.in))
		}
	}
	for i := range batch {
		if outcome.pending = s.run(&batch[i]); outcome.pending == nil || !outcome.pending.Retry {
			w.start = ends[i]
			outcome.commands++
		}
		outcome.last = batch[i].Spec
		if outcome.pending == nil && s.reply.Len() >= flushSize {
			s.flush()
			outcome.pending = s.backPressure()
		}
		if outcome.pending != nil || s.closing || s.killed.Load() {
			s.parser = resp.Parser{Guest: s.parser.Guest}
			return false
		}
	}
	return true
}

// parse returns the next whole commands, and where each ends. An error comes
// up again once the commands before it have run, unless they lift its limit.
func (s *Session) parse(w *workspace, ends *[exec.BatchSize]int) ([]exec.Request, error) {
	args, count := w.args[:0], 0
	var err error
	for at := w.start; count < len(w.batch) && at < len(w.in); {
		first, n := len(args), 0
		if args, n, err = s.parser.Next(w.in[at:], args); n == 0 {
			break
		}
		raw := w.in[at : at+n]
		at += n
		if len(args) == first {
			if count == 0 {
				w.start = at
			}
			continue
		}
		req := &w.batch[count]
		req.Args, req.Raw = args[first:len(args):len(args)], raw
		if raw[0] != '*' {
			req.Raw = nil
		}
		ends[count] = at
		count++
	}
	w.args = args
	return w.batch[:count], err
}

func (s *Session) run(req *exec.Request) *exec.Pending {
	if s.output.hasPushes.Load() {
		s.FlushPushes(&s.reply)
	}
	start := s.reply.Len()
	var pending *exec.Pending
	switch {
	case s.transaction.open:
		pending = s.runInTransaction(req)
	case req.Spec == nil:
		s.runUnknown(req)
	case s.output.subscribed.Load() && !s.reply.RESP3 && !allowedWhileSubscribed(req.Spec):
		s.runner.Reject(req, fmt.Errorf("Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / "+
			"PING / QUIT / RESET are allowed in this context", req.Spec.FullName), &s.reply)
	default:
		pending = s.runner.Run(req, &s.reply)
	}
	if pending == nil {
		s.finish(req.Spec, start)
	}
	return pending
}

// runUnknown also turns away browsers, which a web page can make send commands in a request's body.
func (s *Session) runUnknown(req *exec.Request) {
	if plugins.Is(req.Args[0], "post") || plugins.Is(req.Args[0], "host:") {
		s.Drop("it sent HTTP, which may be a cross-protocol attack")
		return
	}
	s.runner.Run(req, &s.reply)
}

// finish ends a command whose reply begins at start.
func (s *Session) finish(spec *command.Spec, start int) {
	if s.reply.Refused() {
		s.refuseReply(spec, start)
	}
	if s.replyMode != replyOn {
		s.silence(spec, start)
	}
	if !s.transaction.open {
		s.sequence++
		if client := &s.runner.Client; client.Asking && (spec == nil || spec.Name != "asking") {
			client.Asking = false
		}
	}
}

func (s *Session) silence(spec *command.Spec, start int) {
	// Confirmations of subscriptions are pushes, which are never silenced.
	if spec == nil || spec.Flags&plugins.PubSub == 0 || !allowedWhileSubscribed(spec) {
		s.reply.Truncate(start)
	}
	switch s.replyMode {
	case replySkipNext:
		s.replyMode = replySkipThis
	case replySkipThis:
		s.replyMode = replyOn
	}
}

func allowedWhileSubscribed(spec *command.Spec) bool {
	switch spec.FullName {
	case "subscribe", "psubscribe", "ssubscribe", "unsubscribe", "punsubscribe", "sunsubscribe", "ping", "quit", "reset":
		return true
	}
	return false
}

// flush sends the replies so far, or holds them until what they depend on is committed.
func (s *Session) flush() {
	s.endBatch()
	s.send(s.runner.Ticket())
}

func (s *Session) endBatch() {
	if err := s.runner.End(); err != nil {
		s.Drop(err.Error())
	}
}

// suspend waits for a command on another goroutine, which then resumes the session.
func (s *Session) suspend(pending *exec.Pending) {
	ctx, cancel := context.WithCancelCause(context.Background())
	s.suspended = pending
	s.mu.Lock()
	s.unblock, s.info.Blocked, s.info.Retrying = cancel, true, pending.Retry
	s.mu.Unlock()
	reply := &resp.Writer{RESP3: s.reply.RESP3, Limit: s.reply.Limit}
	s.server.workers.GoIn(&s.waits, "wait", func() {
		defer cancel(nil)
		defer s.server.recoverIn(s)
		pending.Wait(ctx, reply)
		s.Update(func(info *clients.Info) { info.Blocked = false })
		s.mailbox.Run(resumed{reply})
	})
}

func (s *Session) resume(reply *resp.Writer) {
	s.suspended = nil
	if reply.Full() {
		s.overflow()
	}
	if reply.Len() > 0 && !s.closing {
		if s.borrow(); reply.Len() > bufferSize {
			s.reply.Reset(reply.Bytes())
		} else {
			s.reply.Raw(reply.Bytes())
		}
		s.finish(nil, 0)
		s.flush() // The next batch may belong to another tenure.
	}
	s.work()
}

// interrupt ends the wait of a blocked client, and reports whether there was
// one. Only with force does it end a wait for a pause or a migration.
func (s *Session) interrupt(cause error, force bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.info.Blocked || s.info.Retrying && !force {
		return false
	}
	s.unblock(cause)
	return true
}
