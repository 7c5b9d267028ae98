package rdb

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
)

// maxString is far above what a server stores, and keeps sizes from overflowing.
const maxString = 1 << 40

// source reads the format's primitives from a payload, or straight out of a
// bufio.Reader's buffer. A slice that it returns is valid until the next read.
// After its first error, every read gives zeros.
type source struct {
	window []byte // the payload, or what the reader has buffered
	pos    int    // how much of the window has been read
	reader *bufio.Reader
	before int64  // how many bytes preceded the window
	crc    uint64 // of those bytes
	large  []byte // holds a string that is longer than the reader's buffer
	err    error
	// tape gets what is read while taping is set. It has the window up to taped.
	tape   []byte
	taped  int
	taping bool
}

func (s *source) offset() int64 { return s.before + int64(s.pos) }

func (s *source) fail(err error) {
	if s.err != nil {
		return
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	s.err, s.window = err, s.window[:s.pos]
}

func (s *source) failf(format string, args ...any) { s.fail(fmt.Errorf(format, args...)) }

// take returns the next n bytes, or nil after an error.
func (s *source) take(n int) []byte {
	if end := s.pos + n; end <= len(s.window) {
		b := s.window[s.pos:end:end]
		s.pos = end
		return b
	}
	return s.refill(n)
}

func (s *source) refill(n int) []byte {
	if s.reader == nil || s.err != nil {
		s.fail(io.ErrUnexpectedEOF)
		return nil
	}
	s.release()
	if n > s.reader.Size() {
		return s.takeLarge(n)
	}
	if _, err := s.reader.Peek(n); err != nil {
		s.fail(err)
		return nil
	}
	s.window, _ = s.reader.Peek(s.reader.Buffered())
	s.pos = n
	return s.window[:n:n]
}

// release lets the reader move past what has been read, and no further.
func (s *source) release() {
	s.record()
	s.crc = checksum(s.crc, s.window[:s.pos])
	_, _ = s.reader.Discard(s.pos) // These bytes are buffered.
	s.before += int64(s.pos)
	s.window, s.pos, s.taped = nil, 0, 0
}

func (s *source) record() {
	if s.taping {
		s.tape, s.taped = append(s.tape, s.window[s.taped:s.pos]...), s.pos
	}
}

// takeLarge grows its buffer only in step with the bytes that arrive.
func (s *source) takeLarge(n int) []byte {
	b := s.large[:0]
	for len(b) < n {
		have := len(b)
		step := min(n-have, max(have, s.reader.Size()))
		b = slices.Grow(b, step)[:have+step]
		if _, err := io.ReadFull(s.reader, b[have:]); err != nil {
			s.fail(err)
			return nil
		}
	}
	if s.large, s.crc = b, checksum(s.crc, b); s.taping {
		s.tape = append(s.tape, b...)
	}
	s.before += int64(n)
	return b
}

func (s *source) byte() byte {
	if s.pos < len(s.window) {
		s.pos++
		return s.window[s.pos-1]
	}
	if b := s.refill(1); b != nil {
		return b[0]
	}
	return 0
}

// signed reads a little-endian integer of the given width.
func (s *source) signed(width int) int64 { return signed(s.take(width)) }

func signed(b []byte) int64 {
	var wide [8]byte
	copy(wide[8-len(b):], b)
	return int64(binary.LittleEndian.Uint64(wide[:])) >> (64 - 8*len(b))
}

func (s *source) bigEndian(width int) uint64 {
	var wide [8]byte
	copy(wide[8-width:], s.take(width))
	return binary.BigEndian.Uint64(wide[:])
}

// skips moves past the next byte if that is at hand and as wanted.
func (s *source) skips(want byte) bool {
	found := s.pos < len(s.window) && s.window[s.pos] == want
	if found {
		s.pos++
	}
	return found
}

func (s *source) length() uint64 {
	switch rest := s.window[s.pos:]; {
	case len(rest) > 0 && rest[0] < length14:
		s.pos++
		return uint64(rest[0])
	case len(rest) > 1 && rest[0] < length32:
		s.pos += 2
		return uint64(rest[0]-length14)<<8 | uint64(rest[1])
	}
	return s.lengthFrom(s.byte())
}

func (s *source) lengthFrom(first byte) uint64 {
	switch {
	case first < length14:
		return uint64(first)
	case first < length32:
		return uint64(first-length14)<<8 | uint64(s.byte())
	case first == length32:
		return s.bigEndian(4)
	case first == length64:
		return s.bigEndian(8)
	}
	s.failf("unknown length encoding %#x", first)
	return 0
}

func (s *source) size(n uint64) int {
	if n > maxString {
		s.failf("a string claims to have %d bytes", n)
		return 0
	}
	return int(n)
}

// text reads a string. One that is stored as an integer or compressed is decoded into scratch.
func (s *source) text(scratch *[]byte) []byte { return s.textFrom(s.byte(), scratch) }

func (s *source) textFrom(first byte, scratch *[]byte) []byte {
	switch {
	case first < length14:
		return s.take(int(first))
	case first >= stringInt8 && first <= stringInt32:
		*scratch = strconv.AppendInt((*scratch)[:0], s.signed(1<<(first-stringInt8)), 10)
	case first == stringLZF:
		packed, size := s.size(s.length()), s.size(s.length())
		var ok bool
		if *scratch, ok = decompress((*scratch)[:0], s.take(packed), size); !ok {
			s.failf("damaged compressed string")
		}
	default:
		return s.take(s.size(s.lengthFrom(first)))
	}
	if s.err != nil {
		return nil
	}
	return *scratch
}

// keep reads a string into buf, where it outlasts later reads.
func (s *source) keep(buf *[]byte) []byte {
	b := s.text(buf)
	*buf = append((*buf)[:0], b...)
	return *buf
}
