package transport

import (
	"crypto/tls"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// Defaults for the fields of Options.
const (
	DefaultQueueLimit  = 256 << 20
	DefaultDialTimeout = 5 * time.Second
	// DefaultMaxFrame fits the largest PUBLISH: 512 MiB and the frame's header.
	DefaultMaxFrame = 513 << 20
)

// Options configures any transport. The zero value is ready to use.
type Options struct {
	// Logger is told of handshakes that fail, in either direction. Nil
	// discards the messages.
	Logger hclog.Logger

	// Go, if set, starts the transport's goroutines in place of the wait group's own
	// Go, so that the caller can list them by name and answer for their panics.
	Go func(owned *sync.WaitGroup, name string, work func())

	// QueueLimit returns the most bytes of one class that a link may queue. It
	// is called on every Send, so the limit can change at run time. Nil or a
	// result of zero means DefaultQueueLimit. An empty queue takes a frame of
	// any size.
	QueueLimit func() int64

	// MaxFrame is the length above which a received frame is garbage.
	MaxFrame int

	// DialTimeout bounds connecting and handshakes, in both directions.
	DialTimeout time.Duration

	// SourceIP, if valid, is the address from which links are dialled to peers
	// of the same IP version.
	SourceIP netip.Addr

	// ServerTLS and ClientTLS, if set, secure accepted and dialled links.
	ServerTLS, ClientTLS *tls.Config

	// Secret, if set, encrypts every link and admits only peers that have the
	// same one. Whoever can connect can test guesses at it offline, so it must
	// be long and random. It works with or without the TLS fields.
	Secret string
	// Secrets, if set, is asked for each new link in place of Secret, so that it can change
	// at run time. Peers that have other, unless that is empty, are admitted too.
	Secrets func() (own, other string)

	// Listeners, if set, are what Listen serves in place of binding its
	// addresses. The transport closes them.
	Listeners []net.Listener
}
