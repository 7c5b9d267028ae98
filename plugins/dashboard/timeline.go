package dashboard

import (
	"slices"
	"sync"
	"time"

	"github.com/troupekv/troupe/plugins"
)

const (
	mostEvents = 100
	// sameMove is the longest pause between slots that are told of as one move.
	sameMove = time.Minute
)

type event struct {
	Kind   plugins.ClusterEventKind `json:"kind"`
	Time   time.Time                `json:"time"`
	Node   string                   `json:"node"`
	From   string                   `json:"from"`
	Slots  []slotRange              `json:"slots"`
	Missed int64                    `json:"missed"`
}

// timeline keeps the latest cluster events.
type timeline struct {
	mu     sync.Mutex
	events []event
}

func (t *timeline) add(e plugins.ClusterEvent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := event{e.Kind, e.Time, e.Node, e.From, slotRanges(e.Slots), e.Missed}
	// Resharding slot by slot would otherwise push everything else out.
	if len(t.events) > 0 && next.continues(t.events[0]) {
		next.Slots, next.Missed = union(t.events[0].Slots, next.Slots), t.events[0].Missed+next.Missed
		t.events[0] = next
		return
	}
	t.events = slices.Insert(t.events[:min(len(t.events), mostEvents-1)], 0, next)
}

func (t *timeline) newestFirst() []event {
	t.mu.Lock()
	defer t.mu.Unlock()
	return append([]event{}, t.events...)
}

func (e event) continues(last event) bool {
	return e.Kind == plugins.SlotsMoved && last.Kind == e.Kind && last.Node == e.Node && last.From == e.From &&
		e.Time.Sub(last.Time) < sameMove
}

// slotRange is a first and a last slot.
type slotRange [2]int

func slotRanges(ranges []plugins.SlotRange) []slotRange {
	pairs := make([]slotRange, len(ranges))
	for i, r := range ranges {
		pairs[i] = slotRange{r.First, r.Last}
	}
	return pairs
}

func union(a, b []slotRange) []slotRange {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(a, b slotRange) int { return a[0] - b[0] })
	joined := []slotRange{}
	for _, r := range all {
		if last := len(joined) - 1; last >= 0 && r[0] <= joined[last][1]+1 {
			joined[last][1] = max(joined[last][1], r[1])
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}
