package balance

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// planFor numbers the slots in order, and returns the masters' loads after the plan and the slots that move.
func planFor(tolerance int64, loads ...[]int64) (after []int64, moved []int) {
	var masters []*Master
	next := 0
	for _, own := range loads {
		var slots []Slot
		for _, load := range own {
			slots, next = append(slots, Slot{next, load}), next+1
		}
		masters = append(masters, NewMaster("", "", slots))
	}
	for _, m := range Even(masters, tolerance) {
		moved = append(moved, m.Slots...)
	}
	for _, m := range masters {
		after = append(after, m.After)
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

// counted returns masters with the given numbers of slots, each of load 1.
func counted(counts ...int) (masters []*Master) {
	next := 0
	for i, count := range counts {
		var slots []Slot
		for range count {
			slots, next = append(slots, Slot{next, 1}), next+1
		}
		masters = append(masters, NewMaster("", strconv.Itoa(i), slots))
	}
	return masters
}

func TestEqualSlotsMoveInRangesAndWithoutDetours(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		masters := counted(rapid.SliceOfN(rapid.IntRange(0, 2000), 1, 8).Draw(t, "slots")...)
		moves := Even(masters, 0)
		require.Less(t, len(moves), len(masters))
		for _, m := range moves {
			require.Len(t, m.Slots, m.Slots[len(m.Slots)-1]-m.Slots[0]+1)
			require.False(t, slices.ContainsFunc(moves, func(other Move) bool { return other.Source == m.Target }))
			m.Source.Now, m.Target.Now = m.Source.Now-m.Load, m.Target.Now+m.Load
		}
		for _, m := range masters {
			require.Equal(t, m.After, m.Now)
		}
		require.LessOrEqual(t, slices.MaxFunc(masters, byLoad).After-slices.MinFunc(masters, byLoad).After, int64(1))
	})
}

func TestDrainTopsUpTheLightestAndTakesFromNoOther(t *testing.T) {
	m := counted(4, 9, 1, 3)
	require.Equal(t, []Move{{m[0], m[2], []int{0, 1, 2}, 3}, {m[0], m[3], []int{3}, 1}}, Drain(m[0], m[1:]))
}
