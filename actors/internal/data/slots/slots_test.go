package slots

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/datatype"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

func newSet(t *testing.T) *Set {
	s := New(cluster.NewCurrent(), commitlog.NewGate(func() {}), nil)
	t.Cleanup(s.Store.Close)
	return s
}

func TestASlotFillsOneCacheLine(t *testing.T) {
	require.LessOrEqual(t, reflect.TypeFor[Slot]().Size(), uintptr(64))
}

type blocked struct{ name, class string }

func (b blocked) Need() Need { return Need{Type: "stream", Class: b.class} }

func TestWaitersAreOfferedAKeyInOrderOfArrivalAndALineIsPassedOverAtOnce(t *testing.T) {
	s, key := newSet(t), []byte("k")
	var places []Places
	for _, w := range []blocked{{"a1", "a"}, {"b1", "b"}, {"a2", "a"}, {"b2", "b"}} {
		places = append(places, s.Enqueue(w, 0, [][]byte{key, key}))
	}
	queue := s.At(hashslot.Of(key)).WaitQueue(0, key)
	require.False(t, queue.MarkReady(true), "a quiet change is of no use to them")
	require.True(t, queue.MarkReady(false))
	require.False(t, queue.MarkReady(false), "the offer is due already")

	var offered []string
	queue.Offer(func(w Waiter) bool {
		offered = append(offered, w.(blocked).name)
		return w.Need().Class == "b"
	})
	require.Equal(t, []string{"a1", "b1", "b2"}, offered)

	for _, p := range places {
		keys, _ := s.BlockingKeys()
		require.EqualValues(t, 1, keys)
		s.Dequeue(p)
	}
	keys, _ := s.BlockingKeys()
	require.Zero(t, keys)
	require.True(t, s.At(hashslot.Of(key)).IsPlain())
}

func TestTheExpiryOfAKeyThatWasGoneAlreadyViolatesNoWatch(t *testing.T) {
	s, key := newSet(t), []byte("k")
	var w Watch
	s.Watch(0, datatype.Missing(key), &w)
	s.At(hashslot.Of(key)).ViolateWatches(0, key, true)
	require.False(t, w.Violated(0))
	s.At(hashslot.Of(key)).ViolateWatches(0, key, false)
	require.True(t, w.Violated(0))
	s.At(hashslot.Of(key)).Unwatch(Key{Name: "k"}, &w)
	require.True(t, s.At(hashslot.Of(key)).IsPlain())
}

func TestAPauseOfWritesLetsReadsPassAndEndsOnResume(t *testing.T) {
	s := newSet(t)
	var some cluster.SlotSet
	some.Add(7)
	require.Nil(t, s.Pause(&some, commitlog.Writes, func() bool { return false }))
	resume := s.Pause(&some, commitlog.Writes, func() bool { return true })
	paused := s.At(7).Obstacle(true)
	require.NotNil(t, paused)
	require.Equal(t, paused, s.AnyObstacle())
	require.Nil(t, s.At(7).Obstacle(false))
	require.Nil(t, s.At(8).Obstacle(true))
	require.True(t, s.At(7).Holds(0, []byte("k")))
	resume()
	<-paused
	require.True(t, s.At(7).IsPlain())
	require.Nil(t, s.AnyObstacle())
}
