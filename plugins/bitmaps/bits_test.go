package bitmaps

import (
	"math/big"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestCountAndFindAgreeWithSingleBits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := make([]byte, 40)
		if rapid.Bool().Draw(t, "ones") {
			invert(value)
		}
		for _, at := range rapid.SliceOf(rapid.IntRange(0, 319)).Draw(t, "flipped") {
			value[at/8] ^= 0x80 >> (at % 8)
		}
		from := rapid.IntRange(0, 320).Draw(t, "from")
		to := 320 - rapid.IntRange(0, 320-from).Draw(t, "short")
		ones, first := 0, [2]int{-1, -1}
		for at := to - 1; at >= from; at-- {
			ones += int(bitAt(value, at))
			first[bitAt(value, at)] = at
		}
		require.Equal(t, ones, countOnes(value, from, to))
		require.Equal(t, first, [2]int{find(value, 0, from, to), find(value, 1, from, to)})
	})
}

func TestFieldsAddLikeUnboundedIntegers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := field{offset: rapid.IntRange(0, 20).Draw(t, "offset"), width: 65 - rapid.IntRange(1, 64).Draw(t, "width")}
		f.signed = f.width == 64 || rapid.Bool().Draw(t, "signed")
		low, high := f.bounds()
		old, delta := rapid.Int64Range(low, high).Draw(t, "old"), rapid.Int64().Draw(t, "delta")

		value := make([]byte, f.size())
		f.put(value, old)
		require.Equal(t, old, f.get(value))

		exact := new(big.Int).Add(big.NewInt(old), big.NewInt(delta))
		clamped := exact.Int64()
		if exact.Cmp(big.NewInt(low)) < 0 {
			clamped = low
		} else if exact.Cmp(big.NewInt(high)) > 0 {
			clamped = high
		}
		saturated, _ := f.add(old, delta, saturate)
		require.Equal(t, clamped, saturated)
		_, ok := f.add(old, delta, fail)
		require.Equal(t, exact.Cmp(big.NewInt(clamped)) == 0, ok)
		wrapped, _ := f.add(old, delta, wrap)
		require.True(t, low <= wrapped && wrapped <= high)
		lost := exact.Sub(exact, big.NewInt(wrapped))
		require.True(t, lost.Sign() == 0 || lost.TrailingZeroBits() >= uint(f.width))
	})
}
