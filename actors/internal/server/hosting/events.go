package hosting

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/plugins"
)

// ClusterEvents lists what has happened between two views.
func ClusterEvents(old, next *cluster.View, now time.Time) (events []plugins.ClusterEvent) {
	add := func(kind plugins.ClusterEventKind, node, from string) {
		events = append(events, plugins.ClusterEvent{Kind: kind, Time: now, Node: node, From: from})
	}
	for _, node := range next.Nodes() {
		switch was := old.Node(node.ID); {
		case node.Is(cluster.Handshake):
		case was == nil:
			add(plugins.NodeJoined, node.ID, "")
		case node.Is(cluster.Failed) && !was.Is(cluster.Failed):
			add(plugins.NodeFailed, node.ID, "")
		case was.Is(cluster.Failed) && !node.Is(cluster.Failed):
			add(plugins.NodeRecovered, node.ID, "")
		}
	}
	for _, was := range old.Nodes() {
		if next.Node(was.ID) == nil && !was.Is(cluster.Handshake) {
			add(plugins.NodeForgotten, was.ID, "")
		}
	}
	events = append(events, changesOfOwner(old, next, now)...)
	if next.Up() && !old.Up() {
		add(plugins.ClusterUp, next.Myself().ID, "")
	} else if old.Up() && !next.Up() {
		add(plugins.ClusterDown, next.Myself().ID, "")
	}
	return events
}

// changesOfOwner has one event for each pair of old and new owner. Slots that
// stay in their shard have had a failover.
func changesOfOwner(old, next *cluster.View, now time.Time) (events []plugins.ClusterEvent) {
	if slices.Equal(old.Ranges(), next.Ranges()) {
		return nil
	}
	for _, r := range next.Ranges() {
		for slot := r.First; slot <= r.Last; slot++ {
			event := plugins.ClusterEvent{Kind: plugins.SlotsMoved, Time: now, Node: r.Owner}
			if from := old.Owner(slot); from != nil {
				if event.From = from.ID; from.ID == r.Owner {
					continue
				}
				if was := old.Node(r.Owner); was != nil && (was.MasterID == from.ID || was.ShardID == from.ShardID) {
					event.Kind = plugins.NodePromoted
				}
			}
			at := slices.IndexFunc(events, func(e plugins.ClusterEvent) bool { return e.Node == event.Node && e.From == event.From })
			if at < 0 {
				at, events = len(events), append(events, event)
			}
			events[at].Slots = withSlot(events[at].Slots, slot)
		}
	}
	return events
}

func withSlot(ranges []plugins.SlotRange, slot int) []plugins.SlotRange {
	if last := len(ranges) - 1; last >= 0 && ranges[last].Last == slot-1 {
		ranges[last].Last = slot
		return ranges
	}
	return append(ranges, plugins.SlotRange{First: slot, Last: slot})
}
