// Package clients is a client's connection as the rest of a node sees it. The
// session actor implements it, so that services and other actors need not import that.
package clients

import (
	"net"
	"sync/atomic"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// Conn is one client's connection.
type Conn interface {
	Shared
	Own
}

// Shared is the part of a connection that any goroutine may use.
type Shared interface {
	plugins.Client
	RemoteAddr() net.Addr
	LocalAddr() net.Addr
	// IsLocal reports whether the client came over loopback or a Unix socket.
	IsLocal() bool
	TLS() bool
	RESP3() bool

	// Info returns the state as of the last batch, without Flags.
	Info() Info
	Update(change func(*Info))
	// SetFlag shows or hides a letter in CLIENT LIST.
	SetFlag(letter byte, on bool)
	// SetSubscriptions records how many channels, patterns and shard channels the client listens to.
	SetSubscriptions(channels, patterns, shardChannels int)
	// Describe returns the client's line of CLIENT LIST.
	Describe() string
	// Charge counts memory that a feature keeps for the client, or with a negative size gives it back.
	Charge(size int)

	// Push sends a message between two replies. It never blocks: a client that falls too far behind is closed.
	Push(*Message)
	// Kill closes the connection at once. Drop does the same, for a reason that the log gives.
	Kill()
	Drop(reason string)
}

// Own is the part of a connection that only its own commands may use.
type Own interface {
	// Client returns the state by which its commands run.
	Client() *exec.Client
	// Sequence counts its commands, taking a transaction as one.
	Sequence() uint64
	// InTransaction reports whether the present command was queued by MULTI.
	InTransaction() bool
	// SetGuest applies or lifts the tight limits of a client that has yet to authenticate.
	SetGuest(guest bool)
	// FlushPushes moves the waiting pushes to reply, for a command whose answer must follow them.
	FlushPushes(reply *resp.Writer)

	// Attach keeps an attachment until it is released.
	Attach(Attachment)
	Attachments() []Attachment

	// Close closes the connection once the present command's reply has left.
	Close()
	// Detach hands the connection to another actor once the replies so far have left.
	// serve gets any input that has not been parsed, and owns the connection until
	// it returns. The client stays listed, as a replica, and Kill closes it.
	Detach(serve func(conn net.Conn, unread []byte))
}

// Of returns the connection that made a call. It is nil for a command that is replayed, or that a plugin runs.
func Of(c plugins.Call) Conn {
	conn, _ := c.Client().(Conn)
	return conn
}

// Directory finds a node's open connections.
type Directory interface {
	// All returns them in the order of their ids.
	All() []Conn
	// Find returns the one with an id, or nil.
	Find(id int64) Conn
}

// Attachment is a feature's state on a connection, such as its subscriptions.
type Attachment interface {
	// Release is called on RESET and when the connection closes, outside any slot's turn.
	Release()
}

// OnRelease is an Attachment that only wants to be told.
type OnRelease func()

// Release calls the function.
func (fn OnRelease) Release() { fn() }

// Attached returns the connection's attachment of type T.
func Attached[T Attachment](conn Conn) (attachment T, ok bool) {
	for _, a := range conn.Attachments() {
		if attachment, ok = a.(T); ok {
			break
		}
	}
	return attachment, ok
}

// Message is an out-of-band message, which any number of connections can share. Nobody may change it.
type Message struct {
	Encoded []byte
	// Queues counts the send queues that hold the message, so that its memory counts once.
	Queues atomic.Int32
}

// NewMessage keeps encoded.
func NewMessage(encoded []byte) *Message { return &Message{Encoded: encoded} }

// OverIPv6 reports whether a call has come over IPv6.
func OverIPv6(c plugins.Call) bool {
	client := Of(c)
	return client != nil && client.Client().IPv6
}
