package node

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/hosting"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
)

func (h *host) Topology() plugins.Topology {
	view, offsets := h.data.View(), h.offsets()
	topology := plugins.Topology{Myself: view.Myself().ID, Up: view.Up(), Epoch: view.CurrentEpoch()}
	topology.Reason, topology.WaitingFor = view.Promise().Reason, slices.Clone(view.Promise().WaitingFor)
	slots := map[string][]plugins.SlotRange{}
	for _, r := range view.Ranges() {
		slots[r.Owner] = append(slots[r.Owner], plugins.SlotRange{First: r.First, Last: r.Last})
	}
	for _, member := range view.Nodes() {
		if member.Is(cluster.Handshake) {
			continue
		}
		node := plugins.Node{
			ID: member.ID, Shard: member.ShardID, Addr: h.peerAddr(member), Name: member.Name, Zone: member.Place.Zone, Master: member.MasterID, Slots: slots[member.ID],
			Suspected: member.Is(cluster.Suspected), Failed: member.Is(cluster.Failed),
			Troupe: member.Is(cluster.Troupe | cluster.Myself), Offset: offsets[member.ID],
			NoFailover: member.Is(cluster.NoFailover), InSync: member.Is(cluster.InSync), Promise: promiseOf(view, member),
		}
		if member.MasterID != "" {
			node.Lag = max(offsets[member.MasterID]-node.Offset, 0)
		}
		topology.Nodes = append(topology.Nodes, node)
	}
	return topology
}

func promiseOf(view *cluster.View, member *cluster.Node) plugins.Promise {
	master := view.Node(cmp.Or(member.MasterID, member.ID))
	switch {
	case member.Is(cluster.Foreign):
		return ""
	case member.ShardID == view.Myself().ShardID:
		return plugins.Promise(view.Promise().State)
	case master == nil || master.Is(cluster.Unguarded|cluster.Foreign):
		return plugins.PromiseOff
	case master.Is(cluster.Waiting):
		return plugins.PromiseWaiting
	}
	return plugins.PromiseOn
}

// offsets returns each node's replication offset, from the freshest source.
func (n *Node) offsets() map[string]int64 {
	view, offsets := n.data.View(), map[string]int64{}
	if n.joined.Load() {
		if report, err := n.control.Report(); err == nil {
			maps.Copy(offsets, report.Offsets)
		}
	}
	offsets[view.Myself().ID] = n.data.Stream.Offset()
	for _, fed := range n.replication.Replicas() {
		for _, replica := range view.Replicas(view.Myself().ID) {
			if replica.IP == fed.IP && int64(replica.Port) == fed.Port {
				offsets[replica.ID] = max(offsets[replica.ID], fed.Offset)
			}
		}
	}
	return offsets
}

func (h *host) Slots() (slots []plugins.SlotStats) {
	for slot := range hashslot.Count {
		totals, commands := h.data.Slots.Store.Totals(slot), h.data.Slots.At(slot).Commands.Load()
		if totals.Keys > 0 || commands > 0 {
			slots = append(slots, plugins.SlotStats{Slot: slot, Keys: int64(totals.Keys), Bytes: totals.Bytes, Commands: commands})
		}
	}
	return slots
}

// longestBound keeps the series of a histogram few.
const longestBound = 5 * time.Second

func (h *host) Commands() (used []plugins.CommandStats) {
	for id, totals := range h.data.Counters.Totals().Commands {
		if totals.Calls+totals.Rejected == 0 {
			continue
		}
		stats := plugins.CommandStats{
			Name: h.data.Commands.At(id).FullName, Calls: totals.Calls, Rejected: totals.Rejected,
			Failed: totals.Failed, Time: totals.Time, Within: map[time.Duration]int64{},
		}
		for bound, calls := range h.data.Counters.Latency(id).Cumulative {
			if bound < longestBound {
				stats.Within[bound] = calls
			}
		}
		used = append(used, stats)
	}
	return used
}

func (h *host) Info(sections ...string) map[string]string {
	fields := map[string]string{}
	for _, section := range h.wantedSections(exec.Arguments(sections)) {
		section.Fields(func(name, value string) { fields[name] = value })
	}
	return fields
}

func (h *host) Metrics() (metrics []plugins.Metric) {
	for _, p := range h.parts {
		metrics = append(metrics, p.manifest.Metrics...)
	}
	return metrics
}

func (h *host) Actors() plugins.ActorInfo {
	var top plugins.ActorInfo
	for _, id := range h.tree.actorIDs() {
		if strings.HasPrefix(id, "node") {
			descend(&top, id).Count++
		}
	}
	for path, group := range h.workers.All() {
		for name, count := range group.Running() {
			descend(&top, path+"/"+name).Count += count
		}
	}
	if open := h.web.Connections(); open > 0 {
		descend(&top, "node/http/connection").Count = open
	}
	if queued := h.data.Slots.Queued(); queued > 0 {
		descend(&top, "node/slots/0").Queued = queued
	}
	for plugin, inbox := range h.guests.inboxes.Range {
		descend(&top, "node/plugins/"+plugin.(string)+"/subscribers").Queued = inbox.(*hosting.Inbox).Len()
	}
	return *descend(&top, "node")
}

// descend finds or adds the actor at a path. Numbered actors share one entry.
func descend(at *plugins.ActorInfo, path string) *plugins.ActorInfo {
	for name := range strings.SplitSeq(path, "/") {
		if _, err := strconv.Atoi(name); err == nil {
			name = strings.TrimSuffix(at.Name, "s")
		}
		i, found := slices.BinarySearchFunc(at.Children, name, func(child plugins.ActorInfo, name string) int {
			return strings.Compare(child.Name, name)
		})
		if !found {
			at.Children = slices.Insert(at.Children, i, plugins.ActorInfo{Name: name})
		}
		at = &at.Children[i]
	}
	return at
}

func (n *Node) busMetrics() []plugins.Metric {
	type add = func(value float64, labelValues ...string)
	counter := func(name, help string, labels []string, collect func(add)) plugins.Metric {
		return plugins.Metric{Name: name, Help: help, Counter: true, Labels: labels, Collect: collect}
	}
	return []plugins.Metric{
		counter("bus_messages_total", "Messages on the cluster bus.", []string{"direction", "type"}, func(add add) {
			stats := n.control.Stats()
			for direction, counts := range map[string]map[string]int64{"sent": stats.Sent, "received": stats.Received} {
				for kind, count := range counts {
					add(float64(count), direction, kind)
				}
			}
		}),
		counter("bus_bytes_total", "Bytes on the cluster bus.", []string{"direction"}, func(add add) {
			stats := n.control.Stats()
			add(float64(stats.BytesSent), "sent")
			add(float64(stats.BytesReceived), "received")
		}),
		counter("bus_link_overflows_total", "Links closed because their queue was full.", nil,
			func(add add) { add(float64(n.control.Stats().LinksOverflowed)) }),
		{Name: "bus_links", Help: "Open links of the cluster bus.", Collect: func(add add) { add(float64(n.control.Stats().Links)) }},
		counter("elections_begun_total", "Elections in which this node stood.", nil,
			func(add add) { add(float64(n.control.Stats().ElectionsBegun)) }),
		counter("elections_won_total", "Elections that this node won.", nil,
			func(add add) { add(float64(n.control.Stats().ElectionsWon)) }),
	}
}
