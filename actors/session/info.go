package session

import (
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/data/command"
)

// Kind is a class of clients, as CLIENT LIST TYPE and client-output-buffer-limit name them.
type Kind uint8

// The kinds of client.
const (
	Normal Kind = iota
	Replica
	PubSub
	Master
)

func parseKind(name string) (Kind, bool) {
	kind, ok := map[string]Kind{"normal": Normal, "replica": Replica, "slave": Replica, "pubsub": PubSub, "master": Master}[strings.ToLower(name)]
	return kind, ok
}

// Info is what others can see of a session.
type Info struct {
	Kind                              Kind
	Name, User, LibName, LibVersion   string
	Opened, Active                    time.Time
	LastCommand                       *command.Spec
	Channels, Patterns, ShardChannels int
	// Flags holds the letters of CLIENT LIST that other features add, such as "t" for tracking.
	Flags map[byte]bool
	// Redirect is the client that gets this one's invalidations; -1 without tracking.
	Redirect int64

	// Blocked clients wait; Retrying ones do so for a pause, a migration or their own output.
	Blocked, Retrying bool
	BlockedKeys       int
	// Queued is the number of commands in an open transaction, or -1.
	Queued, Watched             int
	QueuedBytes, Unparsed       int64
	ReadOnly, NoTouch, Spoiled  bool
	Commands, BytesIn, BytesOut int64
}

// ID is the client's id. Any goroutine may call it.
func (s *Session) ID() int64 { return s.id }

// User is the name of the client's ACL user. Any goroutine may call it.
func (s *Session) User() string { return s.Info().User }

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
func (s *Session) Info() Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	info := s.info
	info.Flags = nil
	return info
}

// Update changes the Info. Any goroutine may call it.
func (s *Session) Update(change func(*Info)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.info)
}

// SetFlag shows or hides a letter in CLIENT LIST. Any goroutine may call it.
func (s *Session) SetFlag(letter byte, on bool) {
	s.Update(func(info *Info) {
		if info.Flags == nil {
			info.Flags = map[byte]bool{}
		}
		info.Flags[letter] = on
	})
}

// publish makes a round's outcome visible to other goroutines.
func (s *Session) publish(round *round) {
	t, o := &s.transaction, &s.output
	s.mu.Lock()
	info := &s.info
	if round.last != nil {
		info.LastCommand = round.last
	}
	info.Active, info.Queued = round.began, -1
	if t.open {
		info.Queued = len(t.queued)
	}
	info.Watched, info.Spoiled, info.QueuedBytes = t.watch.Len(), t.watch.Changed(), t.size
	info.ReadOnly, info.NoTouch = s.runner.Client.ReadOnly, s.runner.Client.NoTouch
	info.Unparsed = int64(len(s.space.unread()))
	info.Commands += round.commands
	info.BytesIn += o.bytesIn
	info.BytesOut = o.bytesOut + int64(s.reply.Len())
	o.bytesIn = 0
	s.mu.Unlock()
}

// Describe returns the session's line of CLIENT LIST. Any goroutine may call it.
func (s *Session) Describe() string {
	s.mu.Lock()
	info, flags := s.info, s.info.letters()
	s.mu.Unlock()
	lastCommand, protocol, unsent := "NULL", 2, s.output.size()
	if info.LastCommand != nil {
		lastCommand = info.LastCommand.FullName
	}
	if s.RESP3() {
		protocol = 3
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s db=0 sub=%d psub=%d ssub=%d "+
		"multi=%d watch=%d qbuf=%d multi-mem=%d omem=%d tot-mem=%d cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s "+
		"tot-net-in=%d tot-net-out=%d tot-cmds=%d",
		s.id, s.conn.RemoteAddr(), s.conn.LocalAddr(), descriptor(s.conn), info.Name,
		time.Since(info.Opened)/time.Second, time.Since(info.Active)/time.Second, flags,
		info.Channels, info.Patterns, info.ShardChannels, info.Queued, info.Watched,
		info.Unparsed, info.QueuedBytes, unsent, max(s.memory(), info.Unparsed+info.QueuedBytes+unsent),
		lastCommand, info.User, info.Redirect, protocol, info.LibName, info.LibVersion,
		info.BytesIn, info.BytesOut, info.Commands)
}

// MonitorFlag is the letter of a client that has sent MONITOR.
const MonitorFlag = 'O'

// mayTimeOut is false for clients that are silent because they listen or wait.
func (info *Info) mayTimeOut() bool {
	return info.Kind == Normal && !info.Blocked && !info.Flags[MonitorFlag]
}

func (info *Info) letters() string {
	own := map[byte]bool{
		'S': info.Kind == Replica, 'M': info.Kind == Master, 'P': info.Kind == PubSub, 'x': info.Queued >= 0,
		'b': info.Blocked, 'd': info.Spoiled, 'r': info.ReadOnly, 'T': info.NoTouch,
	}
	var letters []byte
	for _, letter := range []byte("OSMPxbtRBdreT") {
		if own[letter] || info.Flags[letter] {
			letters = append(letters, letter)
		}
	}
	if letters == nil {
		return "N"
	}
	return string(letters)
}

// descriptor returns a connection's file descriptor, or -1 if it is wrapped or closed.
func descriptor(conn net.Conn) int {
	number := -1
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { number = int(fd) })
		}
	}
	return number
}
