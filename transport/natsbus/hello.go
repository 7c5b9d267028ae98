package natsbus

import (
	"fmt"
	"io"
	"strings"

	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/internal/link"
)

const (
	tokenLen      = 26
	tokenAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
)

// A hello opens every socket, and the acceptor answers with the magic alone;
// NATS's own protocol follows. It says which link and lane the socket is for.
// It also makes the dialler speak first, as on raw TCP: otherwise two nodes on
// different transports would wait for each other in silence.
type hello struct {
	token string // random, and known only to the link's two ends
	class transport.Class
}

func (h hello) encode() []byte {
	return append([]byte(link.NATSMagic+h.token), byte(h.class))
}

func readHello(r io.Reader) (hello, error) {
	buf := make([]byte, tokenLen+1)
	if err := link.ExpectMagic(r, buf, link.NATSMagic); err != nil {
		return hello{}, err
	}
	if _, err := io.ReadFull(r, buf); err != nil {
		return hello{}, err
	}
	h := hello{string(buf[:tokenLen]), transport.Class(buf[tokenLen])}
	// The token becomes part of subjects, so it must hold no dot or wildcard.
	if h.class > transport.Bulk || strings.Trim(h.token, tokenAlphabet) != "" {
		return hello{}, fmt.Errorf("%w: a malformed NATS greeting", transport.ErrGarbage)
	}
	return h, nil
}

// inbox is the prefix of the subjects on which one end of the lane receives.
func (h hello) inbox(e end) string {
	return fmt.Sprintf("bus.%s.%d.%s.", h.token, h.class, e)
}

// An end is one of the two clients of a lane.
type end string

const (
	dialler  end = "dialler"
	acceptor end = "acceptor"
)

func (e end) other() end {
	if e == dialler {
		return acceptor
	}
	return dialler
}
