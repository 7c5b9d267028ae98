package extlib

import (
	"fmt"
	"math"
	"math/bits"

	lua "github.com/yuin/gopher-lua"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

func openBit(L *lua.LState) *lua.LTable {
	return vm.Library(L, map[string]lua.LGFunction{
		"tobit":   unaryBits(func(x uint32) uint32 { return x }),
		"bnot":    unaryBits(func(x uint32) uint32 { return ^x }),
		"bswap":   unaryBits(bits.ReverseBytes32),
		"band":    foldBits(func(a, b uint32) uint32 { return a & b }),
		"bor":     foldBits(func(a, b uint32) uint32 { return a | b }),
		"bxor":    foldBits(func(a, b uint32) uint32 { return a ^ b }),
		"lshift":  shiftBits(func(x uint32, n int) uint32 { return x << n }),
		"rshift":  shiftBits(func(x uint32, n int) uint32 { return x >> n }),
		"arshift": shiftBits(func(x uint32, n int) uint32 { return uint32(int32(x) >> n) }),
		"rol":     shiftBits(bits.RotateLeft32),
		"ror":     shiftBits(func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) }),
		"tohex":   toHex,
	})
}

// word rounds an argument and reduces it modulo 2³². Adding 2⁵²+2⁵¹ leaves
// just that in the low bits of the mantissa.
func word(L *lua.LState, n int) uint32 {
	return uint32(math.Float64bits(vm.Number(L, n) + (1<<52 + 1<<51)))
}

func returnWord(L *lua.LState, x uint32) int { return vm.Return(L, lua.LNumber(int32(x))) }

func unaryBits(op func(uint32) uint32) lua.LGFunction {
	return func(L *lua.LState) int { return returnWord(L, op(word(L, 1))) }
}

func foldBits(op func(a, b uint32) uint32) lua.LGFunction {
	return func(L *lua.LState) int {
		x := word(L, 1)
		for i := 2; i <= L.GetTop(); i++ {
			x = op(x, word(L, i))
		}
		return returnWord(L, x)
	}
}

func shiftBits(op func(x uint32, n int) uint32) lua.LGFunction {
	return func(L *lua.LState) int { return returnWord(L, op(word(L, 1), int(word(L, 2)&31))) }
}

func toHex(L *lua.LState) int {
	digits, layout := 8, "%08x"
	if L.GetTop() > 1 {
		digits = int(int32(word(L, 2)))
	}
	if digits < 0 {
		digits, layout = -digits, "%08X"
	}
	return vm.Return(L, lua.LString(fmt.Sprintf(layout, word(L, 1))[8-min(digits, 8):]))
}
