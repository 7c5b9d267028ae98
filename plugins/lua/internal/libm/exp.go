package libm

import "math"

func ln2() wide { return wide{math.Ln2, 2.319046813846299558e-17} }

// expm1 is eˣ-1 for an x between -1 and 1.
func expm1(x wide) wide {
	const halvings, terms = 6, 10
	x = wide{x.high / (1 << halvings), x.low / (1 << halvings)}
	// The series is multiplied by the factorial of terms, which makes its coefficients integers.
	series, coefficient := widen(1), 1.0
	for n := terms; n > 1; n-- {
		if coefficient *= float64(n); n > wideTerms {
			series.high = float64(series.high*x.high) + coefficient
		} else {
			series = series.times(x).plus(widen(coefficient))
		}
	}
	result := series.times(x).over(widen(coefficient))
	for range halvings {
		result = result.times(result.plus(widen(2)))
	}
	return result
}

// scaledExp returns eˣ as a number near 1 and a power of two, so that it cannot overflow.
func scaledExp(x wide) (near1 wide, twos int) {
	n := math.Round(x.high / math.Ln2)
	return expm1(x.minus(ln2().times(widen(n)))).plus(widen(1)), int(n)
}

func exp(x wide) float64 {
	near1, twos := scaledExp(x)
	return near1.scaled(twos)
}

// log corrects Go's estimate for the mantissa by a step of Newton's method.
func log(x float64) wide {
	mantissa, twos := math.Frexp(x)
	if mantissa < math.Sqrt2/2 {
		mantissa, twos = 2*mantissa, twos-1
	}
	estimate := math.Log(mantissa)
	correction := expm1(widen(-estimate)).times(widen(mantissa)).plus(widen(mantissa - 1))
	return ln2().times(widen(float64(twos))).plus(correction.plus(widen(estimate)))
}

// beyondRange is an exponent whose power of e is infinite, and whose negative's is zero.
const beyondRange = 750

// Exp returns eˣ.
func Exp(x float64) float64 {
	if math.Abs(x) < beyondRange {
		return exp(widen(x))
	}
	return math.Exp(x)
}

// Log returns the natural logarithm.
func Log(x float64) float64 {
	if x > 0 && isOrdinary(x) {
		return log(x).high
	}
	return math.Log(x)
}

// Pow returns xʸ.
func Pow(x, y float64) float64 {
	whole := y == math.Trunc(y)
	switch size := math.Abs(x); {
	case !isOrdinary(x) || !isOrdinary(y) || size == 1 || x < 0 && !whole:
		return math.Pow(x, y)
	case x == 2 && whole && math.Abs(y) <= 1024:
		return math.Ldexp(1, int(y))
	case x < 0 && math.Mod(y, 2) != 0:
		return -Pow(size, y)
	case whole && math.Abs(y) <= 512:
		return wholePower(size, int(y))
	}
	logarithm := log(math.Abs(x))
	if estimate := logarithm.high * y; math.Abs(estimate) >= beyondRange {
		return math.Exp(estimate)
	}
	return exp(logarithm.times(widen(y)))
}

func wholePower(x float64, n int) float64 {
	mantissa, twos := math.Frexp(x)
	result, square := widen(1), widen(mantissa)
	for rest := max(n, -n); rest > 0; rest /= 2 {
		if rest%2 == 1 {
			result = result.times(square)
		}
		square = square.times(square)
	}
	if n < 0 {
		result = widen(1).over(result)
	}
	return result.scaled(twos * n)
}

// Log10 returns the decimal logarithm. It is exact for powers of ten: scripts count digits with it.
func Log10(x float64) float64 {
	if x > 0 && isOrdinary(x) {
		return log(x).over(log(10)).high
	}
	return math.Log(x)
}

// bothWays returns e to the power of |x| and of -|x|, each divided by the same power of two.
func bothWays(x float64) (up, down wide, twos int) {
	up, twos = scaledExp(widen(math.Abs(x)))
	return up, widen(math.Ldexp(1, -2*twos)).over(up), twos
}

// isModerate is false where the hyperbolic functions are within rounding of their limits.
func isModerate(x float64) bool { return math.Abs(x) > 0x1p-30 && math.Abs(x) < beyondRange }

// Sinh returns the hyperbolic sine.
func Sinh(x float64) float64 {
	if !isModerate(x) {
		return x * Cosh(x)
	}
	up, down, twos := bothWays(x)
	return math.Copysign(up.minus(down).scaled(twos-1), x)
}

// Cosh returns the hyperbolic cosine.
func Cosh(x float64) float64 {
	if !isModerate(x) {
		return math.Round(math.Cosh(x))
	}
	up, down, twos := bothWays(x)
	return up.plus(down).scaled(twos - 1)
}

// Tanh returns the hyperbolic tangent.
func Tanh(x float64) float64 {
	if !isModerate(x) {
		return math.Tanh(x)
	}
	up, down, _ := bothWays(x)
	return math.Copysign(up.minus(down).over(up.plus(down)).high, x)
}
