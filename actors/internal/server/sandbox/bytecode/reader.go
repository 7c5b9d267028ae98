package bytecode

import "errors"

// Reader takes a part of a module apart. After a flaw it is empty, and Err tells.
type Reader struct {
	Rest []byte
	Err  error
}

// Fail records a flaw, unless there is one already.
func (r *Reader) Fail(err error) {
	if r.Rest = nil; r.Err == nil {
		r.Err = err
	}
}

// Take reads n bytes.
func (r *Reader) Take(n uint64) []byte {
	if n > uint64(len(r.Rest)) {
		r.Fail(errors.New("it is cut short"))
		return nil
	}
	taken := r.Rest[:n]
	r.Rest = r.Rest[n:]
	return taken
}

// Sized reads bytes that follow their length.
func (r *Reader) Sized() []byte { return r.Take(r.Uint()) }

// Byte reads one.
func (r *Reader) Byte() byte {
	if taken := r.Take(1); taken != nil {
		return taken[0]
	}
	return 0
}

// Uint reads a number.
func (r *Reader) Uint() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := r.Byte()
		if n |= uint64(b&0x7f) << shift; b < 0x80 {
			return n
		}
	}
}

// Int reads a signed number.
func (r *Reader) Int() int64 {
	before := len(r.Rest)
	n := r.Uint()
	unused := max(64-7*(before-len(r.Rest)), 0)
	return int64(n) << unused >> unused
}

// Items reads the length of a list, and counts its items until there is a flaw.
func (r *Reader) Items(yield func(index uint64) bool) {
	for index, count := uint64(0), r.Uint(); index < count && r.Err == nil && yield(index); {
		index++
	}
}
