package hashslot

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKnownSlots(t *testing.T) {
	for key, slot := range map[string]int{
		"": 0, "123456789": 0x31C3, "foo": 12182, "bar": 5061, "somekey": 11058, "foo{hash_tag}": 2515,
	} {
		require.Equal(t, slot, Of([]byte(key)), key)
	}
}

func TestTag(t *testing.T) {
	for key, tag := range map[string]string{
		"plain": "plain", "{user}.name": "user", "a{}{b}": "a{}{b}", "a{{b}}c": "{b",
		"a{b}{c}": "b", "open{": "open{", "}a{b": "}a{b", "}{a}": "a",
	} {
		require.Equal(t, tag, string(Tag([]byte(key))), key)
	}
}

func TestChecksumMatchesBitwiseDivision(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var data []byte
	var want uint16
	for range 200 {
		b := byte(random.Uint32())
		data = append(data, b)
		for bit := 7; bit >= 0; bit-- {
			carry := byte(want>>15) != b>>bit&1
			want <<= 1
			if carry {
				want ^= polynomial
			}
		}
		require.Equal(t, want, crc16(data), "length %d", len(data))
	}
}

func BenchmarkOf(b *testing.B) {
	key := []byte("key:000000123456")
	for b.Loop() {
		Of(key)
	}
}
