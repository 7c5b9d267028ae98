package listpack_test

import (
	"bytes"
	"math"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/listpack"
)

func build(texts ...string) listpack.Listpack {
	lp := listpack.New(0)
	for _, text := range texts {
		lp = lp.Append([]byte(text))
	}
	return lp
}

// walk returns the entries, and checks that Prev undoes each Read.
func walk(t testing.TB, lp listpack.Listpack) []string {
	texts := []string{}
	for at := listpack.First; at < lp.End(); {
		entry, next := lp.Read(at)
		require.Equal(t, at, lp.Prev(next))
		texts, at = append(texts, string(entry.Text(nil))), next
	}
	require.Equal(t, len(texts), lp.Len())
	return texts
}

func TestLayout(t *testing.T) {
	assert.Equal(t, "\x14\x00\x00\x00\x04\x00"+"\x81a\x02"+"\x07\x01"+"\xdf\xff\x02"+"\xf2\x00\x80\x00\x04"+"\xff",
		string(build("a", "7", "-1", "32768")))
}

func TestEveryBoundaryRoundTrips(t *testing.T) {
	texts := []string{"", "-", "-0", "00", "01", "+1", " 1", "1.0", "9223372036854775808", "-9223372036854775809",
		strconv.Itoa(math.MaxInt64), strconv.Itoa(math.MinInt64)}
	for shift := range 63 {
		for _, n := range []int{1<<shift - 1, 1 << shift, -1 << shift, -1<<shift - 1} {
			texts = append(texts, strconv.Itoa(n))
		}
	}
	for _, size := range []int{63, 64, 125, 126, 4095, 4096, 16377, 16378, 16379, 1<<21 - 7, 1<<21 - 6} {
		texts = append(texts, string(bytes.Repeat([]byte{'x'}, size)))
	}
	lp, err := listpack.Validate(build(texts...))
	require.NoError(t, err)
	assert.Equal(t, texts, walk(t, lp))
}

func TestLenCountsPastTheHeadersLimit(t *testing.T) {
	lp := listpack.New(0)
	for range 70000 {
		lp = lp.AppendInt(1)
	}
	_, err := listpack.Validate(lp)
	require.NoError(t, err)
	assert.Equal(t, 70000, lp.Len())
}

func TestReplaceIntMovesLaterEntries(t *testing.T) {
	lp := build("1", "after").ReplaceInt(listpack.First, math.MinInt64)
	assert.Equal(t, build("-9223372036854775808", "after"), lp)
	assert.Equal(t, build("2", "after"), lp.ReplaceInt(listpack.First, 2))
}

func TestDamagedBytesAreRefusedOrWalkable(t *testing.T) {
	whole := build("a", "300", "70000", string(make([]byte, 130)), "5000000000")
	for i := range whole {
		_, err := listpack.Validate(whole[:i])
		require.Error(t, err)
		for _, b := range []byte{0, 1, 0x7F, 0x80, 0xBF, 0xC0, 0xEF, 0xF0, 0xF4, 0xF5, 0xFF} {
			damaged := bytes.Clone(whole)
			damaged[i] = b
			if lp, err := listpack.Validate(damaged); err == nil {
				walk(t, lp)
			}
		}
	}
}

func FuzzValidate(f *testing.F) {
	f.Add([]byte(build("a", "300", "-70000", "5000000000")))
	f.Fuzz(func(t *testing.T, data []byte) {
		if lp, err := listpack.Validate(data); err == nil {
			walk(t, lp)
		}
	})
}
