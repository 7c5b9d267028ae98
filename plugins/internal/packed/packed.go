// Package packed is the compact form of small hashes and sets: strings laid end
// to end, each after its length. It only ever reads what it wrote.
package packed

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/troupekv/troupe/plugins"
)

// Size returns the bytes that Append adds for text.
func Size(text []byte) int { return (bits.Len(uint(len(text))|1)+6)/7 + len(text) }

// Append adds a string to a list.
func Append(list, text []byte) []byte {
	return append(binary.AppendUvarint(list, uint64(len(text))), text...)
}

// Next returns the string at an offset, and the offset that follows it.
func Next(list []byte, at int) (text []byte, next int) {
	size := 0
	for shift := uint(0); ; shift += 7 {
		b := list[at]
		at++
		size |= int(b&0x7f) << (shift & 63)
		if b < 0x80 {
			return list[at : at+size], at + size
		}
	}
}

// Count returns the number of strings in a list.
func Count(list []byte) (n int) {
	for at := 0; at < len(list); n++ {
		_, at = Next(list, at)
	}
	return n
}

// Equal is bytes.Equal for a search. Names in one list tend to share their
// length and their start, so it tries the last byte first.
func Equal(a, b []byte) bool {
	return len(a) == len(b) && (len(a) == 0 || a[len(a)-1] == b[len(a)-1] && string(a) == string(b))
}

// Holder holds a collection in either form. A [plugins.Entry] is one.
type Holder interface {
	Bytes() []byte
	Object() plugins.Object
	SetBytes([]byte)
	SetObject(plugins.Object)
	Splice(offset, remove, insert int) []byte
}

// Draft is a Holder for a collection that is not stored yet. The zero Draft is empty.
type Draft struct {
	bytes  []byte
	object plugins.Object
}

func (d *Draft) Bytes() []byte                   { return d.bytes }
func (d *Draft) Object() plugins.Object          { return d.object }
func (d *Draft) SetBytes(value []byte)           { *d = Draft{bytes: append(d.bytes[:0], value...)} }
func (d *Draft) SetObject(object plugins.Object) { *d = Draft{object: object} }

// Reset empties the draft, and keeps its room.
func (d *Draft) Reset() { d.bytes, d.object = d.bytes[:0], nil }

func (d *Draft) Splice(offset, remove, insert int) []byte {
	const firstCapacity = 128
	tail, size := d.bytes[offset+remove:], len(d.bytes)-remove+insert
	if size > cap(d.bytes) {
		d.bytes = slices.Grow(d.bytes, max(insert, firstCapacity))
	}
	d.bytes = d.bytes[:size]
	if len(tail) > 0 {
		copy(d.bytes[offset+insert:], tail)
	}
	return d.bytes
}

// StoreIn makes the draft the value of a key, unless the draft is empty.
func (d *Draft) StoreIn(entry plugins.Entry) {
	if d.object != nil {
		entry.SetObject(d.object)
	} else if len(d.bytes) > 0 {
		entry.SetBytes(d.bytes)
	}
}
