package keyspace

import (
	"encoding/binary"

	"github.com/troupekv/troupe/keyspace/internal/slab"
)

// record is memory that starts with a key's record:
//
//	header | expiry, if volatile | key | value, or the index of a box
//
// It always occupies the smallest block that fits it.
type record []byte

// header is a record's first word. From the lowest bit: key length (14), value
// length (14), volatile (1), boxed (1), type (6), marks (4), access (24).
type header uint64

const (
	headerSize   = 8
	expirySize   = 8
	boxIndexSize = 4

	lengthMask = 1<<14 - 1
	// maxInlineKey leaves room in the largest block for an expiry and a box's index.
	maxInlineKey = slab.MaxSize - headerSize - expirySize - boxIndexSize

	valueShift   = 14
	volatileFlag = 1 << 28
	boxedFlag    = 1 << 29
)

// field is a part of the header that the caller chooses.
type field struct{ shift, width uint }

func typeField() field   { return field{30, 6} }
func marksField() field  { return field{36, 4} }
func accessField() field { return field{40, 24} }

func (h header) get(f field) uint32 { return uint32(h>>f.shift) & (1<<f.width - 1) }

func (h header) with(f field, value uint32) header {
	mask := header(1<<f.width-1) << f.shift
	return h&^mask | header(value)<<f.shift&mask
}

// shaped returns h with a new layout. Type, marks and access stay.
func (h header) shaped(keyLen, valueLen int, volatile, boxed bool) header {
	h = h&^(boxedFlag<<1-1) | header(keyLen) | header(valueLen)<<valueShift
	if volatile {
		h |= volatileFlag
	}
	if boxed {
		h |= boxedFlag
	}
	return h
}

func (h header) volatile() bool  { return h&volatileFlag != 0 }
func (h header) boxed() bool     { return h&boxedFlag != 0 }
func (h header) keyStart() int   { return headerSize + int(h&volatileFlag/volatileFlag)*expirySize }
func (h header) valueStart() int { return h.keyStart() + int(h&lengthMask) }
func (h header) end() int        { return h.valueStart() + int(h>>valueShift&lengthMask) }
func (h header) blockSize() int  { return slab.Round(h.end()) }

// fitsInline reports whether a record can hold the value itself. It leaves room
// for an expiry, so that setting one never changes the answer.
func fitsInline(keyLen, valueLen int) bool {
	return keyLen <= maxInlineKey && headerSize+expirySize+keyLen+valueLen <= slab.MaxSize
}

func (r record) header() header     { return header(binary.LittleEndian.Uint64(r)) }
func (r record) setHeader(h header) { binary.LittleEndian.PutUint64(r, uint64(h)) }

func (r record) key() []byte {
	h := r.header()
	return r[h.keyStart():h.valueStart():h.valueStart()]
}

func (r record) value() []byte {
	h := r.header()
	return r[h.valueStart():h.end():h.end()]
}

func (r record) boxIndex() uint32 { return binary.LittleEndian.Uint32(r.value()) }

func (r record) expiresAt() int64 {
	if !r.header().volatile() {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(r[headerSize:]))
}

func (t *Table) keyOf(r record) []byte {
	key := r.key()
	if len(key) == 0 && r.header().boxed() {
		return t.boxOf(r).longKey()
	}
	return key
}

// boxOf returns the record's box, or nil if it has none.
func (t *Table) boxOf(r record) *box {
	if r == nil || !r.header().boxed() {
		return nil
	}
	return t.boxes.all[r.boxIndex()]
}
