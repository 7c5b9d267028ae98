// Package transport defines the cluster bus: links that carry frames between
// nodes. Its implementations are natsbus, tcpbus and membus.
//
// A frame is one of Redis's binary cluster messages: "RCmb", the total length
// as a big-endian uint32, then the rest. A transport checks that prefix and
// nothing else. Delivery is at most once, and in order per link and class. A
// transport never reconnects and knows no node ids: a link that goes down
// stays down, and its owner dials again.
package transport

import (
	"errors"
	"net/netip"
)

// Transport makes and accepts links. It is safe for concurrent use.
type Transport interface {
	// Listen accepts links on every host:port in addrs and reports them to h.
	// If one address cannot be bound, it keeps none and the error names it.
	Listen(addrs []string, h Handler) error

	// Dial returns at once with a link to host:port, which connects in the
	// background. Frames sent meanwhile wait in its queue. The callbacks may
	// begin before Dial returns.
	Dial(addr string, h Handler) Link

	// Close stops listening, closes every link and waits for their Down calls
	// to return, so a handler must not call it. A link dialled afterwards goes
	// down with ErrClosed.
	Close()
}

// Link is a two-way connection with one peer. Its methods never block, never
// call the handler, and are safe for concurrent use. Links are comparable: the
// handler is given the same value that Dial returned.
type Link interface {
	// Send queues a frame, or drops it if the link is down. Nobody may change
	// the frame afterwards, so it can be sent on many links. A full queue
	// takes the link down with ErrOverflow.
	Send(frame []byte, class Class)

	// Close takes the link down with ErrClosed and discards what is queued.
	Close()

	// LocalIP is this node's address on the link; it is invalid before Up.
	LocalIP() netip.Addr

	// RemoteIP is the peer's address; it is invalid before Up.
	RemoteIP() netip.Addr

	// Queued is the number of bytes sent that have not left yet. It grows when
	// the peer falls behind, so a sender that waits while it is above half of
	// the queue limit loses nothing.
	Queued() int64
}

// Handler receives the events of links, on the transport's goroutines.
type Handler interface {
	// Up is called once, before any Frame, if the link connects.
	Up(l Link)

	// Frame delivers one whole frame, which the handler may keep but not
	// change. It may block to push back on the sender, which holds up no other
	// link. Calls for the two classes of a link may be concurrent; on tcpbus,
	// where they share a socket, blocking holds up both.
	Frame(l Link, frame []byte)

	// Down is called exactly once for every link, with or without Up, after
	// its other calls have returned. The error is never nil.
	Down(l Link, err error)
}

// Class is the priority of a frame.
type Class uint8

const (
	// Control is for heartbeats, votes and other small, urgent frames. They
	// overtake queued Bulk frames.
	Control Class = iota
	// Bulk is for frames that clients can produce without limit, as by PUBLISH.
	Bulk
)

// Causes that errors.Is can find in the error given to Handler.Down. Any other
// error means that the peer closed the link or that the network failed.
var (
	// ErrRefused means that nothing listens at the dialled address.
	ErrRefused = errors.New("connection refused")
	// ErrClosed means that this side closed the link or its transport.
	ErrClosed = errors.New("closed locally")
	// ErrOverflow means that the link's queue outgrew Options.QueueLimit.
	ErrOverflow = errors.New("send queue overflow")
	// ErrGarbage means that the peer sent something other than frames.
	ErrGarbage = errors.New("garbage on the bus")
	// ErrWrongTransport means that one end speaks NATS and the other raw TCP.
	ErrWrongTransport = errors.New("peer speaks the other cluster transport")
)
