package natsbus

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/internal/link"
)

// inbound is an accepted link, to which the dialler may add a bulk lane.
type inbound struct {
	bulk chan *lane
	// alive ends when the link is dismissed.
	alive context.Context
	end   context.CancelFunc
}

// accept serves one socket, and so one lane, until it closes.
func (b *bus) accept(s *link.Socket, handler transport.Handler) error {
	h, err := readHello(s)
	if errors.Is(err, transport.ErrWrongTransport) {
		s.Reject(link.NATSMagic)
	}
	if err != nil {
		return err
	}
	in, err := b.broker.admit(h)
	if err != nil {
		return err
	}
	if h.class == transport.Control {
		defer b.broker.dismiss(h.token)
	}

	var splices sync.WaitGroup
	defer splices.Wait()
	defer s.Close()
	ln, err := b.acceptLane(s, h, in, &splices)
	if err != nil {
		return err
	}
	defer ln.close()

	if h.class == transport.Control {
		b.hub.Serve(handler, func(l *link.Link) error {
			defer s.Close()
			return in.drive(l, ln, s)
		})
		return nil
	}
	select {
	case in.bulk <- ln:
		<-ln.ctx.Done()
	case <-ln.ctx.Done():
	case <-in.alive.Done():
	}
	return nil
}

// acceptLane subscribes this end before it lets the dialler reach the server,
// and returns once the dialler has subscribed too: NATS drops a message that
// has no subscriber.
func (b *bus) acceptLane(s *link.Socket, h hello, in *inbound, splices *sync.WaitGroup) (*lane, error) {
	ln, err := b.broker.openLane(h, in)
	if err != nil {
		return nil, err
	}
	if err = ln.client.Flush(); err == nil {
		err = b.splice(s, ln, splices)
	}
	if err == nil {
		_, err = ln.awaitCredit(0)
	}
	if err != nil {
		ln.close()
		return nil, err
	}
	s.Established()
	return ln, nil
}

// splice joins the socket to the server, and ends the lane when either hangs up.
func (b *bus) splice(s *link.Socket, ln *lane, splices *sync.WaitGroup) error {
	if _, err := io.WriteString(s, link.NATSMagic); err != nil {
		return err
	}
	server, err := b.broker.connect()
	if err != nil {
		return err
	}
	context.AfterFunc(ln.ctx, func() { server.Close() })
	relay := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if err == nil {
			err = io.EOF
		}
		ln.fail(err)
	}
	b.hub.Go(splices, "relay", func() { relay(server, s) })
	b.hub.Go(splices, "relay", func() { relay(s, server) })
	return nil
}

func (in *inbound) drive(l *link.Link, control *lane, s *link.Socket) error {
	defer control.close()
	l.Up(s.IPs())
	l.Go(func() error {
		if err := l.Await(transport.Bulk); err != nil {
			return err
		}
		return control.publish(subjectWantBulk, nil) // only the dialler can open a socket
	})
	l.Go(func() error {
		select {
		case <-l.Context().Done():
			return nil
		case bulk := <-in.bulk:
			defer bulk.close()
			return carry(l, bulk, transport.Bulk)
		}
	})
	return carry(l, control, transport.Control)
}
