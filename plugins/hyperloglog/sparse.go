package hyperloglog

import "slices"

// run is neighbouring registers of one rank. The sparse form is a list of them:
//
//	00llllll           l+1 zeros
//	01llllll llllllll  l+1 zeros
//	1rrrrrll           l+1 registers of rank r+1
type run struct {
	rank   uint8
	length int
}

const (
	maxSparseRank = 32
	maxRankedRun  = 4
	maxShortZeros = 64
)

// readRun decodes the first run of b. Its width is 0 if there is no whole one.
func readRun(b []byte) (r run, width int) {
	switch {
	case len(b) == 0:
	case b[0] >= 0x80:
		return run{b[0]>>2&0x1f + 1, int(b[0]&3) + 1}, 1
	case b[0] < 0x40:
		return run{0, int(b[0]) + 1}, 1
	case len(b) > 1:
		return run{0, int(b[0]&0x3f)<<8 + int(b[1]) + 1}, 2
	}
	return run{}, 0
}

func appendRun(dst []byte, r run) []byte {
	n := r.length - 1
	switch {
	case r.rank > 0:
		return append(dst, 0x80|(r.rank-1)<<2|byte(n))
	case r.length <= maxShortZeros:
		return append(dst, byte(n))
	}
	return append(dst, 0x40|byte(n>>8), byte(n))
}

// eachRun visits the runs, and fails unless they cover exactly all registers.
func (s sketch) eachRun(visit func(first int, r run)) error {
	first := 0
	for body := s[headerSize:]; len(body) > 0; {
		r, width := readRun(body)
		if width == 0 || first+r.length > registerCount {
			return errCorrupt
		}
		visit(first, r)
		first, body = first+r.length, body[width:]
	}
	if first != registerCount {
		return errCorrupt
	}
	return nil
}

// raiseSparse splits the run that holds index, and writes the pieces back
// together with the runs on either side, which they may now join.
func (s sketch) raiseSparse(index int, rank uint8) (_ sketch, changed bool, err error) {
	start, at := headerSize, headerSize
	var before run
	r, width := readRun(s[at:])
	for width > 0 && index >= r.length {
		index -= r.length
		before, start, at = r, at, at+width
		r, width = readRun(s[at:])
	}
	if width == 0 {
		return s, false, errCorrupt
	}
	if r.rank >= rank {
		return s, false, nil
	}
	after, afterWidth := readRun(s[at+width:])
	var buffer [10]byte
	pieces := appendJoined(buffer[:0], before, run{r.rank, index}, run{rank, 1}, run{r.rank, r.length - index - 1}, after)
	return slices.Replace(s, start, at+width+afterWidth, pieces...), true, nil
}

// appendJoined encodes runs, leaving out empty ones and joining ranked ones that fit in a byte.
func appendJoined(dst []byte, runs ...run) []byte {
	var pending run
	for _, r := range runs {
		switch {
		case r.length == 0:
		case pending.length == 0:
			pending = r
		case r.rank > 0 && r.rank == pending.rank && pending.length+r.length <= maxRankedRun:
			pending.length += r.length
		default:
			dst, pending = appendRun(dst, pending), r
		}
	}
	return appendRun(dst, pending)
}

// withRuns keeps the header, and overwrites the rest with r in the sparse form,
// if that can hold r in limit bytes.
func (s sketch) withRuns(r *registers, limit int) (_ sketch, fits bool) {
	s = s[:headerSize]
	s[formAt] = formSparse
	for rest := r[:]; len(rest) > 0; {
		next := run{rank: rest[0], length: 1}
		if next.rank > maxSparseRank {
			return s, false
		}
		for next.length < len(rest) && rest[next.length] == next.rank && (next.rank == 0 || next.length < maxRankedRun) {
			next.length++
		}
		s, rest = appendRun(s, next), rest[next.length:]
	}
	return s, len(s) <= max(limit, len(emptySketch))
}
