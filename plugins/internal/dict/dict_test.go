package dict

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func name(i int) []byte { return strconv.AppendInt(nil, int64(i), 10) }

func numbers(n int) *Dict[int] {
	d := new(Dict[int])
	for i := range n {
		value, _ := d.Upsert(name(i))
		*value = i
	}
	return d
}

func TestStringsAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m Strings
		model := map[string]string{}
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for range 4 {
			deletes := rapid.SampledFrom([]int{0, 5, 10}).Draw(t, "deletes in ten")
			longest := rapid.SampledFrom([]int{1, 20, 300}).Draw(t, "longest value")
			for i := range rapid.SampledFrom([]int{3, 100, 1500}).Draw(t, "keys") {
				key := name(i)
				_, known := model[string(key)]
				if random.IntN(10) < deletes {
					require.True(t, known == m.Delete(key))
					delete(model, string(key))
					continue
				}
				value := bytes.Repeat([]byte{byte(random.Int())}, random.IntN(longest))
				require.True(t, known != m.Set(key, value))
				model[string(key)] = string(value)
			}
			checkStrings(t, &m, model)
		}
	})
}

func checkStrings(t *rapid.T, m *Strings, model map[string]string) {
	got := map[string]string{}
	for key, value := range m.All() {
		again, found := m.Get(key)
		require.True(t, found && bytes.Equal(value, again))
		got[string(key)] = string(value)
	}
	require.True(t, maps.Equal(model, got))
	require.Equal(t, len(model), m.Len())

	size := 8 * len(m.dict.directory)
	for i := 0; i < len(m.dict.directory); i += m.dict.width(m.dict.directory[i]) {
		s := m.dict.directory[i]
		size += segmentOverhead + 8*len(s.cells) + cap(s.records)
		for _, l := range s.large {
			size += largeOverhead + cap(l.data)
		}
	}
	require.Equal(t, size, m.Size())
}

func TestScanVisitsLastingKeysOnceThroughResizes(t *testing.T) {
	const lasting, passing = 1000, 10_000
	d := numbers(lasting)
	visits := make([]int, lasting+passing)
	for round, cursor := 0, uint64(0); round == 0 || cursor != 0; round++ {
		cursor = d.Scan(cursor, 200, func(_ []byte, i int) { visits[i]++ })
		for i := lasting; i < lasting+passing; i++ {
			if round%2 == 0 {
				value, _ := d.Upsert(name(i))
				*value = i
			} else {
				d.Delete(name(i))
			}
		}
	}
	for i, n := range visits[:lasting] {
		require.Equal(t, 1, n, "key %d", i)
	}
}

func TestScanKeepsNearItsCount(t *testing.T) {
	d, total := numbers(5000), 0
	for cursor := uint64(0); total == 0 || cursor != 0; {
		n := 0
		cursor = d.Scan(cursor, 10, func([]byte, int) { n++ })
		require.Less(t, n, 50)
		total += n
	}
	assert.Equal(t, 5000, total)
}

func TestRandomIsFairAcrossUnevenSegments(t *testing.T) {
	const keys, draws = 1024, 200
	d := numbers(keys) // about half of the segments have split
	counts := make([]int, keys)
	for range keys * draws {
		_, i := d.Random()
		counts[i]++
	}
	for _, n := range counts {
		require.InDelta(t, draws, n, draws*0.55) // over seven standard deviations
	}
}

func TestSampleIsDistinct(t *testing.T) {
	d := numbers(2000)
	for _, count := range []int{0, 1, 200, 1500, 2000, 5000} {
		seen, visits := map[int]bool{}, 0
		d.Sample(count, func(_ []byte, i int) { seen[i] = true; visits++ })
		assert.Len(t, seen, min(count, 2000))
		assert.Equal(t, len(seen), visits)
	}
}

func TestShrinksAndKeepsReturnedKeys(t *testing.T) {
	d := numbers(50_000)
	full := d.Size()
	for d.Len() > 100 {
		key, want := d.Random()
		got, found := d.Delete(key)
		require.True(t, found && got == want && bytes.Equal(key, name(want)))
	}
	assert.Less(t, d.Size(), full/100)
}
