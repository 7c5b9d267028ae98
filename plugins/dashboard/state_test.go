package dashboard

import (
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
)

func owning(first, last int) []plugins.SlotRange {
	return []plugins.SlotRange{{First: first, Last: last}}
}

func roles(s state) (shards [][]string) {
	for _, sh := range s.Shards {
		var nodes []string
		for _, n := range sh.Nodes {
			nodes = append(nodes, n.ID+" "+n.Role)
		}
		shards = append(shards, nodes)
	}
	return shards
}

func TestEveryNodeIsShownInOneShard(t *testing.T) {
	topology := plugins.Topology{Myself: "high", Nodes: []plugins.Node{
		{ID: "high", Slots: owning(100, 16383)},
		{ID: "dead", Shard: "s", Addr: "1", Failed: true},
		{ID: "late", Addr: "2", Master: "dead"},
		{ID: "low", Shard: "s", Slots: owning(0, 99)},
		{ID: "empty", Addr: "3"},
		{ID: "orphan", Addr: "4", Master: "unknown"},
		{ID: "x", Addr: "5", Master: "y"},
		{ID: "y", Addr: "6", Master: "x"},
	}}
	s := newState(topology, survey{reports: map[string]*report{"high": {}}}, nil)
	assert.Equal(t, [][]string{
		{"low master", "dead former master", "late replica"},
		{"high master"}, {"empty master"}, {"orphan replica"}, {"x replica"}, {"y replica"},
	}, roles(s))
}

func TestTrafficIsTheSumOfTheLivingMasters(t *testing.T) {
	topology := plugins.Topology{Myself: "a", Nodes: []plugins.Node{
		{ID: "a", Slots: owning(0, 9)}, {ID: "b", Slots: owning(10, 19)}, {ID: "dead", Slots: owning(20, 29), Failed: true},
		{ID: "replica", Master: "b", Lag: 9000},
	}}
	busy := func(rate int64) *report {
		return &report{
			Traffic: traffic{Measured: true, Rate: rate, Hottest: []hotSlot{{7, rate, 1, 10}}, Commands: []busyCommand{{"set", rate, 100}}},
			Moves:   []move{{Slots: []slotRange{{7, 7}}, From: "a", To: "b"}},
			Lags:    map[string]int64{"replica": 12},
		}
	}
	s := newState(topology, survey{reports: map[string]*report{"a": busy(1), "b": busy(20), "replica": busy(300), "dead": busy(4000)}}, nil)
	assert.Equal(t, traffic{Measured: true, Rate: 21, Hottest: []hotSlot{{7, 21, 2, 20}}, Commands: []busyCommand{{"set", 21, 200}}}, s.Traffic)
	assert.Len(t, s.Moves, 1)
	assert.EqualValues(t, 12, s.Shards[1].Nodes[1].Lag, "the master's figure is fresher than gossip's")
	assert.Nil(t, s.Shards[2].Nodes[0].Load)
}

func TestRatesSurviveWrappedAndResetCounters(t *testing.T) {
	start := time.Now()
	got := trafficBetween(
		reading{start, []plugins.SlotStats{{Slot: 1, Commands: math.MaxUint32 - 9}, {Slot: 2, Commands: 5}},
			[]plugins.CommandStats{{Name: "get", Calls: 10, Time: 100}, {Name: "set", Calls: 900, Time: 900}}},
		reading{start.Add(1990 * time.Millisecond), []plugins.SlotStats{{Slot: 1, Commands: 10}, {Slot: 2, Commands: 5}, {Slot: 16383, Commands: 60, Keys: 3}},
			[]plugins.CommandStats{{Name: "get", Calls: 90, Time: 500}, {Name: "set", Calls: 1, Time: 1}}})
	want := traffic{Measured: true, Rate: 40, Hottest: []hotSlot{{16383, 30, 3, 0}, {1, 10, 0, 0}}, Commands: []busyCommand{{"get", 40, 200}}}
	want.Heat[0], want.Heat[255] = 10, 30
	assert.Equal(t, want, got)
}

func TestTimelineJoinsAReshardingAndIsBounded(t *testing.T) {
	var line timeline
	for _, slot := range []int{5, 3, 4, 9} {
		line.add(plugins.ClusterEvent{Kind: plugins.SlotsMoved, Node: "b", From: "a", Slots: owning(slot, slot)})
	}
	require.Len(t, line.newestFirst(), 1)
	assert.Equal(t, []slotRange{{3, 5}, {9, 9}}, line.newestFirst()[0].Slots)

	for i := range 2 * mostEvents {
		line.add(plugins.ClusterEvent{Kind: plugins.NodeJoined, Node: strconv.Itoa(i)})
	}
	require.Len(t, line.newestFirst(), mostEvents)
	assert.Equal(t, strconv.Itoa(2*mostEvents-1), line.newestFirst()[0].Node)
}

func TestTimelineHasAFailedMoveOnceAndInItsPlace(t *testing.T) {
	var line timeline
	now := time.Now()
	line.add(plugins.ClusterEvent{Kind: plugins.NodeJoined, Time: now})
	line.add(plugins.ClusterEvent{Kind: plugins.NodeFailed, Time: now.Add(2 * time.Second)})
	for _, teller := range []string{"target", "source", "target"} {
		line.addFailure(event{Kind: moveFailed, Time: now.Add(time.Second), From: "source", Move: "1", Cause: "says the " + teller}, teller)
	}
	require.Len(t, line.newestFirst(), 3)
	assert.Equal(t, "says the source", line.newestFirst()[1].Cause)
}

func TestAShardKeepsItsPlaceAndColour(t *testing.T) {
	arrange := func(r *roster, ids ...string) (shown []string, used map[int]bool) {
		var shards []shard
		for _, id := range ids {
			shards = append(shards, shard{ID: id})
		}
		r.arrange(shards)
		used = map[int]bool{}
		for _, sh := range shards {
			shown, used[sh.Hue] = append(shown, sh.ID+strconv.Itoa(sh.Hue)), true
		}
		return shown, used
	}
	var r roster
	first, _ := arrange(&r, "x", "y", "z")
	elsewhere, _ := arrange(&roster{}, "z", "y", "x")
	assert.ElementsMatch(t, first, elsewhere)

	grown, used := arrange(&r, "a", "z", "b", "c", "y", "d", "e", "x")
	assert.Equal(t, first, grown[:3])
	assert.Len(t, used, hues)
	shrunk, _ := arrange(&r, "z", "y")
	assert.Equal(t, first[1:], shrunk)
}

func TestANodeIsAwaitedAndThenSilent(t *testing.T) {
	topology := plugins.Topology{Myself: "me", Nodes: []plugins.Node{
		{ID: "me", Addr: "1", Troupe: true, Slots: owning(0, 9)}, {ID: "peer", Addr: "2", Troupe: true, Slots: owning(10, 16383)}, {ID: "valkey"},
	}}
	var p peers
	now := time.Now()
	look := func(after time.Duration) state {
		now = now.Add(after)
		require.True(t, p.due(topology.Nodes, now))
		require.False(t, p.due(topology.Nodes, now.Add(shortestWindow/2)), "viewers share a round")
		p.keep("me", &report{Traffic: traffic{Measured: true}}, now)
		answers, _ := p.fresh(now)
		return newState(topology, answers, nil)
	}
	s := look(0)
	assert.Equal(t, 1, s.Awaited)
	assert.False(t, s.Traffic.Measured)
	assert.Empty(t, s.Problems)

	s = look(overdue)
	assert.Zero(t, s.Awaited)
	assert.Equal(t, []string{"2 does not answer"}, s.Problems)

	p.keep("peer", &report{View: digest(topology)}, now)
	assert.Empty(t, look(time.Second).Problems)
	p.keep("peer", &report{View: digest(plugins.Topology{Nodes: topology.Nodes[:2]})}, now)
	assert.Equal(t, []string{"2 disagrees with this node about nodes or slots"}, look(time.Second).Problems)

	s = look(2 * longestWindow)
	assert.Equal(t, 1, s.Awaited, "neither an old answer nor an old question counts")
	assert.Empty(t, s.Problems)
}
