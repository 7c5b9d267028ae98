package rdb

import (
	"errors"
	"strconv"
)

// ErrFieldExpiry is the error for a TimedHash where none can be.
var ErrFieldExpiry = errors.New("it has a field with an expiry, and the other side is too old for that")

// TimedLen begins the body of a TimedHash, of whose fields the first expires at earliest.
func (e *Encoder) TimedLen(fields int, earliest int64) {
	if e.earliest = earliest; e.version != VersionValkey {
		e.Millis(earliest)
	}
	e.Len(fields)
}

// TimedPair writes a field of a TimedHash. at is 0 if it does not expire.
func (e *Encoder) TimedPair(field, value []byte, at int64) {
	if e.version == VersionValkey {
		e.Bytes(field)
		e.Bytes(value)
		if at == 0 {
			at = -1
		}
		e.Millis(at)
		return
	}
	if at != 0 {
		at -= e.earliest - 1
	}
	e.Int(at)
	e.Bytes(field)
	e.Bytes(value)
}

// IsTimed reports whether the value is a hash in a form whose fields can expire.
func (v *Value) IsTimed() bool {
	return v.encoding == typeHashTimed || v.encoding == typeHashTimedPacked || v.encoding == typeHashTimedValkey
}

// TimedPairs is Pairs that also gives each field's expiry in Unix milliseconds, or 0.
func (v *Value) TimedPairs(yield func(field, value []byte, at int64) bool) {
	emit := func(field, value []byte, at int64) bool {
		if at < 0 {
			v.in.failf("a field's expiry is out of range")
		}
		if v.in.err == nil && !yield(field, value, at) {
			v.in.fail(errUnfinished)
		}
		return v.in.err == nil
	}
	switch v.encoding {
	case typeHash, typeHashTimed, typeHashTimedValkey:
		v.touched = true
		for n := v.count; n > 0 && emit(v.nextPair()); n-- {
		}
	case typeHashTimedPacked:
		v.packedTriples(emit)
	default:
		v.packedPairs(func(field, value []byte) bool { return emit(field, value, 0) })
	}
}

func (v *Value) nextPair() (field, value []byte, at int64) {
	if v.encoding == typeHashTimed {
		if at = int64(v.in.length()); at != 0 {
			at = max(at+v.earliest-1, 1)
		}
	}
	field = v.in.keep(&v.field)
	if v.encoding != typeHashTimedValkey {
		return field, v.in.text(&v.buffer), at
	}
	// To read on may move what the source has lent.
	value = v.in.keep(&v.value)
	if at = v.in.signed(8); at == -1 {
		return field, value, 0
	} else if at == 0 {
		at = 1
	}
	return field, value, at
}

func (v *Value) packedTriples(yield func(field, value []byte, at int64) bool) {
	column := 0
	v.elements(func(element []byte) bool {
		switch column = (column + 1) % 3; column {
		case 1:
			v.field = append(v.field[:0], element...)
		case 2:
			v.value = append(v.value[:0], element...)
		default:
			at, err := strconv.ParseInt(string(element), 10, 64)
			if err != nil {
				at = -1
			}
			return yield(v.field, v.value, at)
		}
		return true
	})
	if column != 0 {
		v.in.failf("the last field has no value")
	}
}
