package bus

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"sync/atomic"
)

const (
	// deltaType is added to the type of a heartbeat that holds only what has changed.
	deltaType = 0x2000
	// typeOffset and prefixLen delimit a frame's type. A delta keeps the prefix, but for its length and type.
	typeOffset, prefixLen = 12, 14
	// shortestRun is the fewest unchanged bytes that are worth the two numbers that skip them.
	shortestRun = 3
	// maxDeltaBase bounds the heartbeat that a link keeps, which each delta could otherwise lengthen. Real ones are far shorter.
	maxDeltaBase = 16 << 20
)

var errOtherBase = errors.New("it is a change to another heartbeat than the last one received")

// Codec encodes and decodes the messages of one link. Between nodes that both use one, a
// heartbeat is sent as its difference from the link's last, with a checksum of the whole.
// Any other peer gets whole frames. After an error the link must be closed.
//
// One goroutine at a time may encode, and one may decode heartbeats. Others may decode other types meanwhile.
type Codec struct {
	peerReadsDeltas atomic.Bool
	// sent and received are the last heartbeats, whole.
	sent, received []byte
}

// Encode returns the frame to send. Every frame must be sent, in order.
func (c *Codec) Encode(m *Message) []byte {
	if !m.Type.Heartbeat() {
		return m.Encode()
	}
	inviting := *m
	if inviting.Troupe.Marks != 0 {
		inviting.Troupe.Marks |= readsDeltas
	}
	base, frame := c.sent, inviting.Encode()
	if !c.peerReadsDeltas.Load() || len(frame) > maxDeltaBase {
		c.sent = nil
		return frame
	}
	if c.sent = frame; base == nil {
		return frame
	}
	return difference(base, frame)
}

// Decode is the package's Decode for a frame of this link. Nobody may change the frame afterwards.
func (c *Codec) Decode(frame []byte) (*Message, error) {
	if kind := typeOf(frame); kind&deltaType != 0 && (kind &^ deltaType).Heartbeat() {
		var err error
		if frame, err = restore(c.received, frame); err != nil {
			return nil, fmt.Errorf("bad %s message: %w", kind&^deltaType, err)
		}
	}
	m, err := Decode(frame)
	if err == nil && m.Type.Heartbeat() && m.Troupe.Has(readsDeltas) {
		m.Troupe.Marks &^= readsDeltas
		if c.received = frame; len(frame) > maxDeltaBase {
			c.received = nil
		}
		c.peerReadsDeltas.Store(true)
	}
	return m, err
}

func typeOf(frame []byte) Type {
	if len(frame) < prefixLen {
		return TypeCount
	}
	return Type(binary.BigEndian.Uint16(frame[typeOffset:]))
}

// retype mends the prefix of a frame that was made from another.
func retype(frame []byte, kind Type) []byte {
	binary.BigEndian.PutUint32(frame[len(signature):], uint32(len(frame)))
	binary.BigEndian.PutUint16(frame[typeOffset:], uint16(kind))
	return frame
}

// difference returns the prefix, a checksum, and then steps: a number of bytes that are
// as in base, and a number of new bytes, which follow it.
func difference(base, frame []byte) []byte {
	delta := append(make([]byte, 0, 256), frame[:prefixLen]...)
	delta = binary.BigEndian.AppendUint32(delta, crc32.ChecksumIEEE(frame))
	unchanged := func(at int) (n int) {
		for at+n < min(len(base), len(frame)) && base[at+n] == frame[at+n] {
			n++
		}
		return n
	}
	for at := prefixLen; at < len(frame); {
		kept := unchanged(at)
		start := at + kept
		for at = start; at < len(frame) && (at == start || unchanged(at) < shortestRun); {
			at++
		}
		delta = binary.AppendUvarint(binary.AppendUvarint(delta, uint64(kept)), uint64(at-start))
		delta = append(delta, frame[start:at]...)
	}
	return retype(delta, typeOf(frame)|deltaType)
}

func restore(base, delta []byte) ([]byte, error) {
	r := reader{buf: delta}
	frame := append(make([]byte, 0, max(len(base), prefixLen)), r.take(prefixLen)...)
	checksum := r.u32()
	for len(r.buf) > 0 {
		kept, at := r.uvarint(), uint32(len(frame))
		if kept > 0 {
			if uint64(at)+uint64(kept) > uint64(len(base)) {
				return nil, errOtherBase
			}
			frame = append(frame, base[at:at+kept]...)
		}
		frame = append(frame, r.take(r.uvarint())...)
	}
	if r.err != nil {
		return nil, r.err
	}
	if crc32.ChecksumIEEE(retype(frame, typeOf(delta)&^deltaType)) != checksum {
		return nil, errOtherBase
	}
	return frame, nil
}
