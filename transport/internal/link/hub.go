package link

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"

	"github.com/troupekv/troupe/transport"
)

// Hub owns the links, sockets and goroutines of one transport.
type Hub struct {
	opts     transport.Options
	network  Network
	secret   atomic.Pointer[secretLayer]
	warnings *rate.Limiter

	ctx    context.Context
	cancel context.CancelCauseFunc
	mu     sync.Mutex // orders new goroutines before Close's wait
	active sync.WaitGroup
}

// NewHub returns a hub whose sockets are on the given network.
func NewHub(opts transport.Options, network Network) *Hub {
	opts.MaxFrame = cmp.Or(opts.MaxFrame, transport.DefaultMaxFrame)
	opts.DialTimeout = cmp.Or(opts.DialTimeout, transport.DefaultDialTimeout)
	if opts.Logger == nil {
		opts.Logger = hclog.NewNullLogger()
	}
	if opts.Go == nil {
		opts.Go = func(owned *sync.WaitGroup, _ string, work func()) { owned.Go(work) }
	}
	h := &Hub{opts: opts, network: network, warnings: rate.NewLimiter(0.2, 10)}
	h.ctx, h.cancel = context.WithCancelCause(context.Background())
	return h
}

// Start returns a new link, which drive runs in the background.
func (h *Hub) Start(handler transport.Handler, drive Driver) *Link {
	l := h.newLink(handler)
	if !h.spawn("link", func() { l.run(drive) }) {
		go handler.Down(l, transport.ErrClosed)
	}
	return l
}

// Serve runs a new link until it is down. It is for Listen's callback.
func (h *Hub) Serve(handler transport.Handler, drive Driver) {
	h.newLink(handler).run(drive)
}

// Close closes every listener, socket and link, and waits for their goroutines.
func (h *Hub) Close() {
	h.mu.Lock()
	h.cancel(transport.ErrClosed)
	h.mu.Unlock()
	closeAll(h.opts.Listeners)
	h.active.Wait()
}

func (h *Hub) newLink(handler transport.Handler) *Link {
	l := &Link{hub: h, handler: handler}
	l.ctx, l.cancel = context.WithCancelCause(h.ctx)
	l.ready = sync.NewCond(&l.mu)
	return l
}

// Go starts a goroutine that the caller waits for.
func (h *Hub) Go(owned *sync.WaitGroup, name string, work func()) { h.opts.Go(owned, name, work) }

// spawn starts a goroutine that Close waits for, unless Close has begun.
func (h *Hub) spawn(name string, work func()) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() != nil {
		return false
	}
	h.opts.Go(&h.active, name, work)
	return true
}

func (h *Hub) queueLimit() int64 {
	if h.opts.QueueLimit == nil {
		return transport.DefaultQueueLimit
	}
	return cmp.Or(h.opts.QueueLimit(), transport.DefaultQueueLimit)
}

// warn is rate limited, because a peer that is turned away dials again at once.
func (h *Hub) warn(msg string, args ...any) {
	if h.ctx.Err() == nil && h.warnings.Allow() {
		h.opts.Logger.Warn(msg, args...)
	}
}
