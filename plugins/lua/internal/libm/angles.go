package libm

import (
	"math"
	"math/big"
	"sync"
)

// precision is enough bits to take the quarter turns out of the largest number.
const precision = 1280

// quarterTurn is π/2, by the arithmetic-geometric mean of Gauss and Legendre.
var quarterTurn = sync.OnceValue(func() *big.Float {
	number := func(x float64) *big.Float { return new(big.Float).SetPrec(precision).SetFloat64(x) }
	a, b, t := number(1), number(0).Sqrt(number(0.5)), number(0.25)
	for round := range 10 {
		gap, mean := number(0).Sub(a, b), number(0).Add(a, b)
		t.Sub(t, gap.SetMantExp(gap.Mul(gap, gap), round-2))
		a, b = mean.SetMantExp(mean, -1), number(0).Sqrt(number(0).Mul(a, b))
	}
	return a.Quo(a.Mul(a, a), t.SetMantExp(t, 1))
})

// reduce splits an angle of at least 0 into quarter turns and a rest within about an eighth of a turn.
func reduce(x float64) (quarters int64, rest wide) {
	if x < 1<<30 {
		n := math.Round(x * (2 / math.Pi))
		rest = widen(x)
		for _, part := range [...]float64{math.Pi / 2, 6.123233995736766e-17, -1.4973849048591698e-33} {
			rest = rest.minus(product(n, part))
		}
		return int64(n), rest
	}
	turns := new(big.Float).Quo(big.NewFloat(x), quarterTurn())
	n, _ := new(big.Float).Add(turns, big.NewFloat(0.5)).Int(nil)
	exact := turns.Mul(turns.Sub(turns, new(big.Float).SetInt(n)), quarterTurn())
	rest.high, _ = exact.Float64()
	rest.low, _ = exact.Sub(exact, big.NewFloat(rest.high)).Float64()
	return int64(n.Bit(0) + 2*n.Bit(1)), rest
}

func sinCos(x float64) (sin, cos wide) {
	quarters, rest := reduce(math.Abs(x))
	square, series := rest.times(rest), widen(1)
	for n := 22.0; n > 0; n -= 2 {
		if n > 2*wideTerms {
			series.high = 1 - series.high*square.high/(n*(n+1))
		} else {
			series = widen(1).minus(series.times(square).over(widen(n * (n + 1))))
		}
	}
	sin = series.times(rest)
	cos = otherSide(sin)
	for range quarters % 4 {
		sin, cos = cos, sin.neg()
	}
	if x < 0 {
		sin = sin.neg()
	}
	return sin, cos
}

// otherSide is √(1-x²).
func otherSide(x wide) wide { return widen(1).minus(x).times(widen(1).plus(x)).sqrt() }

// Sin returns the sine.
func Sin(x float64) float64 {
	if !isOrdinary(x) {
		return math.Sin(x)
	}
	sin, _ := sinCos(x)
	return sin.high
}

// Cos returns the cosine.
func Cos(x float64) float64 {
	if !isOrdinary(x) {
		return math.Cos(x)
	}
	_, cos := sinCos(x)
	return cos.high
}

// Tan returns the tangent.
func Tan(x float64) float64 {
	if !isOrdinary(x) {
		return math.Tan(x)
	}
	sin, cos := sinCos(x)
	return sin.over(cos).high
}

// angle corrects Go's estimate by the angle that is left when the point is turned back by it.
func angle(y, x wide) float64 {
	estimate := math.Copysign(math.Atan2(y.high, x.high), y.high)
	if !isOrdinary(y.high) || !isOrdinary(x.high) || math.Abs(estimate) < 0x1p-900 {
		return estimate
	}
	_, twos := math.Frexp(max(math.Abs(x.high), math.Abs(y.high)))
	shrink := func(w wide) wide { return wide{math.Ldexp(w.high, -twos), math.Ldexp(w.low, -twos)} }
	x, y = shrink(x), shrink(y)
	sin, cos := sinCos(estimate)
	return estimate + y.times(cos).minus(x.times(sin)).high/x.times(cos).plus(y.times(sin)).high
}

// Atan2 returns the angle of the point (x, y).
func Atan2(y, x float64) float64 { return angle(widen(y), widen(x)) }

// Atan returns the arc tangent.
func Atan(x float64) float64 { return Atan2(x, 1) }

// Asin returns the arc sine.
func Asin(x float64) float64 { return angle(widen(x), otherSide(widen(x))) }

// Acos returns the arc cosine.
func Acos(x float64) float64 { return angle(otherSide(widen(x)), widen(x)) }
