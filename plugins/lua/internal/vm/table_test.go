package vm

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALengthThatNeedsAScanIsCharged(t *testing.T) {
	const items = 1 << 14
	watched := 0
	m := New(func() error { watched++; return nil })
	require.Nil(t, m.Run(noLimit, func(th *Thread) {
		list := th.NewTable(items, 32)
		for i := 1; i <= items; i++ {
			list.SetAt(th, i, Bool(true))
		}
		// These keys meet every step of the search for an absent one.
		for i := items + 1; i < math.MaxInt32; i *= 2 {
			list.SetAt(th, i, Bool(true))
		}
		watched = 0
		require.Equal(t, Number(items+1), th.length(list.Value(), 0))
	}))
	require.Positive(t, watched)
}
