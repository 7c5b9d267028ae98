package stdlib

import (
	"math"
	"math/rand/v2"

	"github.com/troupekv/troupe/plugins/lua/internal/libm"
	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

func openMath(th *vm.Thread, random *generator) *vm.Table {
	functions := map[string]vm.Native{
		"max": extreme(func(a, b float64) bool { return a > b }), "min": extreme(func(a, b float64) bool { return a < b }),
		"modf": splitFraction, "frexp": splitExponent, "random": random.random, "randomseed": random.seed,
	}
	for name, fn := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt,
		"exp": libm.Exp, "log": libm.Log, "log10": libm.Log10,
		"sin": libm.Sin, "cos": libm.Cos, "tan": libm.Tan, "asin": libm.Asin, "acos": libm.Acos, "atan": libm.Atan,
		"sinh": libm.Sinh, "cosh": libm.Cosh, "tanh": libm.Tanh,
		"deg": func(x float64) float64 { return x / (math.Pi / 180) },
		"rad": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		functions[name] = func(th *vm.Thread) int { return th.Return(vm.Number(fn(th.NumberArg(1)))) }
	}
	for name, fn := range map[string]func(a, b float64) float64{
		"atan2": libm.Atan2, "fmod": math.Mod, "mod": math.Mod, "pow": libm.Pow,
		"ldexp": func(a, b float64) float64 { return math.Ldexp(a, int(int32(vm.Truncate(b)))) },
	} {
		functions[name] = func(th *vm.Thread) int { return th.Return(vm.Number(fn(th.NumberArg(1), th.NumberArg(2)))) }
	}
	library := th.Library(functions)
	library.SetField(th, "pi", vm.Number(math.Pi))
	library.SetField(th, "huge", vm.Number(math.Inf(1)))
	return library
}

func extreme(beats func(a, b float64) bool) vm.Native {
	return func(th *vm.Thread) int {
		best := th.NumberArg(1)
		for i := 2; i <= th.Top(); i++ {
			if n := th.NumberArg(i); beats(n, best) {
				best = n
			}
		}
		return th.Return(vm.Number(best))
	}
}

func splitFraction(th *vm.Thread) int {
	whole, fraction := math.Modf(th.NumberArg(1))
	if math.IsInf(whole, 0) {
		fraction = math.Copysign(0, whole)
	}
	return th.Return(vm.Number(whole), vm.Number(fraction))
}

func splitExponent(th *vm.Thread) int {
	fraction, exponent := math.Frexp(th.NumberArg(1))
	return th.Return(vm.Number(fraction), vm.Number(exponent))
}

// generator is POSIX's lrand48, so that a seed gives the numbers that it does in Redis.
type generator struct {
	state  uint64
	seeded bool
}

func (g *generator) seed(th *vm.Thread) int {
	g.state, g.seeded = uint64(uint32(th.IntArg(1)))<<16|0x330E, true
	return 0
}

func (g *generator) fraction() float64 {
	if !g.seeded {
		g.state, g.seeded = rand.Uint64(), true
	}
	g.state = (g.state*0x5DEECE66D + 0xB) & (1<<48 - 1)
	return float64(g.state>>17%math.MaxInt32) / math.MaxInt32
}

func (g *generator) random(th *vm.Thread) int {
	low, high := 1, 0
	switch th.Top() {
	case 0:
		return th.Return(vm.Number(g.fraction()))
	case 1:
		high = th.IntArg(1)
	case 2:
		low, high = th.IntArg(1), th.IntArg(2)
	default:
		th.Raise("wrong number of arguments")
	}
	if low > high {
		th.ArgError(th.Top(), "interval is empty")
	}
	return th.Return(vm.Number(math.Floor(g.fraction()*float64(high-low+1)) + float64(low)))
}
