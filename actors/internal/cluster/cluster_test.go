package cluster_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

func TestASlotSetHoldsWhatWasAdded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set cluster.SlotSet
		var model []int
		for range rapid.IntRange(0, 4).Draw(t, "ranges") {
			first := rapid.IntRange(0, hashslot.Count-1).Draw(t, "first")
			last := min(first+rapid.IntRange(0, 200).Draw(t, "length"), hashslot.Count-1)
			set.AddRange(first, last)
			for slot := first; slot <= last; slot++ {
				model = append(model, slot)
			}
		}
		slices.Sort(model)
		model = slices.Compact(model)
		require.Equal(t, model, slices.Collect(set.All()))
		require.Len(t, model, set.Len())
		for first, last := range set.Runs() {
			require.False(t, first > 0 && set.Has(first-1) || last < hashslot.Count-1 && set.Has(last+1), "a run is whole")
		}
	})
}

func TestAViewRoutesWithoutAllocating(t *testing.T) {
	me, other := &cluster.Node{ID: "b", ShardID: "b", Flags: cluster.Myself, SlotCount: 10}, &cluster.Node{ID: "a", ShardID: "a", SlotCount: 11}
	view := cluster.NewView(cluster.Layout{
		Nodes:  []*cluster.Node{me, other},
		Ranges: []cluster.Range{{First: 1, Last: 10, Owner: "b"}, {First: 20, Last: 30, Owner: "a"}},
		Moves:  []cluster.Move{{Slot: 1, Peer: "a"}, {Slot: 20, Importing: true, Peer: "a"}},
	})
	for slot, want := range map[int]*cluster.Node{0: nil, 1: me, 10: me, 11: nil, 19: nil, 20: other, 30: other, 31: nil} {
		require.Equal(t, want, view.Owner(slot), "slot %d", slot)
	}
	require.Equal(t, []*cluster.Node{other, nil, nil, other}, []*cluster.Node{view.MigratingTo(1), view.ImportingFrom(1), view.MigratingTo(20), view.ImportingFrom(20)})
	require.Equal(t, 2, view.Quorum())
	require.False(t, view.Covered())
	require.Zero(t, testing.AllocsPerRun(10, func() { _, _, _ = view.Serves(5), view.Owner(25), view.MigratingTo(1) }))
}
