// Package link is what the bus transports share: the life cycle and queues of
// a link, framing, and sockets with their TLS. A transport adds only the way
// in which a link's bytes travel.
package link

import (
	"context"
	"net/netip"
	"sync"

	"github.com/troupekv/troupe/transport"
)

// Link implements transport.Link. Its other methods are for the Driver.
type Link struct {
	hub     *Hub
	handler transport.Handler
	ctx     context.Context
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup

	mu            sync.Mutex
	queues        [2]queue // by transport.Class
	ready         *sync.Cond
	local, remote netip.Addr
	downstream    func() int64
}

// A Driver connects a link, calls its Up, and moves its frames. The link goes
// down when the driver returns, which it must do once the link's context ends.
type Driver func(l *Link) error

// run calls Down only after the driver and every worker, which make all the
// other calls to the handler, have returned.
func (l *Link) run(drive Driver) {
	if l.ctx.Err() == nil {
		l.Fail(drive(l))
	}
	l.discardQueues()
	l.workers.Wait()
	l.handler.Down(l, context.Cause(l.ctx))
}

// Context ends, with the reason as its cause, when the link goes down.
func (l *Link) Context() context.Context { return l.ctx }

// Wait blocks until the link goes down and returns the reason.
func (l *Link) Wait() error {
	<-l.ctx.Done()
	return context.Cause(l.ctx)
}

// Fail takes the link down. The first reason given is the one reported.
func (l *Link) Fail(err error) {
	// A closing hub shuts sockets and links in no order, and is itself the reason.
	if l.hub.ctx.Err() != nil {
		err = transport.ErrClosed
	}
	l.cancel(err)
}

// Go starts a worker, whose error takes the link down. Only the driver and
// other workers may call it.
func (l *Link) Go(work func() error) {
	l.hub.Go(&l.workers, "link worker", func() {
		if err := work(); err != nil {
			l.Fail(err)
		}
	})
}

// Up records the link's addresses and tells the handler.
func (l *Link) Up(local, remote netip.Addr) {
	l.mu.Lock()
	l.local, l.remote = local, remote
	l.mu.Unlock()
	l.handler.Up(l)
}

// Deliver hands a frame to the handler, unless the link is down.
func (l *Link) Deliver(frame []byte) error {
	if l.ctx.Err() != nil {
		return context.Cause(l.ctx)
	}
	l.handler.Frame(l, frame)
	return nil
}

func (l *Link) Close() { l.Fail(transport.ErrClosed) }

func (l *Link) LocalIP() netip.Addr {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.local
}

func (l *Link) RemoteIP() netip.Addr {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.remote
}
