package rebalance

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/plugins"
)

// weighed is a slot and its share of the chosen measure.
type weighed struct {
	Slot int
	Load int64
}

// master is one shard in a plan.
type master struct {
	id, addr string
	// slots are those of its own that it has not given away, the lightest first.
	slots      []weighed
	now, after int64
}

func newMaster(id, addr string, slots []weighed) *master {
	m := &master{id: id, addr: addr, slots: slices.DeleteFunc(slots, func(w weighed) bool { return w.Load <= 0 })}
	slices.SortFunc(m.slots, func(a, b weighed) int { return cmp.Or(cmp.Compare(a.Load, b.Load), a.Slot-b.Slot) })
	for _, slot := range m.slots {
		m.now += slot.Load
	}
	m.after = m.now
	return m
}

// move is all that one master gives to another.
type move struct {
	source, target *master
	slots          []int
	load           int64
}

// plan moves slots from the heaviest master to the lightest until they differ
// by at most tolerance percent of the mean. The true minimum is a bin-packing
// problem; taking the slot that closes most of the gap comes near it.
func plan(masters []*master, tolerance int64) (moves []*move) {
	for open := slices.Clone(masters); len(open) > 1; {
		slices.SortStableFunc(open, func(a, b *master) int { return cmp.Compare(b.after, a.after) })
		source, target, mean := open[0], open[len(open)-1], meanLoad(open)
		gap, slack := source.after-target.after, mean*tolerance/100
		if gap <= slack {
			break
		}
		slot, found := source.take(min(source.after-mean+slack/2, mean-target.after+slack/2, gap/2), gap)
		if !found {
			open = open[1:] // Its slots are too heavy to help, but the others can still be evened out.
			continue
		}
		source.after -= slot.Load
		target.after += slot.Load
		at := slices.IndexFunc(moves, func(m *move) bool { return m.source == source && m.target == target })
		if at < 0 {
			at, moves = len(moves), append(moves, &move{source: source, target: target})
		}
		moves[at].slots = append(moves[at].slots, slot.Slot)
		moves[at].load += slot.Load
	}
	return moves
}

func meanLoad(masters []*master) (mean int64) {
	for _, m := range masters {
		mean += m.after
	}
	return mean / int64(len(masters))
}

// take removes the slot whose load is nearest to ideal, among those below limit.
func (m *master) take(ideal, limit int64) (slot weighed, found bool) {
	heavier, _ := slices.BinarySearchFunc(m.slots, ideal+1, func(w weighed, load int64) int { return cmp.Compare(w.Load, load) })
	at := heavier - 1
	if heavier < len(m.slots) && m.slots[heavier].Load < limit && (at < 0 || m.slots[heavier].Load-ideal < ideal-m.slots[at].Load) {
		at = heavier
	}
	if at < 0 {
		return slot, false
	}
	slot = m.slots[at]
	m.slots = slices.Delete(m.slots, at, at+1)
	return slot, true
}

func (m *move) ranges() (ranges []plugins.SlotRange) {
	for _, slot := range slices.Sorted(slices.Values(m.slots)) {
		if last := len(ranges) - 1; last >= 0 && ranges[last].Last == slot-1 {
			ranges[last].Last = slot
		} else {
			ranges = append(ranges, plugins.SlotRange{First: slot, Last: slot})
		}
	}
	return ranges
}

func describe(ranges []plugins.SlotRange) string {
	words := make([]string, len(ranges))
	for i, r := range ranges {
		if words[i] = strconv.Itoa(r.First); r.Last > r.First {
			words[i] = fmt.Sprint(r.First, "-", r.Last)
		}
	}
	return strings.Join(words, " ")
}

func contains(ranges []plugins.SlotRange, slot int) bool {
	_, found := slices.BinarySearchFunc(ranges, slot, func(r plugins.SlotRange, slot int) int {
		return min(r.Last-slot, 0) + max(r.First-slot, 0)
	})
	return found
}
