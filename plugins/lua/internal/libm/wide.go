// Package libm has the elementary functions, rounded correctly.
//
// Go's are often off in the last digit or two, which shows in the numbers that
// scripts store. These work with twice the precision and round once. So they
// give the nearest number to the true result, which C libraries aim for too.
package libm

import "math"

// wide is the sum of two numbers, the second of which is below the last digit of the first.
//
// The conversions in this package keep the compiler from fusing a product with a sum.
type wide struct{ high, low float64 }

// wideTerms is how many terms of a series are large enough to need the precision.
const wideTerms = 4

func widen(x float64) wide { return wide{high: x} }

// sum is exact.
func sum(a, b float64) wide {
	high := a + b
	fromB := high - a
	return wide{high, (a - (high - fromB)) + (b - fromB)}
}

// product is exact.
func product(a, b float64) wide {
	high := float64(a * b)
	return wide{high, math.FMA(a, b, -high)}
}

// tidy is sum for a low that is the smaller.
func tidy(high, low float64) wide {
	rounded := high + low
	return wide{rounded, low - (rounded - high)}
}

func (x wide) neg() wide { return wide{-x.high, -x.low} }

func (x wide) plus(y wide) wide {
	highs, lows := sum(x.high, y.high), sum(x.low, y.low)
	highs = tidy(highs.high, highs.low+lows.high)
	return tidy(highs.high, highs.low+lows.low)
}

func (x wide) minus(y wide) wide { return x.plus(y.neg()) }

func (x wide) times(y wide) wide {
	p := product(x.high, y.high)
	return tidy(p.high, math.FMA(x.high, y.low, math.FMA(x.low, y.high, p.low)))
}

func (x wide) over(y wide) wide {
	quotient := x.high / y.high
	return tidy(quotient, x.minus(y.times(widen(quotient))).high/y.high)
}

func (x wide) sqrt() wide {
	root := math.Sqrt(x.high)
	if root == 0 {
		return wide{}
	}
	return tidy(root, x.minus(product(root, root)).high/(2*root))
}

// scaled rounds x·2ⁿ.
func (x wide) scaled(n int) float64 {
	result := math.Ldexp(x.high, n)
	if math.Abs(result) >= 0x1p-1022 {
		return result
	}
	// A subnormal result has fewer digits, and what they lose may be more than half of the last.
	lost := x.minus(widen(math.Ldexp(result, -n)))
	if half := math.Ldexp(1, -1075-n); math.Abs(lost.high) > half || math.Abs(lost.high) == half && lost.low*lost.high > 0 {
		result += math.Copysign(math.SmallestNonzeroFloat64, lost.high)
	}
	return result
}

func isOrdinary(x float64) bool { return x != 0 && !math.IsInf(x, 0) && !math.IsNaN(x) }
