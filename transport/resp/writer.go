package resp

import (
	"slices"
	"strconv"
)

// Writer builds replies in memory. Its methods name RESP3's types, and write
// the RESP2 equivalents unless RESP3 is set. The zero value is ready to use.
type Writer struct {
	// RESP3 selects the protocol version.
	RESP3 bool
	// Limit, if not zero, is the length past which the Writer is Full.
	Limit int
	// Meter, if set, is asked and told before the Writer grows large.
	Meter Meter

	buf []byte
	// segments come before buf, and sealed is their length.
	segments [][]byte
	sealed   int
	// refusedAt is the length after the first refusal, or zero.
	refusedAt int
}

// Bytes returns what has been written. It is valid until the next write.
func (w *Writer) Bytes() []byte {
	if w.sealed > 0 {
		w.join()
	}
	return w.buf
}

// Len is the number of bytes written.
func (w *Writer) Len() int { return w.sealed + len(w.buf) }

// Truncate discards all but the first n bytes.
func (w *Writer) Truncate(n int) {
	if n < w.sealed {
		w.unseal(n)
	}
	if n < w.refusedAt {
		w.refusedAt = 0
	}
	w.buf = w.buf[:n-w.sealed]
}

// Reset makes the Writer append to buf.
func (w *Writer) Reset(buf []byte) { w.buf, w.segments, w.sealed, w.refusedAt = buf, nil, 0, 0 }

// Raw appends bytes that are RESP already.
func (w *Writer) Raw(encoded []byte) {
	if w.hasRoom(len(encoded)) {
		w.buf = append(w.buf, encoded...)
	} else if w.Fits(len(encoded)) {
		spill(w, encoded)
	}
}

// OK writes the status OK.
func (w *Writer) OK() { w.buf = append(w.buf, "+OK\r\n"...) }

// Status writes a simple string. Line breaks become spaces.
func (w *Writer) Status(text string) { w.line('+', text) }

// Error writes an error, whose first word is its code. Line breaks become spaces.
func (w *Writer) Error(text string) { w.line('-', text) }

// Int writes an integer.
func (w *Writer) Int(n int64) { w.buf = appendHeader(w.buf, ':', n) }

// Bulk writes a string.
func (w *Writer) Bulk(value []byte) {
	if w.hasRoom(len(value)) {
		w.buf = appendBulk(w.buf, value)
	} else {
		spillBulk(w, value)
	}
}

// BulkString writes a string.
func (w *Writer) BulkString(value string) {
	if w.hasRoom(len(value)) {
		w.buf = appendBulk(w.buf, value)
	} else {
		spillBulk(w, value)
	}
}

// BulkInt writes an integer as a string.
func (w *Writer) BulkInt(n int64) {
	var scratch [20]byte
	w.buf = appendBulk(w.buf, strconv.AppendInt(scratch[:0], n, 10))
}

// Strings writes an array of strings.
func (w *Writer) Strings(values ...string) {
	w.Array(len(values))
	for _, value := range values {
		w.BulkString(value)
	}
}

// Float writes a double, which is a string in RESP2.
func (w *Writer) Float(f float64) {
	var scratch [32]byte
	text := AppendFloat(scratch[:0], f)
	if w.RESP3 {
		w.buf = append(append(append(w.buf, ','), text...), '\r', '\n')
	} else {
		w.buf = appendBulk(w.buf, text)
	}
}

// Bool writes a boolean, which is 1 or 0 in RESP2.
func (w *Writer) Bool(b bool) {
	if b {
		w.either("#t\r\n", ":1\r\n")
	} else {
		w.either("#f\r\n", ":0\r\n")
	}
}

// Null writes a missing string.
func (w *Writer) Null() { w.either("_\r\n", "$-1\r\n") }

// NullArray writes a missing array.
func (w *Writer) NullArray() { w.either("_\r\n", "*-1\r\n") }

// BigNumber writes an integer of any size, which is a string in RESP2.
func (w *Writer) BigNumber(digits string) {
	if w.RESP3 {
		w.line('(', digits)
	} else {
		w.BulkString(digits)
	}
}

// Verbatim writes text to be shown as it is. The format has three letters, such as "txt".
func (w *Writer) Verbatim(format, text string) {
	if !w.RESP3 {
		w.BulkString(text)
		return
	}
	w.buf = appendHeader(w.buf, '=', int64(len(text)+4))
	w.buf = append(append(w.buf, (format + "   ")[:3]...), ':')
	w.buf = append(append(w.buf, text...), '\r', '\n')
}

// Array starts an array of n elements.
func (w *Writer) Array(n int) { w.buf = appendHeader(w.buf, '*', int64(n)) }

// Set starts a set of n elements, which is an array in RESP2.
func (w *Writer) Set(n int) { w.aggregate('~', n, n) }

// Map starts a map of n pairs, which is a flat array in RESP2.
func (w *Writer) Map(n int) { w.aggregate('%', n, 2*n) }

// Push starts an out-of-band message of n elements, which is an array in RESP2.
func (w *Writer) Push(n int) { w.aggregate('>', n, n) }

// ArrayAt makes an array of the n elements written since Len returned start.
func (w *Writer) ArrayAt(start, n int) { w.headerAt(start, n, (*Writer).Array) }

// SetAt makes a set of the n elements written since Len returned start.
func (w *Writer) SetAt(start, n int) { w.headerAt(start, n, (*Writer).Set) }

// MapAt makes a map of the n pairs written since Len returned start.
func (w *Writer) MapAt(start, n int) { w.headerAt(start, n, (*Writer).Map) }

func (w *Writer) headerAt(start, n int, write func(*Writer, int)) {
	end := w.Len()
	write(w, n)
	w.Rotate(start, end)
}

func (w *Writer) aggregate(kind byte, n, flat int) {
	if w.RESP3 {
		w.buf = appendHeader(w.buf, kind, int64(n))
	} else {
		w.Array(flat)
	}
}

func (w *Writer) either(resp3, resp2 string) {
	if w.RESP3 {
		w.buf = append(w.buf, resp3...)
	} else {
		w.buf = append(w.buf, resp2...)
	}
}

func (w *Writer) line(kind byte, text string) {
	w.buf = append(slices.Grow(w.buf, len(text)+3), kind)
	for _, c := range []byte(text) {
		if c == '\r' || c == '\n' {
			c = ' '
		}
		w.buf = append(w.buf, c)
	}
	w.buf = append(w.buf, '\r', '\n')
}

func appendHeader(dst []byte, kind byte, n int64) []byte {
	switch {
	case uint64(n) < 10:
		return append(dst, kind, byte('0'+n), '\r', '\n')
	case uint64(n) < 100:
		return append(dst, kind, byte('0'+n/10), byte('0'+n%10), '\r', '\n')
	}
	return append(strconv.AppendInt(append(dst, kind), n, 10), '\r', '\n')
}

func appendBulk[T string | []byte](dst []byte, value T) []byte {
	return append(append(appendHeader(dst, '$', int64(len(value))), value...), '\r', '\n')
}
