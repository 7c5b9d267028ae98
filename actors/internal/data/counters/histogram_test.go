package counters

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPercentilesAreTrueAtEveryScale(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for scale := 50 * time.Nanosecond; scale < time.Minute; scale = scale * 7 / 2 {
		var stats Node
		tallies := []Tally{stats.NewTally(1), stats.NewTally(1)}
		times := make([]time.Duration, 1000)
		for i := range times {
			times[i] = time.Duration(float64(scale) * math.Exp(random.NormFloat64()))
			tallies[i%2].Ran(0, times[i])
		}
		tallies[0].Flush()
		tallies[1].Flush()
		slices.Sort(times)

		histogram := stats.Latency(0)
		for p, rank := range map[float64]int{0: 1, 50: 500, 99: 990, 99.9: 999, 100: 1000} {
			require.InEpsilon(t, int64(times[rank-1]), int64(histogram.Percentile(p)), 0.016, "p%v around %v", p, scale)
		}
		for bound, calls := range histogram.Cumulative {
			shorter, _ := slices.BinarySearch(times, bound)
			require.EqualValues(t, shorter, calls, bound)
		}
	}
}

func TestAnyTimeHasABucket(t *testing.T) {
	var h Histogram
	for _, took := range []time.Duration{-1, 0, math.MaxInt64} {
		h[bucketOf(took)]++
	}
	within := maps.Collect(h.Cumulative)
	require.EqualValues(t, 2, within[1024])
	require.EqualValues(t, 3, within[longest+1])
}
