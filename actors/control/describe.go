package control

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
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

// census counts some of the view's nodes.
type census struct{ nodes, voters, slots int64 }

func censusOf(view *cluster.View, counts func(*cluster.Node) bool) (c census) {
	for _, node := range view.Nodes() {
		if counts(node) {
			c.nodes, c.voters, c.slots = c.nodes+1, c.voters+int64(min(node.SlotCount, 1)), c.slots+int64(node.SlotCount)
		}
	}
	return c
}

func (p *Plane) info(c plugins.Call) error {
	view := p.View()
	all := censusOf(view, func(*cluster.Node) bool { return true })
	failed := censusOf(view, func(n *cluster.Node) bool { return n.Is(cluster.Failed) })
	suspected := censusOf(view, func(n *cluster.Node) bool { return n.Is(cluster.Suspected) && !n.Is(cluster.Failed) })
	state := "fail"
	if view.Up() {
		state = "ok"
	}
	text := fmt.Appendf(nil, "cluster_state:%s\r\n", state)
	field := func(name string, value int64) { text = fmt.Appendf(text, "%s:%d\r\n", name, value) }
	field("cluster_slots_assigned", all.slots)
	field("cluster_slots_ok", all.slots-suspected.slots-failed.slots)
	field("cluster_slots_pfail", suspected.slots)
	field("cluster_slots_fail", failed.slots)
	field("cluster_nodes_pfail", suspected.nodes)
	field("cluster_nodes_fail", failed.nodes)
	field("cluster_voting_nodes_pfail", suspected.voters)
	field("cluster_voting_nodes_fail", failed.voters)
	field("cluster_known_nodes", all.nodes)
	field("cluster_size", int64(view.Size()))
	text = fmt.Appendf(text, "cluster_current_epoch:%d\r\ncluster_my_epoch:%d\r\n", view.CurrentEpoch(), cmp.Or(view.MyMaster(), view.Myself()).ConfigEpoch)
	p.bus.sent.describe("sent", field)
	p.bus.received.describe("received", field)
	field("total_cluster_links_buffer_limit_exceeded", p.bus.overflowed.Load())
	c.Reply().Verbatim("txt", string(text))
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
		if n := p.bus.find(info.Link); n != nil && n.link.Queued() > 0 {
			events, queued = "rw", n.link.Queued()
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
