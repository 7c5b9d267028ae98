// Package longdouble is the arithmetic of INCRBYFLOAT and HINCRBYFLOAT.
//
// Redis on x86 adds with a 64-bit mantissa and prints 17 decimals, which is why
// 0.1 + 0.2 gives 0.3 there. This package gives the same digits on any machine.
package longdouble

import (
	"bytes"
	"math/big"
	"strconv"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	mantissaBits = 64
	maxExponent  = 16384
	minExponent  = -16444
	decimals     = 17
	maxTextLen   = 5*1024 - 1
)

// ErrNotFinite is AppendSum's error.
const ErrNotFinite plugins.Error = "ERR increment would produce NaN or Infinity"

// Number is an extended-precision number. The zero value is 0.
type Number struct {
	// whole is the number unless wide is set. Integers thus allocate nothing.
	whole int64
	wide  *big.Float
}

// Parse reads a decimal or hexadecimal number, which may be infinite.
func Parse(text []byte) (Number, bool) {
	if n, ok := resp.ParseInt(text); ok && -1<<62 < n && n < 1<<62 {
		return Number{whole: n}, true
	}
	if len(text) == 0 || len(text) > maxTextLen || bytes.IndexByte(text, '_') >= 0 {
		return Number{}, false
	}
	unsigned := text
	if text[0] == '+' || text[0] == '-' {
		unsigned = text[1:]
	}
	if plugins.Is(unsigned, "inf") || plugins.Is(unsigned, "infinity") {
		return Number{wide: new(big.Float).SetInf(text[0] == '-')}, true
	}
	base, exponentMarks := 10, "eE"
	if len(unsigned) > 2 && plugins.Is(unsigned[:2], "0x") {
		base, exponentMarks = 0, "pP"
	} else if bytes.ContainsAny(text, "pP") {
		return Number{}, false
	}
	f, _, err := big.ParseFloat(string(text), base, mantissaBits, big.ToNearestEven)
	if err != nil || !IsFinite(f) || f.MantExp(nil) < minExponent {
		return Number{}, false
	}
	if e := bytes.IndexAny(text, exponentMarks); f.Sign() == 0 && e > 0 && bytes.ContainsAny(text[:e], "123456789abcdefABCDEF") {
		return Number{}, false // Too small even for big.Float.
	}
	return Number{wide: f}, true
}

// IsInf reports whether n is infinite.
func (n Number) IsInf() bool { return n.wide != nil && n.wide.IsInf() }

// AppendSum appends a + b, with no exponent and no trailing zeros.
func AppendSum(dst []byte, a, b Number) ([]byte, error) {
	if a.wide == nil && b.wide == nil {
		return strconv.AppendInt(dst, a.whole+b.whole, 10), nil
	}
	if a.IsInf() || b.IsInf() {
		return dst, ErrNotFinite
	}
	sum := new(big.Float).SetPrec(mantissaBits).Add(a.Float(), b.Float())
	if !IsFinite(sum) {
		return dst, ErrNotFinite
	}
	return Append(dst, sum), nil
}

// Append appends a finite number, with no exponent and no trailing zeros.
func Append(dst []byte, f *big.Float) []byte {
	start := len(dst)
	dst = bytes.TrimSuffix(bytes.TrimRight(f.Append(dst, 'f', decimals), "0"), []byte("."))
	if string(dst[start:]) == "-0" {
		dst = append(dst[:start], '0')
	}
	return dst
}

// Float returns the number, which the caller must not change.
func (n Number) Float() *big.Float {
	if n.wide != nil {
		return n.wide
	}
	return new(big.Float).SetInt64(n.whole)
}

// IsFinite reports whether a long double can hold the number.
func IsFinite(f *big.Float) bool { return !f.IsInf() && f.MantExp(nil) <= maxExponent }

// Largest returns the largest finite number.
func Largest() *big.Float {
	return new(big.Float).SetMantExp(new(big.Float).SetUint64(1<<mantissaBits-1), maxExponent-mantissaBits)
}
