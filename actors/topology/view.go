package topology

import (
	"cmp"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

func (m *Machine) buildView() *cluster.View {
	m.markShards()
	layout := cluster.Layout{
		Nodes: make([]*cluster.Node, 0, len(m.members)), Ranges: m.sortedRanges(), Moves: m.openMoves(),
		CurrentEpoch: m.currentEpoch, Up: m.up(m.leaseEnd()), Recovering: m.recovery != nil, Promise: m.ownPromise(),
	}
	for _, p := range m.members {
		p.Endpoint = m.endpoint(p)
		if p.shown == nil || *p.shown != p.Node {
			p.shown = new(p.Node)
		}
		layout.Nodes = append(layout.Nodes, p.shown)
	}
	if m.view != nil && m.view.Up() != layout.Up {
		m.env.Log.Info("the cluster state changed", "ok", layout.Up, "reason", cmp.Or(m.outage(), "every slot is served"))
	}
	return cluster.NewView(layout)
}

func (m *Machine) endpoint(p *member) string {
	switch m.env.Config.Endpoint {
	case "hostname":
		return cmp.Or(p.Hostname, "?")
	case "unknown-endpoint":
		return ""
	}
	return p.IP
}

// up is cluster_state. A master comes up only with a lease, so that the state
// never promises writes that it must refuse; a lapse stops writes on its own.
func (m *Machine) up(lease time.Time) bool {
	return m.outage() == "" && (m.me.Is(cluster.Replica) || m.view != nil && m.view.Up() || m.now.Before(lease))
}

// outage returns why the cluster is down, or "".
func (m *Machine) outage() string {
	var voters, reachable, served int
	for _, p := range m.members {
		if !p.Votes() {
			continue
		}
		voters++
		if p.healthy() {
			reachable++
		}
		if !p.Is(cluster.Failed) {
			served += p.SlotCount
		}
	}
	switch {
	case m.recovery != nil || m.leadership.stalled:
		return m.ownPromise().Reason
	case m.env.Config.RequireFullCoverage && served < hashslot.Count:
		return "a slot has no owner, or a failed one"
	case reachable <= voters/2:
		return "a majority of masters cannot be reached"
	}
	return ""
}

func (m *Machine) report() *msg.Report {
	r := &msg.Report{View: m.view, Offsets: map[string]int64{}}
	m.me.offset = m.env.Replication().Offset
	for _, p := range m.members {
		r.Offsets[p.ID] = p.offset
		for _, l := range []*link{p.out, p.in} {
			if l != nil {
				r.Links = append(r.Links, msg.LinkInfo{Link: l.id, Peer: p.ID, Created: l.created})
			}
		}
	}
	return r
}
