package rdb

import (
	"encoding/binary"
	"io"
	"math"
)

// flushSize is how much an Encoder with a writer buffers.
const flushSize = 256 << 10

// Encoder appends RDB data to a buffer that it reuses. If it has a writer, it
// passes the buffer on whenever that fills, so a huge value is never held twice.
// After a failed write it discards everything, and Flush reports the failure.
type Encoder struct {
	// TypeVersion is stored with the Module values that are begun from now on.
	TypeVersion int

	buf      []byte
	out      io.Writer
	crc      uint64 // of what has left the buffer
	err      error
	version  int
	inModule bool
	isPart   bool
	// earliest is the first expiry in the TimedHash that is being written.
	earliest int64
}

// NewEncoder returns an encoder of a version such as Version11. out may be nil.
func NewEncoder(out io.Writer, version int) *Encoder { return &Encoder{out: out, version: version} }

// NewPartEncoder is NewEncoder for records that another Encoder will take with Raw. It keeps no checksum.
func NewPartEncoder(out io.Writer, version int) *Encoder {
	return &Encoder{out: out, version: version, isPart: true}
}

// Version returns the version that is being written.
func (e *Encoder) Version() int { return e.version }

// Len writes the number of elements that follow.
func (e *Encoder) Len(n int) { e.Uint(uint64(n)) }

// Uint writes a number, in fewer bytes if it is small.
func (e *Encoder) Uint(n uint64) {
	e.tag(moduleUint)
	e.length(n)
}

// Int writes a number that may be negative.
func (e *Encoder) Int(n int64) { e.Uint(uint64(n)) }

// Float writes a number exactly.
func (e *Encoder) Float(f float64) {
	e.tag(moduleDouble)
	e.buf = binary.LittleEndian.AppendUint64(e.buf, math.Float64bits(f))
}

// Millis writes a Unix time in milliseconds.
func (e *Encoder) Millis(t int64) {
	if e.inModule {
		e.Int(t)
		return
	}
	e.buf = binary.LittleEndian.AppendUint64(e.buf, uint64(t))
}

// Bytes writes a string.
func (e *Encoder) Bytes(b []byte) {
	e.tag(moduleString)
	e.length(uint64(len(b)))
	write(e, b)
}

// Text is Bytes for a Go string.
func (e *Encoder) Text(s string) {
	e.tag(moduleString)
	e.length(uint64(len(s)))
	write(e, s)
}

// Raw writes bytes whose number the reader knows, such as a stream id. Between
// keys, it adds records that another Encoder made.
func (e *Encoder) Raw(b []byte) {
	if e.inModule {
		e.Bytes(b)
		return
	}
	write(e, b)
}

func (e *Encoder) tag(tag byte) {
	if e.inModule {
		e.buf = append(e.buf, tag)
	}
}

func (e *Encoder) length(n uint64) {
	switch {
	case n < 1<<6:
		e.buf = append(e.buf, byte(n))
	case n < 1<<14:
		e.buf = append(e.buf, length14|byte(n>>8), byte(n))
	case n <= math.MaxUint32:
		e.buf = binary.BigEndian.AppendUint32(append(e.buf, length32), uint32(n))
	default:
		e.buf = binary.BigEndian.AppendUint64(append(e.buf, length64), n)
	}
}

func write[T string | []byte](e *Encoder, data T) {
	for e.out != nil && len(e.buf)+len(data) > flushSize {
		room := max(flushSize-len(e.buf), 0)
		e.buf = append(e.buf, data[:room]...)
		data = data[room:]
		_ = e.Flush() // The error stays in e.err.
	}
	e.buf = append(e.buf, data...)
}

// Buffered returns what has been encoded and not flushed. It is valid until the next write.
func (e *Encoder) Buffered() []byte { return e.buf }

// Reset starts afresh and appends to buf, which may be nil or Buffered()[:0].
func (e *Encoder) Reset(buf []byte) {
	*e = Encoder{buf: buf, out: e.out, version: e.version, isPart: e.isPart}
}

// Flush passes the buffer to the writer, if there is one, and returns the first error so far.
func (e *Encoder) Flush() error {
	if e.out == nil || len(e.buf) == 0 {
		return e.err
	}
	if !e.isPart {
		e.crc = checksum(e.crc, e.buf)
	}
	if e.err == nil {
		_, e.err = e.out.Write(e.buf)
	}
	e.buf = e.buf[:0]
	return e.err
}
