package transport_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/membus"
)

// inBubble runs a test on a virtual clock, where synctest.Wait can show that
// something does not happen.
func inBubble(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) { test(&world{T: t, kind: "mem", faults: membus.NewFaults(1)}) })
}

func TestCutDropsOneDirection(t *testing.T) {
	withFaults(t, func(w *world) {
		a, b, out, in := w.pair(transport.Options{})
		w.faults.Cut(a.addr, b.addr)
		out.Send(frame(1, 12), transport.Control)
		w.eventually(func() bool { return out.Queued() == 0 })
		in.reaches(out)
		w.faults.Heal()
		out.reaches(in)
	})
}

func TestRefuseResetsAndRejectsOneNodesLinks(t *testing.T) {
	withFaults(t, func(w *world) {
		a, b, out, in := w.pair(transport.Options{})
		back, backIn := b.connect(a)
		w.faults.Refuse(a.addr, b.addr)
		assert.NotErrorIs(w, out.down(), transport.ErrClosed)
		assert.Error(w, in.down())
		assert.ErrorIs(w, a.dial(b.addr).down(), transport.ErrRefused)
		back.reaches(backIn)
		w.faults.Heal()
		out, in = a.connect(b)
		out.reaches(in)
	})
}

func TestFrozenNodeFillsTheQueue(t *testing.T) {
	withFaults(t, func(w *world) {
		_, b, out, in := w.pair(transport.Options{QueueLimit: limit(1 << 20)})
		w.faults.Freeze(b.addr)
		flood(out, 1<<30)
		assert.ErrorIs(w, out.down(), transport.ErrOverflow)
		assert.Empty(w, in.frames)
	})
}

func TestPartitionHidesEverything(t *testing.T) {
	inBubble(t, func(w *world) {
		a, b, out, in := w.pair(transport.Options{})
		w.faults.Partition(a.addr, b.addr)
		out.Send(frame(1, 12), transport.Control)
		in.Send(frame(2, 12), transport.Control)
		synctest.Wait()
		b.Close()
		redial := a.dial(b.addr)
		synctest.Wait()
		assert.Empty(w, in.frames)
		assert.False(w, happened(out.closed), "the peer's death crossed the partition")
		assert.False(w, happened(redial.closed), "a refusal crossed the partition")

		w.faults.Heal()
		assert.Error(w, out.down())
		assert.Empty(w, out.frames)
		assert.ErrorIs(w, redial.down(), transport.ErrRefused)
	})
}

func TestFreezeHoldsFramesUntilThaw(t *testing.T) {
	inBubble(t, func(w *world) {
		a, b := w.node(transport.Options{}), w.node(transport.Options{})
		w.faults.Freeze(b.addr)
		out, in := a.connect(b)
		out.Send(frame(1, 12), transport.Control)
		in.Send(frame(2, 12), transport.Control)
		synctest.Wait()
		assert.Empty(w, in.frames)
		assert.Empty(w, out.frames)
		w.faults.Thaw(b.addr)
		assert.Equal(w, 1, in.next())
		assert.Equal(w, 2, out.next())
	})
}

func TestDelayDoesNotAccumulate(t *testing.T) {
	inBubble(t, func(w *world) {
		a, b, out, in := w.pair(transport.Options{})
		w.faults.Delay(b.addr, a.addr, time.Second)
		start := time.Now()
		for i := range 10 {
			in.Send(frame(i, 12), transport.Control)
		}
		for i := range 10 {
			require.Equal(w, i, out.next())
			assert.Equal(w, time.Second, time.Since(start))
		}
	})
}

func TestLoseDropsAShare(t *testing.T) {
	inBubble(t, func(w *world) {
		a, b, out, in := w.pair(transport.Options{})
		w.faults.Lose(a.addr, b.addr, 0.25)
		for i := range 1000 {
			out.Send(frame(i, 12), transport.Control)
		}
		synctest.Wait()
		assert.InDelta(w, 750, len(in.frames), 50)
	})
}
