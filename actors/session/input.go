package session

import (
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	bufferSize = 64 << 10
	// maxPooledBuffer and maxPooledArgs keep one huge request from pinning its memory.
	maxPooledBuffer = exec.LargeBuffer
	maxPooledArgs   = 4096
	// shortCommand is the longest that waits for a round.
	shortCommand = 2 << 10
	// longReply is the size from which a round's replies would not fit in the cache together.
	longReply = 16 << 10
)

// workspace is the memory of a session that has work in hand. Idle sessions
// hold none, so a few of these stay in cache and serve them all.
type workspace struct {
	in []byte
	// start is where the first command that has not run begins.
	start  int
	out    []byte
	args   [][]byte
	batch  [exec.BatchSize]exec.Request
	pushes []*clients.Message
}

func (w *workspace) unread() []byte { return w.in[w.start:] }

// oversized reports that the input's buffer was made for what it holds, and will not be used again.
func (w *workspace) oversized() bool { return cap(w.in) > maxPooledBuffer }

// inputMemory leaves out the spare room of a pooled buffer, which others may have grown.
func (w *workspace) inputMemory() int {
	if w.oversized() {
		return cap(w.in)
	}
	return len(w.in)
}

// room returns free space after the input.
func (s *Session) room(atLeast int) []byte {
	w := s.space
	if cap(w.in)-len(w.in) < atLeast {
		w.grow(atLeast, min(s.parser.Announced(), int(s.server.settings.queryLimit.Get())))
	}
	return w.in[len(w.in):cap(w.in)]
}

// grow makes room. It aims at the end of a long argument.
func (w *workspace) grow(atLeast, announced int) {
	unread := len(w.unread())
	size := unread + max(atLeast, unread, bufferSize)
	switch {
	case announced > max(size, maxPooledBuffer):
		w.moveInput(max(resp.NextSize(unread, announced), unread+atLeast))
	case w.start >= unread && cap(w.in)-unread >= max(atLeast, unread/2):
		w.in, w.start = w.in[:copy(w.in, w.unread())], 0
	default:
		w.moveInput(size)
	}
}

func (w *workspace) moveInput(size int) {
	w.in, w.start = append(make([]byte, 0, size), w.unread()...), 0
}

func (s *Session) borrow() *workspace {
	if s.space == nil {
		s.space = s.server.workspaces.Get().(*workspace)
		s.reply.Reset(s.space.out[:0])
	}
	return s.space
}

// giveBack ends a turn. It returns the workspace unless that holds input.
func (s *Session) giveBack() {
	w := s.space
	// A request that took more than half of the buffer may have kept it.
	if w.oversized() && (w.start > cap(w.in)/2 || w.start > 0 && len(w.unread()) < cap(w.in)/4) {
		s.trimInput()
	}
	if len(w.unread()) == 0 {
		w.in, w.start, w.out, s.space = w.in[:0], 0, s.reply.Bytes(), nil
		s.reply.Reset(nil)
		if !w.oversized() && cap(w.out) <= maxPooledBuffer && cap(w.args) <= maxPooledArgs {
			s.server.workspaces.Put(w)
		}
	}
	s.countTurn()
}

// trimInput moves what is unread to a buffer of its size, and lets go of the old one.
func (s *Session) trimInput() {
	w := s.space
	w.moveInput(len(w.unread()))
	w.args = nil
	clear(w.batch[:])
	s.forgetRequests()
}

func (s *Session) forgetRequests() {
	// Any other wait has the runner.
	if s.suspended == nil || s.suspended.Retry {
		s.runner.Forget()
	}
}

// rest lets go of the memory that a session which has gone idle does not need.
func (s *Session) rest() {
	if s.closing {
		return
	}
	if w := s.space; w != nil && !w.oversized() {
		s.trimInput()
		s.reply.Reset(nil)
		w.out = nil
		s.countTurn()
	}
	s.forgetRequests()
}

// InputTaken stops counting a request whose buffer the store or the stream has kept.
func (s *Session) InputTaken() { s.count(&s.accounts.turn, 0) }

func (s *Session) readSocket(event *readable) {
	w := s.borrow()
	defer s.socket.done()
	n, more, open := s.socket.read(event.fd, s.room(bufferSize/4))
	w.in, event.more = w.in[:len(w.in)+n], more
	switch {
	case n > 0 && !more && n == len(w.unread()) && s.joinRound():
		s.output.bytesIn += int64(n)
	case n > 0 || s.inRound && !open:
		s.took(n)
	default:
		s.giveBack()
	}
	if !open {
		s.Close()
	}
	event.more = event.more && !s.closing
}

// joinRound leaves the input to a dispatcher, if the server is busy and the input is one short command on one key.
func (s *Session) joinRound() bool {
	w, d := s.space, s.dispatcher
	if len(w.unread()) > shortCommand || s.gotLongReply || s.inRound || s.suspended != nil || s.transaction.open || !d.isBusy() {
		return false
	}
	parser := resp.Parser{MaxBulk: shortCommand}
	args, n, _ := parser.Next(w.unread(), w.args[:0])
	if w.args = args; n < len(w.unread()) || len(args) == 0 {
		return false
	}
	var hint exec.Hint
	if hint, s.inRound = s.runner.Foresee(args); s.inRound {
		d.enter(entrant{s, hint})
	}
	return s.inRound
}

// runInRound leaves the answer to the next turn, unless the session is not to get one.
func (s *Session) runInRound() {
	s.inRound = false
	if s.space != nil && s.runInput() && s.toAwait != nil {
		s.answer()
	}
}

func (s *Session) accept(data []byte) {
	w := s.borrow()
	n := copy(s.room(len(data)), data)
	w.in = w.in[:len(w.in)+n]
	s.took(len(data))
}

func (s *Session) took(n int) {
	s.output.bytesIn += int64(n)
	if held := int64(len(s.space.unread())) + s.transaction.size; held > s.server.settings.queryLimit.Get() {
		s.server.counters.queryLimitKills.Add(1)
		s.Drop("its requests outgrew client-query-buffer-limit")
		return
	}
	s.work()
}

// Drop kills the session for a reason that the log gives. Any goroutine may call it.
func (s *Session) Drop(reason string) {
	if !s.killed.Load() {
		s.server.log.Warn("closing a client", "id", s.id, "addr", s.conn.RemoteAddr().String(), "reason", reason)
	}
	s.Kill()
}
