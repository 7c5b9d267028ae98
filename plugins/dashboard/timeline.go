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

	// moveFailed is no change to the cluster, so only the ends of the move can tell of it.
	moveFailed plugins.ClusterEventKind = "move failed"
)

type event struct {
	Kind   plugins.ClusterEventKind `json:"kind"`
	Time   time.Time                `json:"time"`
	Node   string                   `json:"node"`
	From   string                   `json:"from"`
	Slots  []slotRange              `json:"slots"`
	Missed int64                    `json:"missed"`
	// Move is the id of a failed move, and Cause why it failed.
	Move  string `json:"move,omitempty"`
	Cause string `json:"cause,omitempty"`
}

// timeline keeps the latest cluster events.
type timeline struct {
	mu     sync.Mutex
	events []event
}

func (t *timeline) add(e plugins.ClusterEvent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := event{Kind: e.Kind, Time: e.Time, Node: e.Node, From: e.From, Slots: slotRanges(e.Slots), Missed: e.Missed}
	// Resharding slot by slot would otherwise push everything else out.
	if len(t.events) > 0 && next.continues(t.events[0]) {
		next.Slots, next.Missed = union(t.events[0].Slots, next.Slots), t.events[0].Missed+next.Missed
		t.events[0] = next
		return
	}
	t.events = slices.Insert(t.events[:min(len(t.events), mostEvents-1)], 0, next)
}

// addFailure takes the source's word over the target's, which often knows only that the source hung up.
func (t *timeline) addFailure(failure event, teller string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.events, func(e event) bool { return e.Move == failure.Move }); i >= 0 {
		if teller == failure.From {
			t.events[i].Cause = failure.Cause
		}
		return
	}
	at := 0
	for at < len(t.events) && t.events[at].Time.After(failure.Time) {
		at++
	}
	t.events = slices.Insert(t.events, at, failure)
	t.events = t.events[:min(len(t.events), mostEvents)]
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
