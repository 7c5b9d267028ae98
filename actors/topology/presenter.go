package topology

import (
	"cmp"
	"errors"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/nodesconf"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

// presenter shows the state to the rest of the node and to operators.
type presenter struct {
	*table
	records    *records
	role       *role
	lease      *lease
	membership *membership

	wait wait
}

// listNodes returns the lines of CLUSTER NODES or CLUSTER REPLICAS.
func (pr *presenter) listNodes(c msg.ListNodes) (string, error) {
	members := pr.members
	switch master := pr.known(c.Master); {
	case c.Master == "":
	case master == nil:
		return "", unknownNode(c.Master)
	case master.Is(cluster.Replica):
		return "", errors.New("ERR The specified node is not a master")
	default:
		members = pr.replicasOf(master)
	}
	lines := make([]nodesconf.Node, len(members))
	for i, p := range members {
		if lines[i] = pr.line(p); p == pr.me {
			lines[i].IP = cmp.Or(p.IP, c.OwnIP)
		}
		lines[i].Address = lines[i].SeenBy(c.IPv6).Address
	}
	return nodesconf.List(lines, pr.openMoves(), c.TLS), nil
}

func (pr *presenter) line(p *member) nodesconf.Node {
	n := nodesconf.Node{Node: p.Node, PingSent: p.pingSent, PongReceived: p.pongReceived, Connected: p == pr.me || p.connected()}
	if n.ConfigEpoch = pr.shardMaster(p).ConfigEpoch; p.OwnsSlots() {
		n.Slots = p.slots
	}
	if !sameSlots(p.slots, p.claimed) {
		n.Unclaimed = p.slots.Minus(p.claimed)
	}
	if pr.votedAgainst(p) {
		n.VotedFor = p.lastVote.Candidate
	}
	return n
}

func (pr *presenter) buildView() *cluster.View {
	pr.markShards()
	layout := cluster.Layout{
		Nodes: make([]*cluster.Node, 0, len(pr.members)), Ranges: pr.sortedRanges(), Moves: pr.openMoves(),
		CurrentEpoch: pr.currentEpoch, Up: pr.up(pr.lease.end()), Recovering: pr.role.recovery != nil, Promise: pr.ownPromise(),
		Standalone: pr.env.Config.Standalone, Digest: pr.me.layout,
	}
	if pr.env.Config.Plans() && len(layout.Ranges) == 0 {
		layout.SilentSeeds = pr.membership.silentSeeds()
	}
	for _, p := range pr.members {
		p.Endpoint = pr.endpoint(p)
		if p.shown == nil || *p.shown != p.Node {
			p.shown = new(p.Node)
		}
		layout.Nodes = append(layout.Nodes, p.shown)
	}
	if pr.view != nil && pr.view.Up() != layout.Up {
		pr.env.Log.Info("the cluster state changed", "ok", layout.Up, "reason", cmp.Or(pr.outage(), "every slot is served"))
	}
	return cluster.NewView(layout)
}

func (pr *presenter) endpoint(p *member) string {
	switch pr.env.Config.Endpoint {
	case "hostname":
		return cmp.Or(p.Hostname, "?")
	case "unknown-endpoint":
		return ""
	}
	return p.IP
}

// up is cluster_state. A master comes up only with a lease, so that the state
// never promises writes that it must refuse; a lapse stops writes on its own.
func (pr *presenter) up(lease time.Time) bool {
	return pr.outage() == "" && (pr.me.Is(cluster.Replica) || pr.view != nil && pr.view.Up() || pr.now.Before(lease))
}

// outage returns why the cluster is down, or "".
func (pr *presenter) outage() string {
	var voters, reachable, served int
	for _, p := range pr.members {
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
	case pr.role.recovery != nil || pr.role.leadership.stalled:
		return pr.ownPromise().Reason
	case (pr.env.Config.RequireFullCoverage || pr.env.Config.Standalone) && served < hashslot.Count:
		return "a slot has no owner, or a failed one"
	case reachable <= voters/2:
		return "a majority of the voters cannot be reached"
	}
	return ""
}

func (pr *presenter) report() *msg.Report {
	r := &msg.Report{View: pr.view, Offsets: map[string]int64{}}
	pr.me.offset = pr.env.Replication().Offset
	for _, p := range pr.members {
		r.Offsets[p.ID] = p.offset
		for _, l := range []*link{p.out, p.in} {
			if l != nil {
				r.Links = append(r.Links, msg.LinkInfo{Link: l.id, Peer: p.ID, Created: l.created})
			}
		}
	}
	return r
}
