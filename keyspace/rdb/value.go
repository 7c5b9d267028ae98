package rdb

import (
	"bytes"
	"errors"
	"iter"
	"math"
	"slices"
)

var errEmpty = errors.New("the value has no elements")

// Value is one stored value, from which a type's Load reads. It hides how the
// value was encoded. After the first error, reads give zeros and iterations
// end, so Load may check Err once, but a loop over a count that it has read must
// also end when Err is set. Load is responsible for refusing duplicate members.
type Value struct {
	in          source
	version     int
	encoding    byte
	kind        Kind
	typeName    string
	typeVersion int
	count       uint64 // of the elements or nodes, in the encodings that begin with it
	earliest    int64  // expiry of a field, in the encodings that begin with it
	touched     bool   // whether Load has begun to read
	closed      bool
	payload     bool

	buffer []byte // for a string that had to be decoded
	field  []byte // for the first of a pair
	value  []byte // for the second, where more follows
	digits [24]byte
}

// Kind returns the value's shape.
func (v *Value) Kind() Kind { return v.kind }

// TypeName returns the name of a Module value's type, and otherwise that of the kind.
func (v *Value) TypeName() string {
	if v.kind == Module {
		return v.typeName
	}
	return v.kind.String()
}

// TypeVersion returns the version of a Module value's type, and otherwise 0.
func (v *Value) TypeVersion() int {
	if v.kind == Module {
		return v.typeVersion
	}
	return 0
}

// Err returns the first error.
func (v *Value) Err() error { return v.in.err }

// Fail makes err the value's error, unless err is nil or there is one already.
func (v *Value) Fail(err error) {
	if err != nil {
		v.in.fail(err)
	}
}

// Bytes reads a string. The result is the caller's to keep, except that a
// String value is only lent until Load returns.
func (v *Value) Bytes() []byte {
	v.expect(moduleString)
	b := v.in.text(&v.buffer)
	if v.kind == String {
		return b
	}
	return bytes.Clone(b)
}

// Pieces reads a string without holding all of it. It returns its length, and
// its pieces, each lent until the next. Like Len, the length is only a claim.
func (v *Value) Pieces() (size int, pieces iter.Seq[[]byte]) {
	const pieceSize = 32 << 10
	v.expect(moduleString)
	first := v.in.byte()
	if first >= stringInt8 {
		decoded := v.in.textFrom(first, &v.buffer)
		return len(decoded), slices.Chunk(decoded, pieceSize)
	}
	size = v.in.size(v.in.lengthFrom(first))
	return size, func(yield func([]byte) bool) {
		for left := size; left > 0 && v.in.err == nil; left -= pieceSize {
			if piece := v.in.take(min(left, pieceSize)); v.in.err == nil && !yield(piece) {
				v.in.fail(errUnfinished)
			}
		}
	}
}

// Text is Bytes for a Go string.
func (v *Value) Text() string {
	v.expect(moduleString)
	return string(v.in.text(&v.buffer))
}

// Len reads what Encoder.Len wrote. It is only a claim: allocate nothing from it.
func (v *Value) Len() int {
	n := v.Uint()
	if n > math.MaxInt {
		v.in.failf("the value claims to have %d elements", n)
		return 0
	}
	return int(n)
}

// Uint reads what Encoder.Uint wrote.
func (v *Value) Uint() uint64 {
	v.expect(moduleUint)
	return v.in.length()
}

// Int reads what Encoder.Int wrote.
func (v *Value) Int() int64 { return int64(v.Uint()) }

// Float reads what Encoder.Float wrote.
func (v *Value) Float() float64 {
	v.expect(moduleDouble)
	return math.Float64frombits(uint64(v.in.signed(8)))
}

// Millis reads what Encoder.Millis wrote.
func (v *Value) Millis() int64 {
	if v.kind == Module {
		return v.Int()
	}
	v.touched = true
	return v.in.signed(8)
}

// Raw fills dst with what Encoder.Raw wrote.
func (v *Value) Raw(dst []byte) {
	v.expect(moduleString)
	var b []byte
	if v.kind == Module {
		b = v.in.text(&v.buffer)
	} else {
		b = v.in.take(len(dst))
	}
	if len(b) != len(dst) {
		v.in.failf("the value has %d bytes where %d belong", len(b), len(dst))
	}
	clear(dst[copy(dst, b):])
}

// begin reads as far as is needed to tell the value's type, and whether it is empty.
func (v *Value) begin(encoding byte) (empty bool) {
	v.encoding, v.touched, v.closed = encoding, false, false
	kind, ok := kindOf(encoding, v.version)
	if v.kind = kind; !ok {
		v.in.failf("its type (number %d in RDB version %d) is not supported", encoding, v.version)
		return false
	}
	if encoding == typeHashTimed || encoding == typeHashTimedPacked {
		v.earliest = v.in.signed(8)
	}
	switch encoding {
	case typeModule, typeOldModule:
		v.beginModule()
	case typeList, typeSet, typeHash, typeSortedSet, typeSortedSetText,
		typeListZiplists, typeListListpacks, typeHashTimed, typeHashTimedValkey:
		v.count = v.in.length()
		return v.count == 0 && v.in.err == nil
	}
	return false
}

func kindOf(encoding byte, version int) (Kind, bool) {
	switch encoding {
	case typeString:
		return String, true
	case typeList, typeListZiplist, typeListZiplists, typeListListpacks:
		return List, true
	case typeSet, typeSetIntset, typeSetListpack:
		return Set, true
	case typeSortedSet, typeSortedSetText, typeSortedSetZip, typeSortedSetPacked:
		return SortedSet, true
	case typeHash, typeHashZipmap, typeHashZiplist, typeHashListpack:
		return Hash, true
	case typeStream1, typeStream2, typeStream3:
		return Stream, true
	case typeModule, typeOldModule:
		return Module, true
	// From here on, Redis and Valkey give their own meanings to the numbers.
	case typeHashTimedValkey:
		return Hash, version == VersionValkey
	case typeHashTimed, typeHashTimedPacked:
		return Hash, version != VersionValkey
	case typeStream4:
		return Stream, version != VersionValkey
	case typeStream5:
		return Stream, true // Valkey has no such number, and a node's own file may be of its version.
	}
	return 0, false
}

// Close follows Load. It reads past what ends the value, or past all of a value
// that was never read, and returns the first error.
func (v *Value) Close() error {
	if v.closed {
		return v.in.err
	}
	v.closed = true
	switch {
	case !v.touched:
		v.skip()
	case v.kind == Module:
		v.expect(moduleEnd)
	}
	if v.payload && v.in.pos < len(v.in.window) {
		v.in.failf("the payload goes on after its value")
	}
	return v.in.err
}

func (v *Value) skip() {
	switch v.kind {
	case String:
		v.Bytes()
	case List, Set:
		v.elements(func([]byte) bool { return true })
	case Hash:
		v.TimedPairs(func(_, _ []byte, _ int64) bool { return true })
	case SortedSet:
		v.scores(func([]byte, float64) bool { return true })
	case Stream:
		v.skipStream()
	case Module:
		v.skipModule()
	}
}
