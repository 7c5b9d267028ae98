package control

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/bus"
)

// pluginModuleID marks a module message as one between Troupe's plugins.
const pluginModuleID = 0x54726f7570650001

// OnPublish sets, before Spawn, the receiver of other nodes' messages. It runs
// on the transport's goroutines, in order for each sender.
func (p *Plane) OnPublish(receive func(Message)) { p.onPublish = receive }

// OnPlugin sets, before Spawn, the receiver of plugins' messages.
func (p *Plane) OnPlugin(receive func(fromID, plugin string, payload []byte)) { p.onPlugin = receive }

// Publish sends a message to the other nodes. It waits for a peer that is slow,
// but not for one that has stopped reading. It keeps none of the message's memory.
func (p *Plane) Publish(m Message) {
	view, message := p.View(), &bus.Message{Type: bus.Publish, Channel: m.Channel, Payload: m.Payload}
	if m.Sharded {
		message.Type = bus.PublishShard
	}
	inReach := func(node *cluster.Node) bool { return !m.Sharded || node.ShardID == view.Myself().ShardID }
	now := time.Now()
	p.spread(view, message, inReach, func(r *route, frame []byte) { r.publish(message.Type, frame, now) })
}

// SendPlugin sends a payload to a plugin on one Troupe peer, or on all if
// nodeID is empty. Delivery is at most once.
func (p *Plane) SendPlugin(nodeID, plugin string, payload []byte) error {
	view := p.View()
	if node := view.Node(nodeID); nodeID != "" && (node == nil || node == view.Myself() || !node.Is(cluster.Troupe)) {
		return fmt.Errorf("node %s is not a Troupe peer", nodeID)
	}
	message := &bus.Message{Type: bus.Module, ModuleID: pluginModuleID, Payload: slices.Concat([]byte(plugin), []byte{0}, payload)}
	addressed := func(node *cluster.Node) bool { return node.Is(cluster.Troupe) && (nodeID == "" || node.ID == nodeID) }
	var reached bool
	p.spread(view, message, addressed, func(r *route, frame []byte) { reached = r.send(frame) })
	if nodeID != "" && !reached {
		return fmt.Errorf("node %s cannot be reached", nodeID)
	}
	return nil
}

// spread calls send for each chosen peer, with the message in the form that it reads.
func (p *Plane) spread(view *cluster.View, message *bus.Message, chosen func(*cluster.Node) bool, send func(*route, []byte)) {
	var full, brief []byte
	for _, node := range view.Nodes() {
		if node == view.Myself() || node.Is(cluster.Handshake) || !chosen(node) {
			continue
		}
		frame := &full
		if message.Brief = message.Type != bus.Module && node.Is(cluster.Troupe); message.Brief {
			frame, message.Sender = &brief, view.Myself().ID
		} else if full == nil {
			message.Header = p.bulkHeader(view)
		}
		if *frame == nil {
			*frame = message.Encode()
		}
		send(p.bus.routeTo(node.ID), *frame)
	}
}

// bulkHeader has the fields that Redis reads from any message.
func (p *Plane) bulkHeader(view *cluster.View) bus.Header {
	me := view.Myself()
	header := bus.Header{
		Sender: me.ID, MasterID: me.MasterID, Flags: bus.Myself | bus.Master, ReadsExtensions: true,
		CurrentEpoch: view.CurrentEpoch(), ConfigEpoch: cmp.Or(view.MyMaster(), me).ConfigEpoch,
		Offset: p.opts.Data.Replication().Offset,
	}
	if me.Is(cluster.Replica) {
		header.Flags = bus.Myself | bus.Replica
	}
	return header
}

// deliver takes a message that bypasses topology.
func (p *Plane) deliver(l transport.Link, m *bus.Message) {
	switch {
	case m.Type != bus.Module:
		if p.bus.audit.admit(l, m) && p.onPublish != nil {
			p.onPublish(Message{Channel: m.Channel, Payload: m.Payload, Sharded: m.Type == bus.PublishShard})
		}
	case m.ModuleID == tallyModuleID:
		p.bus.audit.takeTally(l, m)
	case m.ModuleID == pluginModuleID && p.onPlugin != nil && p.View().Node(m.Sender) != nil:
		if plugin, payload, ok := bytes.Cut(m.Payload, []byte{0}); ok {
			p.onPlugin(m.Sender, string(plugin), payload)
		}
	}
}
