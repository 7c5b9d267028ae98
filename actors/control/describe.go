package control

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/bus"
)

// overTLS tells which kind of port to show to the caller.
func (p *Plane) overTLS(c plugins.Call) bool {
	if client := clients.Of(c); client != nil {
		return client.TLS()
	}
	return p.opts.TLS
}

// reachedAt returns the IP that the caller connected to, or "" if it came another way.
func reachedAt(c plugins.Call) string {
	if client := clients.Of(c); client != nil {
		if tcp, ok := client.LocalAddr().(*net.TCPAddr); ok {
			return tcp.IP.String()
		}
	}
	return ""
}

// shownTo returns a node as the caller should see it. This node has the IP that the caller came by, until it learns its own from a peer.
func (p *Plane) shownTo(c plugins.Call, node *cluster.Node) *cluster.Node {
	if node = node.SeenBy(clients.OverIPv6(c)); node.IP != "" || !node.Is(cluster.Myself) {
		return node
	}
	shown := *node
	if shown.IP = reachedAt(c); p.opts.Settings.PreferredEndpoint.Get() == "ip" {
		shown.Endpoint = shown.IP
	}
	return &shown
}

func (p *Plane) myID(c plugins.Call) error {
	c.Reply().BulkString(p.View().Myself().ID)
	return nil
}

func (p *Plane) myShardID(c plugins.Call) error {
	c.Reply().BulkString(p.View().Myself().ShardID)
	return nil
}

func (p *Plane) nodes(c plugins.Call) error {
	result := p.ask(msg.ListNodes{TLS: p.overTLS(c), IPv6: clients.OverIPv6(c), OwnIP: reachedAt(c)})
	c.Reply().Verbatim("txt", result.Text)
	return result.Err
}

func (p *Plane) replicas(c plugins.Call) error {
	master := string(c.Args()[2])
	if p.View().Node(master) == nil {
		return plugins.Errorf("ERR Unknown node %s", master)
	}
	result := p.ask(msg.ListNodes{Master: master, TLS: p.overTLS(c), IPv6: clients.OverIPv6(c)})
	c.Reply().Strings(strings.FieldsFunc(result.Text, func(r rune) bool { return r == '\n' })...)
	return coded(result.Err)
}

func (p *Plane) countFailureReports(c plugins.Call) error {
	id := string(c.Args()[2])
	if p.View().Node(id) == nil {
		return plugins.Errorf("ERR Unknown node %s", id)
	}
	// A panic in the failure actor would leave the request unanswered.
	ctx, cancel := context.WithTimeout(context.Background(), 10*stuckTurn)
	defer cancel()
	result := p.askOf(ctx, msg.Failure, msg.CountReports{Node: id})
	c.Reply().Int(int64(result.Number))
	return result.Err
}

func (p *Plane) info(c plugins.Call) error {
	view := p.View()
	var assigned, suspected, failed int
	for _, node := range view.Nodes() {
		assigned += node.SlotCount
		if node.Is(cluster.Failed) {
			failed += node.SlotCount
		} else if node.Is(cluster.Suspected) {
			suspected += node.SlotCount
		}
	}
	state := "fail"
	if view.Up() {
		state = "ok"
	}
	var text strings.Builder
	field := func(name string, value any) { fmt.Fprintf(&text, "%s:%v\r\n", name, value) }
	field("cluster_state", state)
	field("cluster_slots_assigned", assigned)
	field("cluster_slots_ok", assigned-suspected-failed)
	field("cluster_slots_pfail", suspected)
	field("cluster_slots_fail", failed)
	field("cluster_known_nodes", len(view.Nodes()))
	field("cluster_size", view.Size())
	field("cluster_current_epoch", view.CurrentEpoch())
	field("cluster_my_epoch", cmp.Or(view.MyMaster(), view.Myself()).ConfigEpoch)
	counters := func(direction string, counts *[bus.TypeCount]atomic.Int64) {
		var total int64
		for kind := range bus.TypeCount {
			if n := counts[kind].Load(); n > 0 {
				field("cluster_stats_messages_"+kind.String()+"_"+direction, n)
				total += n
			}
		}
		field("cluster_stats_messages_"+direction, total)
	}
	counters("sent", &p.bus.sent)
	counters("received", &p.bus.received)
	field("total_cluster_links_buffer_limit_exceeded", p.bus.overflowed.Load())
	c.Reply().Verbatim("txt", text.String())
	return nil
}

func (p *Plane) listLinks(c plugins.Call) error {
	report, err := p.Report()
	if err != nil {
		return err
	}
	w := c.Reply()
	w.Array(len(report.Links))
	for _, info := range report.Links {
		direction, events, queued := "to", "r", int64(0)
		if info.Link.Inbound() {
			direction = "from"
		}
		if l := p.bus.link(info.Link); l != nil && l.Queued() > 0 {
			events, queued = "rw", l.Queued()
		}
		writeMap(w, []entry{
			{key: "direction", text: direction}, {key: "node", text: info.Peer},
			number("create-time", info.Created.UnixMilli()), {key: "events", text: events},
			number("send-buffer-allocated", queued), number("send-buffer-used", queued),
		})
	}
	return nil
}

// slots is CLUSTER SLOTS.
func (p *Plane) slots(c plugins.Call) error {
	view, w, tls := p.View(), c.Reply(), p.overTLS(c)
	replicas := map[string][]*cluster.Node{}
	for _, node := range view.Nodes() {
		if node.Is(cluster.Replica) && !node.Is(cluster.Failed|cluster.NoAddress|cluster.Unsynced) {
			replicas[node.MasterID] = append(replicas[node.MasterID], node)
		}
	}
	w.Array(len(view.Ranges()))
	for _, r := range view.Ranges() {
		w.Array(3 + len(replicas[r.Owner]))
		w.Int(int64(r.First))
		w.Int(int64(r.Last))
		for _, node := range slices.Concat([]*cluster.Node{view.Node(r.Owner)}, replicas[r.Owner]) {
			p.writeEndpoint(c, p.shownTo(c, node), tls)
		}
	}
	return nil
}

func (p *Plane) writeEndpoint(c plugins.Call, node *cluster.Node, tls bool) {
	w, preferred := c.Reply(), p.opts.Settings.PreferredEndpoint.Get()
	w.Array(4)
	if preferred == "unknown-endpoint" {
		w.Null()
	} else {
		w.BulkString(node.Endpoint)
	}
	w.Int(int64(node.ClientPort(tls)))
	w.BulkString(node.ID)
	var others []entry
	if preferred != "ip" {
		others = append(others, entry{key: "ip", text: node.IP})
	}
	if preferred != "hostname" && node.Hostname != "" {
		others = append(others, entry{key: "hostname", text: node.Hostname})
	}
	writeMap(w, others)
}
