package resp

import (
	"bytes"
	"math"
	"strconv"
)

// ParseInt reads a decimal integer in its one canonical form: no plus sign,
// space or leading zero.
func ParseInt(text []byte) (int64, bool) {
	negative := len(text) > 1 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	if len(text) == 0 || len(text) > 19 || text[0] == '0' && (negative || len(text) > 1) {
		return 0, false
	}
	var n uint64
	for _, c := range text {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	if negative && n <= 1<<63 {
		return -int64(n), true
	}
	if n > math.MaxInt64 {
		return 0, false
	}
	return int64(n), true
}

// AppendFloat appends the shortest text that reads back as f, switching to an
// exponent at the same magnitudes as Redis 7.2.
func AppendFloat(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	case f == 0 && math.Signbit(f):
		return append(dst, "-0"...)
	case math.Abs(f) <= 1<<62 && f == math.Trunc(f):
		return strconv.AppendInt(dst, int64(f), 10)
	case math.Abs(f) >= 1e-3 && math.Abs(f) < 1e4:
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	var scratch [32]byte
	text := strconv.AppendFloat(scratch[:0], f, 'e', -1, 64)
	e := bytes.IndexByte(text, 'e')
	exponent, _ := strconv.Atoi(string(text[e+1:]))
	decimals := 0
	if point := bytes.IndexByte(text, '.'); point >= 0 {
		decimals = e - point - 1
	}
	if lastDigit := exponent - decimals; lastDigit > -7 && lastDigit < 8 {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	return append(append(dst, text[:e+2]...), bytes.TrimPrefix(text[e+2:], []byte("0"))...)
}
