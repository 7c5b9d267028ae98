package extlib

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

func openBit(th *vm.Thread) *vm.Table {
	return th.Library(map[string]vm.Native{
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
func word(th *vm.Thread, n int) uint32 {
	return uint32(math.Float64bits(th.NumberArg(n) + (1<<52 + 1<<51)))
}

func returnWord(th *vm.Thread, x uint32) int { return th.Return(vm.Number(int32(x))) }

func unaryBits(op func(uint32) uint32) vm.Native {
	return func(th *vm.Thread) int { return returnWord(th, op(word(th, 1))) }
}

func foldBits(op func(a, b uint32) uint32) vm.Native {
	return func(th *vm.Thread) int {
		x := word(th, 1)
		for i := 2; i <= th.Top(); i++ {
			x = op(x, word(th, i))
		}
		return returnWord(th, x)
	}
}

func shiftBits(op func(x uint32, n int) uint32) vm.Native {
	return func(th *vm.Thread) int { return returnWord(th, op(word(th, 1), int(word(th, 2)&31))) }
}

func toHex(th *vm.Thread) int {
	digits, layout := 8, "%08x"
	if th.Top() > 1 {
		digits = int(int32(word(th, 2)))
	}
	if digits < 0 {
		digits, layout = -digits, "%08X"
	}
	return th.Return(vm.String(fmt.Sprintf(layout, word(th, 1))[8-min(digits, 8):]))
}
