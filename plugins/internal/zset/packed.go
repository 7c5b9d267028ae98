package zset

import (
	"bytes"
	"encoding/binary"
	"math"
)

// packed is a small sorted set: a 16-bit count, then the elements in order.
// Each is a member's length as a varint, the member, and its score. A whole
// score is a varint of twice its value; any other is fractional and 8 bytes.
type packed []byte

const (
	headerSize     = 2
	maxPackedCount = math.MaxUint16
	fractional     = 1 // As a varint this is -1, which is not twice anything.
	maxScoreSize   = 9
)

func (p packed) len() int {
	if len(p) == 0 {
		return 0
	}
	return int(binary.LittleEndian.Uint16(p))
}

func (p packed) setLen(n int) { binary.LittleEndian.PutUint16(p, uint16(n)) }

func appendElement(dst []byte, e Element) []byte {
	dst = append(binary.AppendUvarint(dst, uint64(len(e.Member))), e.Member...)
	return appendScore(dst, e.Score)
}

func appendScore(dst []byte, score float64) []byte {
	if math.Abs(score) <= 1<<53 && score == math.Trunc(score) {
		return binary.AppendVarint(dst, 2*int64(score))
	}
	return binary.LittleEndian.AppendUint64(append(dst, fractional), math.Float64bits(score))
}

// member returns the member of the element at offset, and the offset of its score.
func (p packed) member(offset int) ([]byte, int) {
	length, size := uint64(p[offset]), 1
	if length >= 0x80 {
		length, size = binary.Uvarint(p[offset:])
	}
	end := offset + size + int(length)
	return p[offset+size : end], end
}

// score returns the score at offset, and the offset of the next element.
func (p packed) score(offset int) (float64, int) {
	if p[offset] == fractional {
		return math.Float64frombits(binary.LittleEndian.Uint64(p[offset+1:])), offset + maxScoreSize
	}
	twice, size := binary.Varint(p[offset:])
	return float64(twice >> 1), offset + size
}

func (p packed) skipScore(offset int) int {
	if p[offset] == fractional {
		return offset + maxScoreSize
	}
	for p[offset] >= 0x80 {
		offset++
	}
	return offset + 1
}

func (p packed) element(offset int) (e Element, next int) {
	e.Member, next = p.member(offset)
	e.Score, next = p.score(next)
	return e, next
}

// skip returns the offset that is count elements after the given one.
func (p packed) skip(offset, count int) int {
	for range count {
		_, offset = p.member(offset)
		offset = p.skipScore(offset)
	}
	return offset
}

// place is where a packed element is.
type place struct {
	rank, start, end int
	score            float64
}

func (p packed) find(member []byte) (at place, found bool) {
	for at.start = headerSize; at.start < len(p); at.rank++ {
		candidate, next := p.member(at.start)
		if bytes.Equal(candidate, member) {
			at.score, at.end = p.score(next)
			return at, true
		}
		at.start = p.skipScore(next)
	}
	return at, false
}

// search counts the elements before e, and e itself if inclusive is set. It
// also returns the offset at which they end.
func (p packed) search(e Element, inclusive bool) (rank, offset int) {
	for offset = headerSize; offset < len(p); rank++ {
		candidate, next := p.element(offset)
		if order := Compare(candidate, e); order > 0 || order == 0 && !inclusive {
			break
		}
		offset = next
	}
	return rank, offset
}

func (p packed) ascend(from, to int, yield func([]byte, float64) bool) {
	offset := p.skip(headerSize, from)
	for range to - from {
		var e Element
		if e, offset = p.element(offset); !yield(e.Member, e.Score) {
			return
		}
	}
}

func (p packed) descend(from, to int, yield func([]byte, float64) bool) {
	offsets := make([]int, 0, 128)
	for offset := p.skip(headerSize, from); len(offsets) < to-from; offset = p.skip(offset, 1) {
		offsets = append(offsets, offset)
	}
	for i := len(offsets) - 1; i >= 0; i-- {
		if e, _ := p.element(offsets[i]); !yield(e.Member, e.Score) {
			return
		}
	}
}
