package stopwatch

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLapsAddUpToTheTimeThatHasPassed(t *testing.T) {
	var w Watch
	began := w.Start()
	for last := time.Duration(0); last < 20*time.Millisecond; last = w.Elapsed() {
		w.Lap()
		require.GreaterOrEqual(t, w.Elapsed(), last)
	}
	require.LessOrEqual(t, w.Elapsed(), time.Since(began)+time.Millisecond)
}

func TestACounterThatJumpsIsNotBelieved(t *testing.T) {
	for _, jump := range []int64{1 << 50, -1 << 50} {
		var w Watch
		began := w.Start()
		w.cycles += jump
		before := time.Since(began)
		w.Lap()
		require.GreaterOrEqual(t, w.Elapsed(), before)
		require.LessOrEqual(t, w.Elapsed(), time.Since(began))
	}
}
