package workers

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestStopWaitsForEveryWorkerAlsoOneThatStartsMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, finished := New(func(err error) { t.Error(err) }), false
		g.Go("first", func() {
			<-g.Context().Done()
			g.Go("second", func() {
				<-time.After(time.Hour)
				finished = true
			})
		})
		require.Equal(t, map[string]int{"first": 1}, g.Running())
		g.Stop()
		require.True(t, finished)
		require.Empty(t, g.Running())
		require.ErrorIs(t, context.Cause(g.Context()), ErrStopping)
	})
}

func TestEveryTicksUntilTheGroupStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ticks atomic.Int32
		g := New(func(err error) { t.Error(err) })
		g.Every("clock", time.Second, func() { ticks.Add(1) })
		<-time.After(3500 * time.Millisecond)
		g.Stop()
		<-time.After(time.Hour)
		require.EqualValues(t, 3, ticks.Load())
	})
}

func TestAPanicIsReportedWithItsActorAndItsWorker(t *testing.T) {
	var reported error
	r := NewRegistry(func(err error) { reported = err })
	wait := r.Of("node/replication").Start("link", func() { panic("no more") })
	wait()
	r.Stop()
	require.EqualError(t, reported, "actor node/replication: worker link panicked: no more")
	var p *Panic
	require.ErrorAs(t, reported, &p)
	require.Contains(t, string(p.Stack), "workers_test.go")
}
