package hyperloglog

import (
	"encoding/binary"
	"slices"

	"github.com/troupekv/troupe/plugins"
)

// sketch is a counter's bytes: "HYLL", the form, three spare bytes, a cached
// count whose top bit marks it stale, and then the registers. The dense form
// packs those in six bits each, low bits first.
type sketch []byte

const (
	indexBits     = 14
	registerCount = 1 << indexBits
	registerMask  = 1<<6 - 1

	formAt     = 4
	countAt    = 8
	headerSize = 16
	denseSize  = headerSize + registerCount*6/8

	formDense  = 0
	formSparse = 1

	emptySketch = "HYLL\x01\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00" + "\x7f\xff"

	errCorrupt plugins.Error = "INVALIDOBJ Corrupted HLL object detected"
)

// valid checks the header, and the size of the dense form.
func (s sketch) valid() bool {
	return len(s) >= headerSize && string(s[:formAt]) == "HYLL" &&
		(s[formAt] == formSparse || s.isDense() && len(s) == denseSize)
}

func (s sketch) isDense() bool { return s[formAt] == formDense }

func (s sketch) cachedCount() (count int64, fresh bool) {
	count = int64(binary.LittleEndian.Uint64(s[countAt:]))
	return count, count >= 0
}

func (s sketch) cacheCount(count int64) { binary.LittleEndian.PutUint64(s[countAt:], uint64(count)) }

func (s sketch) forgetCount() { s[headerSize-1] |= 0x80 }

// group returns the three bytes that hold a dense register and three others.
func (s sketch) group(index int) []byte { return s[headerSize+index/4*3:][:3] }

func load24(b []byte) uint32 { return uint32(b[0]) | uint32(b[1])<<8 | uint32(b[2])<<16 }

func (s sketch) register(index int) uint8 {
	return uint8(load24(s.group(index)) >> (index % 4 * 6) & registerMask)
}

func (s sketch) setRegister(index int, rank uint8) {
	group, shift := s.group(index), index%4*6
	word := load24(group)&^(registerMask<<shift) | uint32(rank)<<shift
	group[0], group[1], group[2] = byte(word), byte(word>>8), byte(word>>16)
}

// add records an element. Like append, it may reuse s. A sparse sketch turns
// dense when it would grow past limit bytes.
func (s sketch) add(element []byte, limit int) (_ sketch, changed bool, err error) {
	index, rank := locate(element)
	if !s.isDense() && rank <= maxSparseRank {
		size := len(s)
		if s, changed, err = s.raiseSparse(index, rank); err == nil && len(s) > max(size, limit) {
			s, err = s.toDense()
		}
		return s, changed, err
	}
	if s, err = s.toDense(); err != nil || rank <= s.register(index) {
		return s, false, err
	}
	s.setRegister(index, rank)
	return s, true, nil
}

// toDense may reuse s.
func (s sketch) toDense() (sketch, error) {
	if s.isDense() {
		return s, nil
	}
	var r registers
	if err := r.merge(s); err != nil {
		return nil, err
	}
	return s.withRegisters(&r), nil
}

// withRegisters keeps the header, and overwrites the rest with r in the dense form.
func (s sketch) withRegisters(r *registers) sketch {
	s = slices.Grow(s[:headerSize], denseSize-headerSize)
	s[formAt] = formDense
	for i := 0; i < registerCount; i += 4 {
		s = append(s, r[i]|r[i+1]<<6, r[i+1]>>2|r[i+2]<<4, r[i+2]>>4|r[i+3]<<2)
	}
	return s
}

func (s sketch) count() (int64, error) {
	var h histogram
	if !s.isDense() {
		err := s.eachRun(func(_ int, r run) { h[r.rank] += r.length })
		return h.estimate(), err
	}
	for body := s[headerSize:]; len(body) >= 3; body = body[3:] {
		word := load24(body)
		h[word&registerMask]++
		h[word>>6&registerMask]++
		h[word>>12&registerMask]++
		h[word>>18]++
	}
	return h.estimate(), nil
}

// registers is a counter unpacked, for merging.
type registers [registerCount]uint8

func (r *registers) merge(s sketch) error {
	if !s.isDense() {
		return s.eachRun(func(first int, run run) {
			for i := first; run.rank > 0 && i < first+run.length; i++ {
				r[i] = max(r[i], run.rank)
			}
		})
	}
	for i := 0; i < registerCount; i += 4 {
		word := load24(s.group(i))
		for j := range 4 {
			r[i+j] = max(r[i+j], uint8(word>>(6*j)&registerMask))
		}
	}
	return nil
}

func (r *registers) count() int64 {
	var h histogram
	for _, rank := range r {
		h[rank&registerMask]++
	}
	return h.estimate()
}
