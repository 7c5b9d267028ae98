package stdlib

import (
	"math"
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

func openMath(L *lua.LState, random *generator) *lua.LTable {
	functions := map[string]lua.LGFunction{
		"max": extreme(func(a, b float64) bool { return a > b }), "min": extreme(func(a, b float64) bool { return a < b }),
		"modf": splitFraction, "frexp": splitExponent, "random": random.random, "randomseed": random.seed,
	}
	for name, fn := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt,
		"exp": math.Exp, "log": math.Log, "log10": log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x / (math.Pi / 180) },
		"rad": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		functions[name] = func(L *lua.LState) int { return vm.Return(L, lua.LNumber(fn(vm.Number(L, 1)))) }
	}
	for name, fn := range map[string]func(a, b float64) float64{
		"atan2": math.Atan2, "fmod": math.Mod, "mod": math.Mod, "pow": math.Pow,
		"ldexp": func(a, b float64) float64 { return math.Ldexp(a, int(int32(vm.Truncate(b)))) },
	} {
		functions[name] = func(L *lua.LState) int { return vm.Return(L, lua.LNumber(fn(vm.Number(L, 1), vm.Number(L, 2)))) }
	}
	library := vm.Library(L, functions)
	library.RawSetString("pi", lua.LNumber(math.Pi))
	library.RawSetString("huge", lua.LNumber(math.Inf(1)))
	return library
}

// log10 is exact for powers of ten, as C's is: scripts count digits with it.
func log10(x float64) float64 {
	result := math.Log10(x)
	if whole := math.Round(result); math.Pow(10, whole) == x {
		return whole
	}
	return result
}

func extreme(beats func(a, b float64) bool) lua.LGFunction {
	return func(L *lua.LState) int {
		best := vm.Number(L, 1)
		for i := 2; i <= L.GetTop(); i++ {
			if n := vm.Number(L, i); beats(n, best) {
				best = n
			}
		}
		return vm.Return(L, lua.LNumber(best))
	}
}

func splitFraction(L *lua.LState) int {
	whole, fraction := math.Modf(vm.Number(L, 1))
	if math.IsInf(whole, 0) {
		fraction = 0
	}
	return vm.Return(L, lua.LNumber(whole), lua.LNumber(fraction))
}

func splitExponent(L *lua.LState) int {
	fraction, exponent := math.Frexp(vm.Number(L, 1))
	return vm.Return(L, lua.LNumber(fraction), lua.LNumber(exponent))
}

// generator is POSIX's lrand48, so that a seed gives the numbers that it does in Redis.
type generator struct {
	state  uint64
	seeded bool
}

func (g *generator) seed(L *lua.LState) int {
	g.state, g.seeded = uint64(uint32(vm.Int(L, 1)))<<16|0x330E, true
	return 0
}

func (g *generator) fraction() float64 {
	if !g.seeded {
		g.state, g.seeded = rand.Uint64(), true
	}
	g.state = (g.state*0x5DEECE66D + 0xB) & (1<<48 - 1)
	return float64(g.state>>17%math.MaxInt32) / math.MaxInt32
}

func (g *generator) random(L *lua.LState) int {
	low, high := 1, 0
	switch L.GetTop() {
	case 0:
		return vm.Return(L, lua.LNumber(g.fraction()))
	case 1:
		high = vm.Int(L, 1)
	case 2:
		low, high = vm.Int(L, 1), vm.Int(L, 2)
	default:
		vm.Raise(L, "wrong number of arguments")
	}
	if low > high {
		vm.ArgError(L, L.GetTop(), "interval is empty")
	}
	return vm.Return(L, lua.LNumber(math.Floor(g.fraction()*float64(high-low+1))+float64(low)))
}
