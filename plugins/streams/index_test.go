package streams

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIndexMatchesASortedSlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var x index[uint64]
	var model []uint64
	valueAt := func(i int) *item[uint64] {
		if i < 0 || i >= len(model) {
			return nil
		}
		return &item[uint64]{value: model[i], id: id{ms: model[i]}}
	}
	for _, percentPuts := range []int{90, 50, 2, 70, 0} {
		for range 5000 {
			n := random.Uint64N(1000)
			i, present := slices.BinarySearch(model, n)
			require.Equal(t, valueAt(i), x.ceiling(id{ms: n}))
			require.Equal(t, valueAt(i-1), x.below(id{ms: n}))
			require.Equal(t, present, x.get(id{ms: n}) != nil)
			if present {
				model = slices.Delete(model, i, i+1)
			}
			if random.IntN(100) < percentPuts {
				*x.put(id{ms: n}) = n
				model = slices.Insert(model, i, n)
			} else {
				x.remove(id{ms: n})
			}
		}
		got := []uint64{}
		for _, value := range x.from(id{}) {
			got = append(got, *value)
		}
		require.Equal(t, model, got)
		require.Equal(t, len(model), x.len)
		require.LessOrEqual(t, len(x.pages), 2+x.len/(pageSize/8), "sparse pages are merged")
	}
}
