package hyperloglog

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestSparseFormHoldsWhatWasRaised(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want, got, again registers
		s := sketch(emptySketch)
		// Few registers, at both ends, so that runs split and join.
		indexes := rapid.OneOf(rapid.IntRange(0, 12), rapid.IntRange(registerCount-70, registerCount-1))
		for _, index := range rapid.SliceOf(indexes).Draw(t, "indexes") {
			rank := rapid.SampledFrom([]uint8{1, 2, maxSparseRank}).Draw(t, "rank")
			next, changed, err := s.raiseSparse(index, rank)
			require.NoError(t, err)
			require.Equal(t, rank > want[index], changed)
			s, want[index] = next, max(want[index], rank)
		}
		require.NoError(t, got.merge(s))
		s, fits := s.withRuns(&got, denseSize)
		require.True(t, fits)
		dense, err := s.toDense()
		require.NoError(t, err)
		require.NoError(t, again.merge(dense))
		require.True(t, want == got && want == again)
	})
}

func TestForgedSparseFormIsRefused(t *testing.T) {
	for _, body := range []string{"", "\x7f", "\x7f\xfe", "\x7f\xff\x80", "\x7f\xfd\x83", "\x7f\xff\x7f\xff"} {
		s := sketch(emptySketch[:headerSize] + body)
		require.True(t, s.valid())
		_, err := s.count()
		require.Equal(t, errCorrupt, err, "%q", body)
		require.Equal(t, errCorrupt, new(registers).merge(s), "%q", body)
	}
}

func TestSelfChecksPass(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	require.NoError(t, checkPacking(random))
	require.NoError(t, checkAccuracy(random, 100_000, 3000))
}
