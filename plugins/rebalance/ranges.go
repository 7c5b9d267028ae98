package rebalance

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/plugins"
)

func rangesOf(slots []int) (ranges []plugins.SlotRange) {
	for _, slot := range slots {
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
