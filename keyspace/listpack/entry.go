package listpack

import (
	"encoding/binary"
	"math"
)

// An entry is a tag, its data, and a trailer that gives the size of both.
const (
	tagString6  = 0x80 // below it, the tag is itself a 7-bit integer
	tagInt13    = 0xC0
	tagString12 = 0xE0
	tagString32 = 0xF0
	tagInt16    = 0xF1
	tagInt24    = 0xF2
	tagInt32    = 0xF3
	tagInt64    = 0xF4
)

func intWidth(tag byte) int { return [...]int{2, 3, 4, 8}[tag-tagInt16] }

// decode reads a valid entry, and returns its size without the trailer.
func decode(b []byte) (Entry, int) {
	var head, length int
	switch tag := b[0]; {
	case tag < tagString6:
		return Entry{Int: int64(tag), IsInt: true}, 1
	case tag < tagInt13:
		head, length = 1, int(tag&0x3F)
	case tag < tagString12:
		return Entry{Int: int64(binary.BigEndian.Uint16(b)) << 51 >> 51, IsInt: true}, 2
	case tag < tagString32:
		head, length = 2, int(binary.BigEndian.Uint16(b)&0xFFF)
	case tag == tagString32:
		head, length = 5, int(binary.LittleEndian.Uint32(b[1:]))
	default:
		width := intWidth(tag)
		var wide [8]byte
		copy(wide[8-width:], b[1:])
		return Entry{Int: int64(binary.LittleEndian.Uint64(wide[:])) >> (64 - 8*width), IsInt: true}, 1 + width
	}
	return Entry{Bytes: b[head : head+length : head+length]}, head + length
}

// checkedSize is the size that decode would return, or 0 if b holds no whole entry.
func checkedSize(b []byte) int {
	var size uint64
	switch tag := b[0]; {
	case tag < tagString6:
		size = 1
	case tag < tagInt13:
		size = 1 + uint64(tag&0x3F)
	case tag < tagString12:
		size = 2
	case tag < tagString32 && len(b) >= 2:
		size = 2 + uint64(binary.BigEndian.Uint16(b)&0xFFF)
	case tag == tagString32 && len(b) >= 5:
		size = 5 + uint64(binary.LittleEndian.Uint32(b[1:]))
	case tag >= tagInt16 && tag <= tagInt64:
		size = 1 + uint64(intWidth(tag))
	}
	if size > uint64(len(b)) {
		return 0
	}
	return int(size)
}

func appendInt(lp Listpack, n int64) Listpack {
	start := len(lp)
	switch {
	case n >= 0 && n < 1<<7:
		lp = append(lp, byte(n))
	case n >= -1<<12 && n < 1<<12:
		lp = append(lp, tagInt13|byte(n>>8)&0x1F, byte(n))
	default:
		tag := byte(tagInt16)
		for tag < tagInt64 && n>>(8*intWidth(tag)-1) != n>>63 {
			tag++
		}
		lp = append(lp, tag)
		for i := range intWidth(tag) {
			lp = append(lp, byte(n>>(8*i)))
		}
	}
	return appendTrailer(lp, len(lp)-start)
}

func appendString(lp Listpack, text []byte) Listpack {
	start := len(lp)
	switch n := len(text); {
	case n < 1<<6:
		lp = append(lp, tagString6|byte(n))
	case n < 1<<12:
		lp = append(lp, tagString12|byte(n>>8), byte(n))
	default:
		lp = binary.LittleEndian.AppendUint32(append(lp, tagString32), uint32(n))
	}
	lp = append(lp, text...)
	return appendTrailer(lp, len(lp)-start)
}

// trailerSize has Redis 7's thresholds, which are one lower than they need be.
func trailerSize(size int) int {
	switch {
	case size < 1<<7:
		return 1
	case size < 1<<14-1:
		return 2
	case size < 1<<21-1:
		return 3
	case size < 1<<28-1:
		return 4
	}
	return 5
}

// storedTrailerSize also knows the trailers of Redis 8 and Valkey 9, which at
// those thresholds lack Redis 7's leading zero.
func storedTrailerSize(size int, first byte) int {
	width := trailerSize(size)
	if first != 0 && size == 1<<(7*(width-1))-1 {
		return width - 1
	}
	return width
}

// appendTrailer writes size in groups of seven bits, to be read from the right.
func appendTrailer(lp Listpack, size int) Listpack {
	last := trailerSize(size) - 1
	lp = append(lp, byte(size>>(7*last)))
	for i := last - 1; i >= 0; i-- {
		lp = append(lp, byte(size>>(7*i))|0x80)
	}
	return lp
}

// readTrailer reads the trailer with which b ends. Its width is 0 if there is none.
func readTrailer(b []byte) (size, width int) {
	for i, shift := len(b)-1, 0; i >= 0; i, shift = i-1, shift+7 {
		size |= int(b[i]&0x7F) << shift
		if b[i] < 0x80 {
			return size, len(b) - i
		}
	}
	return 0, 0
}

// canonicalInt parses text only if formatting the result gives text back.
func canonicalInt(text []byte) (int64, bool) {
	digits, limit := text, uint64(math.MaxInt64)
	if len(text) > 1 && text[0] == '-' {
		digits, limit = text[1:], limit+1
	}
	if len(digits) == 0 || len(digits) > 19 || digits[0] == '0' && len(text) > 1 {
		return 0, false
	}
	var n uint64
	for _, c := range digits {
		if c < '0' || c > '9' {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	if len(digits) < len(text) {
		return -int64(n), n <= limit
	}
	return int64(n), n <= limit
}
