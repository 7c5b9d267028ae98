package rdb

import (
	"encoding/binary"
	"strconv"

	"github.com/troupekv/troupe/keyspace/listpack"
)

// Each function here reads one string that packs many elements, and emits them
// until emit returns false.

const packedEnd = 0xFF

func (v *Value) decimal(n int64) []byte { return strconv.AppendInt(v.digits[:0], n, 10) }

func (v *Value) listpack(emit func([]byte) bool) {
	lp, err := listpack.Validate(v.in.text(&v.buffer))
	if err != nil {
		v.in.fail(err)
		return
	}
	for at := listpack.First; at < lp.End(); {
		var entry listpack.Entry
		if entry, at = lp.Read(at); !emit(entry.Text(v.digits[:])) {
			return
		}
	}
}

func (v *Value) intset(emit func([]byte) bool) {
	in := source{window: v.in.text(&v.buffer)}
	width, count := in.signed(4), in.signed(4)
	if width != 2 && width != 4 && width != 8 || width*count != int64(len(in.window)-8) {
		v.in.failf("damaged intset")
		return
	}
	for ; count > 0 && emit(v.decimal(in.signed(int(width)))); count-- {
	}
}

// ziplist reads the predecessor of the listpack.
func (v *Value) ziplist(emit func([]byte) bool) {
	const wideBackLink, manyEntries = 0xFE, 0xFFFF
	in := source{window: v.in.text(&v.buffer)}
	size := uint32(in.signed(4))
	in.take(4) // The offset of the last entry.
	stated, count := int(uint16(in.signed(2))), 0
	for back := in.byte(); back != packedEnd && in.err == nil; back = in.byte() {
		if back == wideBackLink {
			in.take(4)
		}
		if entry := v.ziplistEntry(&in); in.err == nil && !emit(entry) {
			return
		}
		count++
	}
	if in.err != nil || in.pos != len(in.window) || size != uint32(in.pos) || stated != count && stated != manyEntries {
		v.in.failf("damaged ziplist")
	}
}

func (v *Value) ziplistEntry(in *source) []byte {
	var width int
	switch tag := in.byte(); {
	case tag <= length32:
		return in.take(int(in.lengthFrom(tag)))
	case tag > 0xF0 && tag < 0xFE:
		return v.decimal(int64(tag - 0xF1))
	case tag == 0xFE:
		width = 1
	case tag == 0xC0:
		width = 2
	case tag == 0xF0:
		width = 3
	case tag == 0xD0:
		width = 4
	case tag == 0xE0:
		width = 8
	default:
		in.failf("unknown entry")
	}
	return v.decimal(in.signed(width))
}

// zipmap reads the small hash of Redis 2.4, in which each value is followed by padding.
func (v *Value) zipmap(emit func([]byte) bool) {
	const wideSize = 0xFE
	in := source{window: v.in.text(&v.buffer)}
	in.byte() // The count, which saturates.
	isValue := false
	for first := in.byte(); first != packedEnd && in.err == nil; first = in.byte() {
		size, padding := int(first), 0
		if first == wideSize {
			if wide := in.take(4); wide != nil {
				size = int(binary.LittleEndian.Uint32(wide))
			}
		}
		if isValue {
			padding = int(in.byte())
		}
		if entry := in.take(size + padding); in.err == nil && !emit(entry[:size]) {
			return
		}
		isValue = !isValue
	}
	if in.err != nil || in.pos != len(in.window) {
		v.in.failf("damaged zipmap")
	}
}
