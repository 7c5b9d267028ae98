package control

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// entry is a field of a map in a reply.
type entry struct {
	key, text string
	number    int64
	isNumber  bool
}

func number(key string, n int64) entry { return entry{key: key, number: n, isNumber: true} }

func writeMap(w *resp.Writer, entries []entry) {
	w.Map(len(entries))
	for _, e := range entries {
		if w.BulkString(e.key); e.isNumber {
			w.Int(e.number)
		} else {
			w.BulkString(e.text)
		}
	}
}

// shards is CLUSTER SHARDS.
func (p *Plane) shards(c plugins.Call) error {
	report, err := p.Report()
	if err != nil {
		return err
	}
	view, w := report.View, c.Reply()
	var order []string
	bounds, members := map[string][]int{}, map[string][]*cluster.Node{}
	for _, r := range view.Ranges() {
		shard := view.Node(r.Owner).ShardID
		if bounds[shard] == nil {
			order = append(order, shard)
		}
		bounds[shard] = append(bounds[shard], r.First, r.Last)
	}
	for _, node := range view.Nodes() {
		if node.Is(cluster.Handshake) {
			continue
		}
		if bounds[node.ShardID] == nil && members[node.ShardID] == nil {
			order = append(order, node.ShardID)
		}
		members[node.ShardID] = append(members[node.ShardID], node)
	}
	w.Array(len(order))
	for _, shard := range order {
		w.Map(2)
		w.BulkString("slots")
		w.Array(len(bounds[shard]))
		for _, slot := range bounds[shard] {
			w.Int(int64(slot))
		}
		w.BulkString("nodes")
		w.Array(len(members[shard]))
		// Clients take the first master that they find.
		slices.SortStableFunc(members[shard], func(a, b *cluster.Node) int { return b.SlotCount - a.SlotCount })
		for _, node := range members[shard] {
			writeMap(w, describeNode(p.shownTo(c, node), report))
		}
	}
	return nil
}

func describeNode(node *cluster.Node, report *msg.Report) []entry {
	entries := []entry{{key: "id", text: node.ID}}
	if node.Port != 0 {
		entries = append(entries, number("port", int64(node.Port)))
	}
	if node.TLSPort != 0 {
		entries = append(entries, number("tls-port", int64(node.TLSPort)))
	}
	entries = append(entries, entry{key: "ip", text: node.IP}, entry{key: "endpoint", text: node.Endpoint})
	if node.Hostname != "" {
		entries = append(entries, entry{key: "hostname", text: node.Hostname})
	}
	role, health := "master", "online"
	if node.Is(cluster.Replica) {
		role = "replica"
	}
	if node.Is(cluster.Failed) {
		health = "fail"
	} else if node.Is(cluster.Unsynced) {
		health = "loading"
	}
	return append(entries, entry{key: "role", text: role}, number("replication-offset", report.Offsets[node.ID]), entry{key: "health", text: health})
}
