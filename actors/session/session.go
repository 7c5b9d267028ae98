// Package session is the RESP actors: one for each client's connection, under
// a supervisor that accepts them.
//
// A session's goroutine waits for its socket and then takes the actor's turn
// itself. The turn parses up to a batch of commands, runs them in order, and
// writes their replies at once. A command that has to wait suspends the session,
// not its goroutine, so a client that leaves is noticed at once.
//
// Replies that depend on an uncommitted write are held, with all that follows
// them, while the session goes on reading.
package session

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/mailbox"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// lingerTime is how long a client that is leaving has to read its last replies.
const lingerTime = 10 * time.Second

var errGone = errors.New("the client has gone")

// Session is one client's connection. Unless a method says that any goroutine
// may call it, only the client's own commands may.
type Session struct {
	server     *Server
	conn       net.Conn
	socket     *socket // nil where only net.Conn will do
	mailbox    mailbox.Mailbox
	dispatcher *dispatcher
	pid        *actor.PID
	id         int64

	// These belong to the actor's turn.
	runner      *exec.Runner
	parser      resp.Parser
	space       *workspace
	reply       resp.Writer
	transaction transaction
	attachments []clients.Attachment
	replyMode   replyMode
	sequence    uint64
	suspended   *exec.Pending
	// inRound is set while a dispatcher owes the session a turn for its input.
	inRound bool
	// gotLongReply keeps the next command out of a round.
	gotLongReply bool
	// unanswered is set from runInput until answer, and toAwait if the last command has to wait.
	unanswered bool
	toAwait    *exec.Pending
	// stall is the last wait for the client to read.
	stall *exec.Pending
	held  *heldReplies
	// closing means that no further command is run.
	closing bool
	detach  func(net.Conn, []byte)

	waits  sync.WaitGroup
	killed atomic.Bool
	// gone closes when the session is killed.
	gone     chan struct{}
	output   output
	accounts accounts
	// restedAfter belongs to the patrol: it is when the session was last active before it was told to rest.
	restedAfter time.Time

	mu      sync.Mutex
	info    clients.Info
	unblock context.CancelCauseFunc
}

// The messages of a session.
type (
	// readable tells that the socket has input; more is set if it has more still.
	readable struct {
		fd   int
		more bool
	}
	// received is input that was read through net.Conn.
	received []byte
	// dispatched is a round's turn to run the input, and roundOver its turn to answer.
	dispatched struct{}
	roundOver  struct{}
	// pushed tells that out-of-band messages wait.
	pushed struct{}
	// overdue tells that many do. Their sender runs it, perhaps inside a slot's turn.
	overdue struct{}
	// idle tells that no command has come for a while.
	idle struct{}
	// resumed carries the reply of the command that suspended the session.
	resumed struct{ reply *resp.Writer }
	// settled tells that held replies may leave, or never will.
	settled struct{}
	// ended tells that no more input will come. The session sets released.
	ended struct{ released <-chan struct{} }
)

// sessionOf returns the session of the client that made a call, or nil if the command is replayed.
func sessionOf(c plugins.Call) *Session {
	s, _ := c.Client().(*Session)
	return s
}

func (s *Session) Receive(ctx actor.Context) {
	returned := false
	defer func() {
		// The supervisor may come late, and another turn would send replies whose ticket is lost, or run their commands again.
		if !returned {
			s.Kill()
		}
	}()
	s.handle(ctx.Message())
	returned = true
}

func (s *Session) handle(message any) {
	if s.unanswered {
		s.answer() // Any message does for this, so that none finds the work half done.
	}
	switch message := message.(type) {
	case dispatched:
		s.runInRound()
	case *readable:
		s.readSocket(message)
	case received:
		s.accept(message)
	case pushed:
		s.output.pushPosted.Store(false)
		s.server.awaitThaw()
		s.deliverPushes()
	case overdue:
		if s.suspended == nil || s.suspended.Answered == nil {
			s.deliverPushes()
		}
	case idle:
		s.rest()
	case resumed:
		s.resume(message.reply)
	case settled:
		s.releaseCommitted()
	case *ended:
		s.closing, message.released = true, s.released()
		s.interrupt(errGone, true)
	}
}

// tell has the session handle a message, at once if it is idle. The caller waits for no other turn.
func (s *Session) tell(message any) {
	if !s.mailbox.TryRun(message) {
		s.mailbox.PostUserMessage(message)
	}
}

// end closes a session that reads no more.
func (s *Session) end() {
	var end ended
	s.mailbox.Run(&end)
	s.waits.Wait()
	s.runner.Begin()
	s.release()
	s.awaitRelease(end.released)
	if !s.killed.Load() {
		_ = s.conn.SetWriteDeadline(time.Now().Add(lingerTime))
	}
	s.output.writers.Wait()
	s.closeAccounts()
	if s.detach != nil {
		s.handOver()
	}
	if s.killed.Load() {
		withoutTLS(s.conn).Close() // TLS's farewell would wait for a client that does not read.
	}
	s.conn.Close()
}

func (s *Session) readConn() {
	if secure, ok := s.conn.(*tls.Conn); ok {
		if err := secure.Handshake(); err != nil {
			s.server.log.Debug("closing a client whose TLS handshake failed", "addr", s.conn.RemoteAddr().String(), "reason", err)
			return
		}
	}
	buf := make([]byte, 16<<10)
	for !s.killed.Load() {
		n, err := s.conn.Read(buf)
		if n > 0 && !s.mailbox.Run(received(buf[:n])) || err != nil {
			return
		}
	}
}

// Close closes the connection once the present command's reply has left.
func (s *Session) Close() {
	s.closing = true
	_ = s.conn.SetReadDeadline(time.Unix(1, 0))
}

// Kill closes the connection at once. Any goroutine may call it.
func (s *Session) Kill() {
	// Closing would wait for the session's goroutine, which may be the caller.
	if s.killed.Swap(true) {
		return
	}
	close(s.gone)
	_ = s.conn.SetDeadline(time.Unix(1, 0))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.info.Kind == clients.Replica || s.info.Kind == clients.Master {
		s.server.workers.Go("closer", func() { withoutTLS(s.conn).Close() })
	}
}

// Detach hands the connection to a replica's feeder once the replies so far
// have left. serve gets any input that has not been parsed, and owns the
// connection until it returns. The session stays listed, and Kill closes it.
func (s *Session) Detach(serve func(conn net.Conn, unread []byte)) {
	s.detach = serve
	s.Close()
}

func (s *Session) handOver() {
	_ = s.conn.SetDeadline(time.Time{})
	s.Update(func(info *clients.Info) { info.Kind = clients.Replica })
	var unread []byte
	if s.space != nil {
		unread = s.space.unread()
	}
	if !s.killed.Load() {
		s.detach(s.conn, unread)
	}
}

// Attach keeps a until it is released.
func (s *Session) Attach(a clients.Attachment) { s.attachments = append(s.attachments, a) }

// OnEnd implements plugins.Connection.
func (s *Session) OnEnd(fn func()) { s.Attach(clients.OnRelease(fn)) }

// Attachments returns what Attach has kept.
func (s *Session) Attachments() []clients.Attachment { return s.attachments }

func (s *Session) release() {
	s.discard()
	for _, a := range s.attachments {
		a.Release()
	}
	s.attachments = nil
}

// Client returns the state by which the session's commands run.
func (s *Session) Client() *exec.Client { return &s.runner.Client }

// Sequence counts the session's commands, taking a transaction as one.
func (s *Session) Sequence() uint64 { return s.sequence }

// InTransaction reports whether the present command was queued by MULTI.
func (s *Session) InTransaction() bool { return s.transaction.open }

// SetGuest applies or lifts the tight limits of a client that has yet to authenticate.
func (s *Session) SetGuest(guest bool) { s.parser.Guest = guest }

// SetSubscriptions records how many channels, patterns and shard channels the
// client listens to. Any goroutine may call it.
func (s *Session) SetSubscriptions(channels, patterns, shardChannels int) {
	subscribed := channels+patterns+shardChannels > 0
	s.output.subscribed.Store(subscribed)
	s.Update(func(info *clients.Info) {
		info.Channels, info.Patterns, info.ShardChannels = channels, patterns, shardChannels
		if info.Kind = clients.Normal; subscribed {
			info.Kind = clients.PubSub
		}
	})
}
