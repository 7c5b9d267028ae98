// Package listpack builds and reads Redis's listpack: a sequence of strings and
// integers packed into one byte slice, which can be walked in both directions.
//
// An entry is addressed by its offset, from [First] up to [End]. Bytes that come
// from outside must pass [Validate] before any other use. Methods that change a
// listpack return it, as append does.
package listpack

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strconv"
)

// Listpack is an encoded listpack.
type Listpack []byte

// First is the offset of the first entry. It follows the size and the count.
const First = 6

const (
	terminator = 0xFF
	// manyEntries in the header means that the entries have to be counted.
	manyEntries = math.MaxUint16
)

var errDamaged = errors.New("damaged listpack")

// Entry is a string, or an integer that stands for its decimal form.
type Entry struct {
	// Bytes points into the listpack. It is nil for an integer.
	Bytes []byte
	Int   int64
	IsInt bool
}

// Text returns the entry as a string, and uses scratch to format an integer.
func (e Entry) Text(scratch []byte) []byte {
	if e.IsInt {
		return strconv.AppendInt(scratch[:0], e.Int, 10)
	}
	return e.Bytes
}

// New returns an empty listpack with room for capacity bytes.
func New(capacity int) Listpack {
	return append(make(Listpack, 0, max(capacity, First+1)), First+1, 0, 0, 0, 0, 0, terminator)
}

// Validate checks the structure of untrusted bytes.
func Validate(data []byte) (Listpack, error) {
	lp := Listpack(data)
	if len(lp) <= First || uint64(binary.LittleEndian.Uint32(lp)) != uint64(len(lp)) || lp[lp.End()] != terminator {
		return nil, errDamaged
	}
	count := 0
	for at := First; at < lp.End(); count++ {
		size := checkedSize(lp[at:lp.End()])
		next := at + size + storedTrailerSize(size, lp[at+size])
		if size == 0 || next > lp.End() {
			return nil, errDamaged
		}
		if stated, width := readTrailer(lp[at+size : next]); at+size+width != next || stated != size {
			return nil, errDamaged
		}
		at = next
	}
	if stated := lp.statedLen(); stated != manyEntries && stated != count {
		return nil, errDamaged
	}
	return lp, nil
}

// End is the offset that follows the last entry.
func (lp Listpack) End() int { return len(lp) - 1 }

// Len returns the number of entries.
func (lp Listpack) Len() int {
	if n := lp.statedLen(); n != manyEntries {
		return n
	}
	n := 0
	for at := First; at < lp.End(); n++ {
		_, at = lp.Read(at)
	}
	return n
}

func (lp Listpack) statedLen() int { return int(binary.LittleEndian.Uint16(lp[4:])) }

// Read returns the entry at an offset below End, and the offset of the next.
func (lp Listpack) Read(at int) (entry Entry, next int) {
	entry, size := decode(lp[at:])
	return entry, at + size + storedTrailerSize(size, lp[at+size])
}

// Prev returns the offset of the entry before the one at an offset above First.
func (lp Listpack) Prev(at int) int {
	size, width := readTrailer(lp[:at])
	return at - size - width
}

// Append adds a string, as an integer if it is one's canonical decimal form.
func (lp Listpack) Append(text []byte) Listpack {
	if n, ok := canonicalInt(text); ok {
		return lp.AppendInt(n)
	}
	return appendString(lp[:lp.End()], text).grown()
}

// AppendInt adds an integer.
func (lp Listpack) AppendInt(n int64) Listpack { return appendInt(lp[:lp.End()], n).grown() }

// ReplaceInt overwrites the entry at an offset. Later entries move if its size changes.
func (lp Listpack) ReplaceInt(at int, n int64) Listpack {
	var scratch [10]byte
	_, next := lp.Read(at)
	lp = slices.Replace(lp, at, next, appendInt(scratch[:0], n)...)
	binary.LittleEndian.PutUint32(lp, uint32(len(lp)))
	return lp
}

// grown closes a listpack that has just got one more entry.
func (lp Listpack) grown() Listpack {
	lp = append(lp, terminator)
	binary.LittleEndian.PutUint32(lp, uint32(len(lp)))
	binary.LittleEndian.PutUint16(lp[4:], uint16(min(lp.statedLen()+1, manyEntries)))
	return lp
}
