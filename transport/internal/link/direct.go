package link

import (
	"bufio"
	"errors"

	"github.com/troupekv/troupe/transport"
)

const readBuffer = 16 << 10

// Direct is the transport that writes frames as they are to one socket a link.
type Direct struct{ hub *Hub }

// NewDirect returns a Direct transport on the given network.
func NewDirect(opts transport.Options, network Network) *Direct {
	return &Direct{NewHub(opts, network)}
}

func (d *Direct) Listen(addrs []string, h transport.Handler) error {
	return d.hub.Listen(addrs, func(s *Socket) error {
		d.hub.Serve(h, func(l *Link) error { return carry(l, s) })
		return nil
	})
}

func (d *Direct) Dial(addr string, h transport.Handler) transport.Link {
	return d.hub.Start(h, func(l *Link) error {
		s, err := d.hub.Connect(l.ctx, addr)
		if err != nil {
			return err
		}
		return carry(l, s)
	})
}

func (d *Direct) Close() { d.hub.Close() }

func carry(l *Link, s *Socket) error {
	defer s.Close()
	s.Established()
	l.Up(s.IPs())
	l.Go(func() error { return l.Transmit(s.Conn, transport.Control, transport.Bulk) })
	l.Go(func() error {
		err := l.Receive(bufio.NewReaderSize(s, readBuffer))
		if errors.Is(err, transport.ErrWrongTransport) {
			s.Reject(FrameMagic)
		}
		return err
	})
	return l.Wait()
}
