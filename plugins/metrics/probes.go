package metrics

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/health"
)

func alive(out http.ResponseWriter, _ *http.Request) { fmt.Fprintln(out, "ok") }

func (p *plugin) ready(out http.ResponseWriter, _ *http.Request) {
	switch info := p.host.Info("persistence", "replication"); {
	case info["loading"] == "1":
		http.Error(out, "the node is loading its data", http.StatusServiceUnavailable)
	case !p.host.Topology().Up:
		http.Error(out, "the cluster is down", http.StatusServiceUnavailable)
	case info["master_link_status"] == "down":
		http.Error(out, "the replica is not linked to its master", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(out, "ok")
	}
}

// synced is for a controller that starts or restarts one node at a time, and goes on when that one is ready.
// It holds the controller back for as long as waiting helps, and never for a node that has yet to be started.
func (p *plugin) synced(out http.ResponseWriter, _ *http.Request) {
	info, topology := p.host.Info("persistence", "replication"), p.host.Topology()
	caughtUp := topology.Up && info["master_link_status"] != "down" && (info["in_sync"] == "1" || !health.ReportOf(info).AwaitsReplicas())
	switch {
	case info["loading"] == "1":
		http.Error(out, "the node is loading its data", http.StatusServiceUnavailable)
	case !caughtUp && !needsAbsentNode(topology):
		http.Error(out, "the node has yet to come into sync with its shard", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(out, "ok")
	}
}

// needsAbsentNode reports whether the cluster has yet to form, or this node waits for one that does not answer.
func needsAbsentNode(t plugins.Topology) bool {
	formed, me := false, t.Nodes[slices.IndexFunc(t.Nodes, func(n plugins.Node) bool { return n.ID == t.Myself })]
	for _, n := range t.Nodes {
		formed = formed || len(n.Slots) > 0
		needed := n.ID == me.Master || slices.Contains(t.WaitingFor, n.ID) || !t.Up && len(n.Slots) > 0
		if needed && (n.Suspected || n.Failed) {
			return true
		}
	}
	return !formed && me.Master == ""
}
