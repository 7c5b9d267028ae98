package rebalance

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// planFor numbers the slots in order, and returns the masters' loads after the plan and the slots that move.
func planFor(tolerance int64, loads ...[]int64) (after []int64, moved []int) {
	var masters []*master
	next := 0
	for _, own := range loads {
		var slots []weighed
		for _, load := range own {
			slots, next = append(slots, weighed{next, load}), next+1
		}
		masters = append(masters, newMaster("", "", slots))
	}
	for _, m := range plan(masters, tolerance) {
		moved = append(moved, m.slots...)
	}
	for _, m := range masters {
		after = append(after, m.after)
	}
	slices.Sort(moved)
	return after, moved
}

func TestPlanMovesFewSlots(t *testing.T) {
	ones := slices.Repeat([]int64{1}, 50)
	for name, test := range map[string]struct {
		loads [][]int64
		after []int64
		moves int
	}{
		"no load":                    {[][]int64{{0}, {}}, []int64{0, 0}, 0},
		"within the tolerance":       {[][]int64{append([]int64{1}, ones...), ones}, []int64{51, 50}, 0},
		"one big slot, not fifty":    {[][]int64{append([]int64{50}, ones...), {}}, []int64{50, 50}, 1},
		"a hot slot cannot be split": {[][]int64{{1000}, {5, 5}, {}}, []int64{1000, 5, 5}, 1},
		"a new master":               {[][]int64{{3, 3, 3}, {3, 3, 3}, {}}, []int64{6, 6, 6}, 2},
	} {
		after, moved := planFor(5, test.loads...)
		require.Equal(t, test.after, after, name)
		require.Len(t, moved, test.moves, name)
	}
}

func TestPlanEvensOutRandomLoadsAndMovesNoSlotTwice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		loads, total := make([][]int64, 2+random.IntN(8)), int64(0)
		for range 3000 {
			at, load := random.IntN(1+random.IntN(len(loads))), random.Int64N(100)
			loads[at], total = append(loads[at], load), total+load
		}
		after, moved := planFor(5, loads...)
		require.LessOrEqual(t, slices.Max(after)-slices.Min(after), total/int64(len(loads))/20)
		require.Len(t, slices.Compact(slices.Clone(moved)), len(moved))
	}
}
