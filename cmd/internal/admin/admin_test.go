package admin

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestParseView(t *testing.T) {
	v, err := parseView("b ::1:7001@17001,db.example slave,fail? a 0 0 1 connected\r\n"+
		"a :7000@17000 myself,master - 0 0 1 connected 0-2 9 [9->-c]\r\n", "localhost:7000")
	require.NoError(t, err)
	assert.Equal(t, "localhost:7000", v.self().Addr)
	assert.Equal(t, "0-2,9", v.self().Slots.String())
	assert.Equal(t, "[9->-c]", v.self().openSlots())
	assert.Equal(t, "[::1]:7001", v[1].Addr)
	assert.Equal(t, "a", v[1].Master)

	for _, bad := range []string{"", "a :1@2 myself", "a :1@2 myself - 0 0 1 connected 5-99999999999"} {
		_, err := parseView(bad, "x")
		assert.Error(t, err, bad)
	}
}

func TestReplicasAvoidTheirMastersHost(t *testing.T) {
	var nodes []*recruit
	for _, addr := range []string{"x:1", "y:1", "x:2", "y:2"} {
		nodes = append(nodes, &recruit{Node: Node{Addr: addr}})
	}
	place(nodes[:2], nodes[2:])
	assert.Equal(t, "y:1", nodes[2].master.Addr)
	assert.Equal(t, "x:1", nodes[3].master.Addr)
}

func TestRebalanceEvensOutWithoutDetours(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var masters []Node
		counts, next := map[string]int{}, 0
		for i, n := range rapid.SliceOfN(rapid.IntRange(0, 2000), 1, 8).Draw(t, "slots") {
			masters = append(masters, Node{ID: strconv.Itoa(i), Slots: slotRange(next, next+n-1)})
			counts[masters[i].ID], next = n, next+n
		}
		gives, takes := map[string]bool{}, map[string]bool{}
		for _, m := range transfers(masters, evenShares(masters)) {
			require.Contains(t, m.from.Slots, m.slots[0])
			counts[m.from.ID] -= len(m.slots)
			counts[m.to.ID] += len(m.slots)
			gives[m.from.ID], takes[m.to.ID] = true, true
			require.False(t, gives[m.to.ID] || takes[m.from.ID])
		}
		final := slices.Collect(maps.Values(counts))
		require.LessOrEqual(t, slices.Max(final)-slices.Min(final), 1)
	})
}
