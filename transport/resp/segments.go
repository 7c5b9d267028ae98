package resp

import (
	"bytes"
	"slices"
)

const (
	// SegmentSize is the length beyond which a Writer with a Meter keeps its
	// output in segments, so that growing copies nothing.
	SegmentSize = 4 << 20
	// headroom is left after a string for the short items that may follow it.
	headroom = 128
)

// Meter follows a Writer's memory. It is called only when the Writer needs more.
type Meter interface {
	// Allows reports whether the output may reach a length.
	Allows(length int) bool
	// Grew tells that the Writer has taken more memory.
	Grew()
}

// Take returns the output in pieces, which are then the caller's, and leaves the Writer empty.
func (w *Writer) Take() [][]byte {
	pieces := append(w.segments, w.buf)
	w.Reset(nil)
	return pieces
}

func (w *Writer) hasRoom(n int) bool { return n+headroom <= cap(w.buf)-len(w.buf) }

func spillBulk[T string | []byte](w *Writer, value T) {
	if w.Fits(len(value)) {
		w.buf = appendHeader(w.buf, '$', int64(len(value)))
		spill(w, value)
		w.buf = append(w.buf, '\r', '\n')
	}
}

// spill appends data for which there is no room.
func spill[T string | []byte](w *Writer, data T) {
	if w.Meter == nil || w.Len()+len(data) <= SegmentSize {
		w.buf = append(slices.Grow(w.buf, len(data)+headroom), data...)
		if w.Meter != nil {
			w.Meter.Grew()
		}
		return
	}
	for !w.hasRoom(len(data)) {
		n := max(cap(w.buf)-len(w.buf)-headroom, 0)
		w.buf, data = append(w.buf, data[:n]...), data[n:]
		w.segments, w.sealed = append(w.segments, w.buf), w.Len()
		w.buf = make([]byte, 0, SegmentSize)
		if w.Meter.Grew(); !w.Fits(len(data)) {
			return
		}
	}
	w.buf = append(w.buf, data...)
}

func (w *Writer) join() {
	w.buf, w.segments, w.sealed = bytes.Join(append(w.segments, w.buf), nil), nil, 0
}

// unseal makes the segment that holds offset n the one that is written to, and drops those after it.
func (w *Writer) unseal(n int) {
	for n < w.sealed {
		last := len(w.segments) - 1
		w.buf = w.segments[last]
		w.segments, w.sealed = slices.Delete(w.segments, last, last+1), w.sealed-len(w.buf)
	}
}

// Rotate moves the few bytes written since Len returned end to where it
// returned start. It is for the beginning of a reply that is known last.
func (w *Writer) Rotate(start, end int) {
	if start < w.sealed {
		w.rotateSegments(start, end)
		return
	}
	var scratch [64]byte
	rest := w.buf[start-w.sealed:]
	moved := append(scratch[:0], rest[end-start:]...)
	copy(rest[len(moved):], rest)
	copy(rest, moved)
}

func (w *Writer) rotateSegments(start, end int) {
	var moved []byte
	for end < w.sealed {
		moved = slices.Concat(w.buf, moved)
		w.unseal(w.sealed - 1)
	}
	moved, w.buf = slices.Concat(w.buf[end-w.sealed:], moved), w.buf[:end-w.sealed]
	if start >= w.sealed {
		w.buf = slices.Insert(w.buf, start-w.sealed, moved...)
		return
	}
	i, offset := len(w.segments), w.sealed
	for start < offset {
		i--
		offset -= len(w.segments[i])
	}
	split, at := w.segments[i], start-offset
	w.segments = slices.Replace(w.segments, i, i+1, split[:at:at], moved, split[at:])
	w.sealed += len(moved)
}
