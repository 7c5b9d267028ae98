package membus

import (
	"errors"
	"fmt"
	"time"

	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/internal/link"
)

// inFlight is how many frames a direction holds before it pushes back.
const inFlight = 256

var errReset = errors.New("connection reset by an injected fault")

// Wrap puts the transport of the node at addr under these faults. Of opts, which
// should be those that inner was made with, only QueueLimit is used.
//
// An accepted link does not say which node it comes from, so the faults of both
// directions are applied where a link is dialled: wrap every node.
func (f *Faults) Wrap(addr string, inner transport.Transport, opts transport.Options) transport.Transport {
	hub := link.NewHub(transport.Options{QueueLimit: opts.QueueLimit, Go: opts.Go}, nil)
	return &wrapper{Transport: inner, faults: f, addr: addr, hub: hub}
}

type wrapper struct {
	transport.Transport
	faults *Faults
	addr   string
	hub    *link.Hub
}

func (w *wrapper) Dial(addr string, h transport.Handler) transport.Link {
	return w.hub.Start(h, func(l *link.Link) error {
		r := &relay{
			faults: w.faults, outer: l, path: path{w.addr, addr},
			up: make(chan struct{}), down: make(chan error, 1),
			sent: make(chan packet, inFlight), received: make(chan packet, inFlight),
		}
		return r.drive(w.Transport)
	})
}

func (w *wrapper) Close() {
	w.hub.Close()
	w.Transport.Close()
}

// A relay stands between the link that the node sees and the real one, of
// which it is the handler.
type relay struct {
	faults         *Faults
	outer          *link.Link
	path           path
	up             chan struct{}
	down           chan error
	sent, received chan packet
}

// A packet is a frame on its way, or the news that the real link went down.
type packet struct {
	frame []byte
	class transport.Class
	lost  bool
	due   time.Time
	down  error
}

func (r *relay) drive(t transport.Transport) error {
	if err := r.awaitRoute(); err != nil {
		return err
	}
	inner := t.Dial(r.path.to, r)
	defer inner.Close()
	r.outer.CountDownstream(inner.Queued)
	select {
	case <-r.up:
	case err := <-r.down:
		return err
	case <-r.outer.Context().Done():
		return r.outer.Wait()
	}
	r.outer.Up(inner.LocalIP(), inner.RemoteIP())
	r.outer.Go(r.collect)
	r.outer.Go(func() error { return r.transmit(inner) })
	r.outer.Go(r.deliver)
	if _, err := r.faults.await(r.outer.Context(), r.path, func(c condition) bool { return c.refused }); err != nil {
		return err
	}
	return errReset
}

// awaitRoute waits until a handshake could pass in both directions.
func (r *relay) awaitRoute() error {
	for _, p := range []path{r.path.reverse(), r.path} {
		c, err := r.faults.await(r.outer.Context(), p, func(c condition) bool { return !c.cut })
		if err != nil {
			return err
		}
		if p == r.path && c.refused {
			return fmt.Errorf("dial %s: %w", p.to, transport.ErrRefused)
		}
	}
	return nil
}

func (r *relay) Up(transport.Link) { close(r.up) }

func (r *relay) Frame(_ transport.Link, frame []byte) {
	r.launch(r.received, r.path.reverse(), packet{frame: frame})
}

func (r *relay) Down(_ transport.Link, err error) {
	select {
	case <-r.up:
		if errors.Is(err, transport.ErrOverflow) {
			r.outer.Fail(err) // it happened at this end, so no fault hides it
		}
		r.launch(r.received, r.path.reverse(), packet{down: err})
	default:
		r.down <- err
	}
}

func (r *relay) collect() error {
	for {
		frames, class, err := r.outer.Take(transport.Control, transport.Bulk)
		if err != nil {
			return err
		}
		for i, frame := range frames {
			r.launch(r.sent, r.path, packet{frame: frame, class: class})
			frames[i] = nil
		}
	}
}

func (r *relay) transmit(inner transport.Link) error {
	for {
		p, err := r.land(r.sent, r.path)
		if err != nil {
			return err
		}
		if !p.lost {
			inner.Send(p.frame, p.class)
		}
		r.outer.Sent(p.class, int64(len(p.frame)))
	}
}

func (r *relay) deliver() error {
	for {
		p, err := r.land(r.received, r.path.reverse())
		switch {
		case err != nil:
			return err
		case p.down != nil:
			// Across a cut, not even the peer's death can be seen.
			_, err = r.faults.await(r.outer.Context(), r.path.reverse(), func(c condition) bool { return !c.cut })
			if err == nil {
				err = p.down
			}
		case !p.lost:
			err = r.outer.Deliver(p.frame)
		}
		if err != nil {
			return err
		}
	}
}

// launch decides a packet's fate and puts it on its way.
func (r *relay) launch(line chan<- packet, along path, p packet) {
	c, _ := r.faults.condition(along)
	p.lost, p.due = r.faults.loses(c), time.Now().Add(c.delay)
	select {
	case line <- p:
	case <-r.outer.Context().Done():
	}
}

// land returns the next packet once it is due and neither node is frozen.
func (r *relay) land(line <-chan packet, along path) (p packet, err error) {
	ctx := r.outer.Context()
	select {
	case p = <-line:
	case <-ctx.Done():
		return p, r.outer.Wait()
	}
	if wait := time.Until(p.due); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return p, r.outer.Wait()
		}
	}
	_, err = r.faults.await(ctx, along, func(c condition) bool { return !c.frozen })
	return p, err
}
