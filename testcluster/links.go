package testcluster

import (
	"context"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// links carries the connections that nodes make to each other's client ports, and can stall them.
type links struct {
	mu sync.Mutex
	// cut holds pairs of addresses. A frozen node is paired with itself.
	cut     map[[2]string]bool
	changed chan struct{}
}

func newLinks() *links { return &links{cut: map[[2]string]bool{}, changed: make(chan struct{})} }

func pair(a, b string) [2]string { return [2]string{min(a, b), max(a, b)} }

func (l *links) set(pair [2]string, cut bool) { l.change(func() { l.cut[pair] = cut }) }

func (l *links) heal() { l.change(func() { clear(l.cut) }) }

func (l *links) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
	close(l.changed)
	l.changed = make(chan struct{})
}

// blocked returns nil if a reaches b, and otherwise a channel that closes at the next change.
func (l *links) blocked(a, b string) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cut[pair(a, b)] || l.cut[pair(a, a)] || l.cut[pair(b, b)] {
		return l.changed
	}
	return nil
}

// touches reports whether a node is frozen, or parted from any other.
func (l *links) touches(addr string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for pair, cut := range l.cut {
		if cut && (pair[0] == addr || pair[1] == addr) {
			return true
		}
	}
	return false
}

func (l *links) dial(ctx context.Context, from, to string) (net.Conn, error) {
	for changed := l.blocked(from, to); changed != nil; changed = l.blocked(from, to) {
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", to)
	if err != nil {
		return nil, err
	}
	return &link{Conn: conn, links: l, from: from, to: to}, nil
}

// link is a connection that passes nothing while its ends are parted.
type link struct {
	net.Conn
	links    *links
	from, to string
	closed   atomic.Bool
	// The deadlines, in Unix nanoseconds, or 0.
	readBy, writeBy atomic.Int64
	// held is what was read just as the link was cut.
	held    []byte
	heldErr error
}

func (k *link) Read(p []byte) (int, error) {
	if len(k.held) == 0 && k.heldErr == nil {
		n, err := k.Conn.Read(p)
		if k.links.blocked(k.from, k.to) == nil || os.IsTimeout(err) {
			return n, err
		}
		k.held, k.heldErr = append(k.held, p[:n]...), err
	}
	if err := k.await(&k.readBy); err != nil {
		return 0, err
	}
	n := copy(p, k.held)
	if k.held = k.held[n:]; n > 0 {
		return n, nil
	}
	return 0, k.heldErr
}

func (k *link) Write(p []byte) (int, error) {
	if err := k.await(&k.writeBy); err != nil {
		return 0, err
	}
	return k.Conn.Write(p)
}

func (k *link) await(deadline *atomic.Int64) error {
	for changed := k.links.blocked(k.from, k.to); changed != nil; changed = k.links.blocked(k.from, k.to) {
		if k.closed.Load() {
			return net.ErrClosed
		}
		if by := deadline.Load(); by != 0 && time.Now().UnixNano() > by {
			return os.ErrDeadlineExceeded
		}
		select {
		case <-changed:
		case <-time.After(10 * time.Millisecond): // Deadlines and Close can change at any time.
		}
	}
	return nil
}

func (k *link) Close() error {
	k.closed.Store(true)
	return k.Conn.Close()
}

func (k *link) SetDeadline(t time.Time) error {
	k.readBy.Store(nanos(t))
	k.writeBy.Store(nanos(t))
	return k.Conn.SetDeadline(t)
}

func (k *link) SetReadDeadline(t time.Time) error {
	k.readBy.Store(nanos(t))
	return k.Conn.SetReadDeadline(t)
}

func (k *link) SetWriteDeadline(t time.Time) error {
	k.writeBy.Store(nanos(t))
	return k.Conn.SetWriteDeadline(t)
}

func nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}
