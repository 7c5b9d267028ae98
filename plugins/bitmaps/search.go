package bitmaps

import (
	"encoding/binary"
	"math/bits"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/argument"
	"github.com/troupekv/troupe/plugins/strings"
)

// span is the range argument of BITCOUNT and BITPOS.
type span struct {
	argument.Span
	// unit is the number of bits that one step stands for.
	unit int
}

func parseSpan(args [][]byte) (s span, err error) {
	s = span{Span: argument.Span{Last: -1}, unit: 8}
	if len(args) > 3 {
		return s, plugins.ErrSyntax
	}
	if len(args) > 0 {
		s.First, err = plugins.Int(args[0])
	}
	if err == nil && len(args) == 3 {
		if plugins.Is(args[2], "bit") {
			s.unit = 1
		} else if !plugins.Is(args[2], "byte") {
			err = plugins.ErrSyntax
		}
	}
	if err == nil && len(args) > 1 {
		s.Last, err = plugins.Int(args[1])
	}
	return s, err
}

// within returns the span's bits in value as a half-open range, which may be empty.
func (s span) within(value []byte) (from, to int) {
	from, to = s.WithinString(len(value) * 8 / s.unit)
	return from * s.unit, to * s.unit
}

func bitcount(c plugins.Call) error {
	s, err := parseSpan(c.Args()[2:])
	if err != nil {
		return err
	}
	v, err := c.Read(c.Args()[1], strings.TypeName)
	if err != nil {
		return err
	}
	from, to := s.within(v.Bytes())
	if s.IsBackwards() {
		to = from
	}
	c.Reply().Int(int64(countOnes(v.Bytes(), from, to)))
	return nil
}

func countOnes(value []byte, from, to int) int {
	if from == to {
		return 0
	}
	value = value[from/8 : (to+7)/8]
	before, after := value[0]>>(8-from%8), value[len(value)-1]<<((to-1)%8+1)
	ones := -bits.OnesCount8(before) - bits.OnesCount8(after)
	for ; len(value) >= 8; value = value[8:] {
		ones += bits.OnesCount64(binary.LittleEndian.Uint64(value))
	}
	for _, b := range value {
		ones += bits.OnesCount8(b)
	}
	return ones
}

func bitpos(c plugins.Call) error {
	args := c.Args()
	bit, err := plugins.Int(args[2])
	if err != nil {
		return err
	}
	if bit&^1 != 0 {
		return plugins.Error("ERR The bit argument must be 1 or 0.")
	}
	s, err := parseSpan(args[3:])
	if err != nil {
		return err
	}
	v, err := c.Read(args[1], strings.TypeName)
	if err != nil {
		return err
	}
	from, to := s.within(v.Bytes())
	at := find(v.Bytes(), bit, from, to)
	// A missing key is all zeros, and so is what follows a range that has no end.
	if openEnded := len(args) < 5 && from < to; at < 0 && bit == 0 && (openEnded || !v.Exists()) {
		at = to
	}
	c.Reply().Int(int64(at))
	return nil
}

// find returns the first offset in [from, to) that holds bit, or -1.
func find(value []byte, bit int64, from, to int) int {
	without := uint64(bit - 1)
	for at := from; at < to; {
		switch {
		case at%8 == 0 && to-at >= 64 && binary.LittleEndian.Uint64(value[at/8:]) == without:
			at += 64
		case at%8 == 0 && value[at/8] == byte(without):
			at += 8
		case bitAt(value, at) == bit:
			return at
		default:
			at++
		}
	}
	return -1
}
