package session

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/engine"
)

const (
	bufferSize = 64 << 10
	// maxPooledBuffer and maxPooledArgs keep one huge request from pinning its memory.
	maxPooledBuffer = 4 << 20
	maxPooledArgs   = 4096
)

// workspace is the memory of a session that has work in hand. Idle sessions
// hold none, so a few of these stay in cache and serve them all.
type workspace struct {
	in []byte
	// start is where the first command that has not run begins.
	start int
	out   []byte
	args  [][]byte
	batch [engine.BatchSize]engine.Request
}

func (w *workspace) unread() []byte { return w.in[w.start:] }

// room returns free space after the input.
func (w *workspace) room(atLeast int) []byte {
	if cap(w.in)-len(w.in) < atLeast {
		if w.start >= len(w.in)/2 {
			w.in, w.start = w.in[:copy(w.in, w.unread())], 0
		}
		if cap(w.in)-len(w.in) < max(atLeast, len(w.in)/2) {
			w.in = slices.Grow(w.in, max(atLeast, len(w.in), bufferSize))
		}
	}
	return w.in[len(w.in):cap(w.in)]
}

func (s *Session) borrow() *workspace {
	if s.space == nil {
		s.space = s.server.workspaces.Get().(*workspace)
		s.reply.Reset(s.space.out[:0])
	}
	return s.space
}

// giveBack returns the workspace unless it holds input.
func (s *Session) giveBack() {
	w := s.space
	if w == nil || len(w.unread()) > 0 {
		return
	}
	w.in, w.start, w.out, s.space = w.in[:0], 0, s.reply.Bytes(), nil
	s.reply.Reset(nil)
	if cap(w.in) <= maxPooledBuffer && cap(w.out) <= maxPooledBuffer && cap(w.args) <= maxPooledArgs {
		s.server.workspaces.Put(w)
	}
}

func (s *Session) readSocket(event *readable) {
	w := s.borrow()
	defer s.socket.done()
	n, more, open := s.socket.read(event.fd, w.room(bufferSize/4))
	w.in, event.more = w.in[:len(w.in)+n], more
	if n > 0 {
		s.took(n)
	} else {
		s.giveBack()
	}
	if !open {
		s.Close()
	}
	event.more = event.more && !s.closing
}

func (s *Session) accept(data []byte) {
	w := s.borrow()
	w.in = w.in[:len(w.in)+copy(w.room(len(data)), data)]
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
