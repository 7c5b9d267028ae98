package session

import (
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/actors/internal/server/process"
)

func parseKind(name string) (clients.Kind, bool) {
	kind, ok := map[string]clients.Kind{"normal": clients.Normal, "replica": clients.Replica, "slave": clients.Replica, "pubsub": clients.PubSub, "master": clients.Master}[strings.ToLower(name)]
	return kind, ok
}

// ID is the client's id. Any goroutine may call it.
func (s *Session) ID() int64 { return s.id }

// User is the name of the client's ACL user. Any goroutine may call it.
func (s *Session) User() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.info.User
}

// TLS reports whether the client came over TLS.
func (s *Session) TLS() bool { return s.runner.Client.TLS }

// RemoteAddr is the client's address. Any goroutine may call it.
func (s *Session) RemoteAddr() net.Addr { return s.conn.RemoteAddr() }

// LocalAddr is the address that the client connected to. Any goroutine may call it.
func (s *Session) LocalAddr() net.Addr { return s.conn.LocalAddr() }

// IsLocal reports whether the client came over loopback or a Unix socket.
func (s *Session) IsLocal() bool {
	tcp, ok := s.conn.RemoteAddr().(*net.TCPAddr)
	return !ok || tcp.IP.IsLoopback()
}

// Info returns the state as of the last batch, without Flags. Any goroutine may call it.
func (s *Session) Info() clients.Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	info := s.info
	info.Flags = nil
	return info
}

// Update changes the Info. Any goroutine may call it.
func (s *Session) Update(change func(*clients.Info)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.info)
}

// SetFlag shows or hides a letter in CLIENT LIST. Any goroutine may call it.
func (s *Session) SetFlag(letter byte, on bool) {
	s.Update(func(info *clients.Info) {
		if info.Flags == nil {
			info.Flags = map[byte]bool{}
		}
		info.Flags[letter] = on
	})
}

// publish makes the outcome of work visible to other goroutines.
func (s *Session) publish(outcome *outcome) {
	t, o := &s.transaction, &s.output
	s.mu.Lock()
	info := &s.info
	if outcome.last != nil {
		info.LastCommand = outcome.last
	}
	info.Active, info.Queued = outcome.began, -1
	if t.open {
		info.Queued = len(t.queued)
	}
	info.Watched, info.Spoiled, info.QueuedBytes = t.watch.Len(), t.watch.Changed(), t.size
	info.ReadOnly, info.NoTouch, info.ImportSource = s.runner.Client.ReadOnly, s.runner.Client.NoTouch, s.runner.Client.ImportSource
	info.Database, info.Unparsed = s.runner.Client.Database, int64(len(s.space.unread()))
	info.Commands += outcome.commands
	info.BytesIn += o.bytesIn
	info.BytesOut = o.bytesOut + int64(s.reply.Len())
	o.bytesIn = 0
	s.mu.Unlock()
}

// Describe returns the session's line of CLIENT LIST. Any goroutine may call it.
func (s *Session) Describe() string {
	s.mu.Lock()
	info, flags := s.info, letters(&s.info)
	s.mu.Unlock()
	lastCommand, protocol, unsent := "NULL", 2, s.output.size()
	if info.LastCommand != nil {
		lastCommand = info.LastCommand.FullName
	}
	if s.RESP3() {
		protocol = 3
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=%d "+
		"multi=%d watch=%d qbuf=%d multi-mem=%d omem=%d tot-mem=%d cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s "+
		"tot-net-in=%d tot-net-out=%d tot-cmds=%d",
		s.id, s.conn.RemoteAddr(), s.conn.LocalAddr(), descriptor(s.conn), info.Name,
		time.Since(info.Opened)/time.Second, time.Since(info.Active)/time.Second, flags, info.Database,
		info.Channels, info.Patterns, info.ShardChannels, info.Queued, info.Watched,
		info.Unparsed, info.QueuedBytes, unsent, max(s.memory(), info.Unparsed+info.QueuedBytes+unsent),
		lastCommand, info.User, info.Redirect, protocol, info.LibName, info.LibVersion,
		info.BytesIn, info.BytesOut, info.Commands)
}

// mayTimeOut is false for clients that are silent because they listen or wait.
func (s *Session) mayTimeOut() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.info.Kind == clients.Normal && !s.info.Blocked && !s.info.Flags[clients.MonitorFlag] && !s.Holding()
}

func letters(info *clients.Info) string {
	own := map[byte]bool{
		'S': info.Kind == clients.Replica, 'M': info.Kind == clients.Master, 'P': info.Kind == clients.PubSub, 'x': info.Queued >= 0,
		'b': info.Blocked, 'd': info.Spoiled, 'r': info.ReadOnly, 'T': info.NoTouch, 'I': info.ImportSource,
	}
	var letters []byte
	for _, letter := range []byte("OSMPxbtRBdreTI") {
		if own[letter] || info.Flags[letter] {
			letters = append(letters, letter)
		}
	}
	if letters == nil {
		return "N"
	}
	return string(letters)
}

// descriptor returns a connection's file descriptor, or -1 unless it is open and plain TCP.
func descriptor(conn net.Conn) int {
	if _, ok := conn.(*net.TCPConn); !ok {
		return -1
	}
	return process.DescriptorOf(conn)
}
