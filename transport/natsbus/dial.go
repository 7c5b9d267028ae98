package natsbus

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/internal/link"
)

// dial drives an outbound link.
func (b *bus) dial(l *link.Link, addr string) error {
	token := rand.Text()[:tokenLen]
	control, s, err := b.dialLane(l, addr, hello{token, transport.Control})
	if err != nil {
		return err
	}
	defer control.close()
	l.Up(s.IPs())
	l.Go(func() error {
		err := l.Await(transport.Bulk)
		control.wantBulk()
		return err
	})
	l.Go(func() error {
		select {
		case <-l.Context().Done():
			return nil
		case <-control.bulkWanted:
		}
		bulk, _, err := b.dialLane(l, addr, hello{token, transport.Bulk})
		if err != nil {
			return err
		}
		defer bulk.close()
		return carry(l, bulk, transport.Bulk)
	})
	return carry(l, control, transport.Control)
}

func (b *bus) dialLane(l *link.Link, addr string, h hello) (*lane, *link.Socket, error) {
	s, err := b.hub.Connect(l.Context(), addr)
	if err != nil {
		return nil, nil, err
	}
	if err := greet(s, h); err != nil {
		s.Close()
		b.hub.WarnDial(l.Context(), addr, err)
		return nil, nil, err
	}
	ln, err := openLane(s, h, dialler)
	if err != nil {
		return nil, nil, err
	}
	s.Established()
	return ln, s, nil
}

func greet(s *link.Socket, h hello) error {
	if _, err := s.Write(h.encode()); err != nil {
		return err
	}
	err := link.ExpectMagic(s, make([]byte, len(link.NATSMagic)), link.NATSMagic)
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return fmt.Errorf("the peer hung up without a NATS greeting, as one does that is stopping, "+
			"wants TLS or a cluster secret, or is Redis or Valkey and needs the tcp transport: %w", err)
	}
	return err
}
