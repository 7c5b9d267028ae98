package link

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/troupekv/troupe/transport"
)

// The first bytes that a peer sends tell which transport it speaks.
const (
	FrameMagic = "RCmb"
	NATSMagic  = "NATS"
	tlsMagic   = "\x16\x03"
)

const (
	prefixLen = len(FrameMagic) + 4
	// firstRead is the most that is allocated on the word of a length field.
	firstRead = 64 << 10
)

// Receive delivers the frames in r until it or the link fails.
func (l *Link) Receive(r io.Reader) error {
	for {
		frame, err := readFrame(r, l.hub.opts.MaxFrame)
		if err != nil {
			return err
		}
		if err := l.Deliver(frame); err != nil {
			return err
		}
	}
}

// ExpectMagic reads the four bytes of magic into buf, and names what the peer
// speaks if they differ.
func ExpectMagic(r io.Reader, buf []byte, magic string) error {
	got := buf[:len(magic)]
	if _, err := io.ReadFull(r, got); err != nil {
		return err
	}
	switch {
	case string(got) == magic:
		return nil
	case string(got) == FrameMagic:
		return fmt.Errorf("%w: it uses tcp and this node uses nats", transport.ErrWrongTransport)
	case string(got) == NATSMagic:
		return fmt.Errorf("%w: it uses nats and this node uses tcp", transport.ErrWrongTransport)
	case string(got[:len(tlsMagic)]) == tlsMagic:
		return fmt.Errorf("%w: the peer uses TLS or a cluster secret where this node does not", transport.ErrGarbage)
	}
	return fmt.Errorf("%w: %q where %q was due", transport.ErrGarbage, string(got), magic)
}

func readFrame(r io.Reader, maxFrame int) ([]byte, error) {
	frame := make([]byte, prefixLen)
	if err := ExpectMagic(r, frame, FrameMagic); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(r, frame[len(FrameMagic):]); err != nil {
		return nil, err
	}
	length := int(binary.BigEndian.Uint32(frame[len(FrameMagic):]))
	if length < prefixLen || length > maxFrame {
		return nil, fmt.Errorf("%w: a frame of %d bytes, outside %d to %d", transport.ErrGarbage, length, prefixLen, maxFrame)
	}
	for len(frame) < length {
		grown := make([]byte, min(length, max(firstRead, 4*len(frame))))
		if _, err := io.ReadFull(r, grown[copy(grown, frame):]); err != nil {
			return nil, err
		}
		frame = grown
	}
	return frame, nil
}
