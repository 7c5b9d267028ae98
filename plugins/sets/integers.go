package sets

import (
	"encoding/binary"
	"math"

	"github.com/troupekv/troupe/plugins/internal/packed"
)

// integers is a set of integers: one byte that gives their width, which is 2, 4
// or 8, and then the integers in ascending order.
type integers []byte

func widthOf(n int64) int {
	switch {
	case math.MinInt16 <= n && n <= math.MaxInt16:
		return 2
	case math.MinInt32 <= n && n <= math.MaxInt32:
		return 4
	}
	return 8
}

func (s integers) width() int       { return int(s[0]) }
func (s integers) len() int         { return (len(s) - 1) / s.width() }
func (s integers) offset(i int) int { return 1 + i*s.width() }

func (s integers) at(i int) int64 {
	switch b := s[s.offset(i):]; s.width() {
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(b)))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(b)))
	default:
		return int64(binary.LittleEndian.Uint64(b))
	}
}

func (s integers) put(i int, n int64) {
	var b [8]byte
	binary.LittleEndian.PutUint64(b[:], uint64(n))
	copy(s[s.offset(i):], b[:s.width()])
}

// search returns the index that n has, or would have.
func (s integers) search(n int64) (i int, found bool) {
	for end := s.len(); i < end; {
		switch middle := (i + end) / 2; {
		case s.at(middle) < n:
			i = middle + 1
		case s.at(middle) > n:
			end = middle
		default:
			return middle, true
		}
	}
	return i, false
}

// insertInteger puts n at index i of the integers in holder.
func insertInteger(holder packed.Holder, i int, n int64) {
	s := integers(holder.Bytes())
	if width := widthOf(n); width > s.width() {
		wide := make(integers, 1+s.len()*width)
		wide[0] = byte(width)
		for j := range s.len() {
			wide.put(j, s.at(j))
		}
		holder.SetBytes(wide)
		s = wide
	}
	integers(holder.Splice(s.offset(i), 0, s.width())).put(i, n)
}
