package control

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/bus"
)

const (
	// maxBacklog is how much bulk traffic may wait for one peer before senders do.
	maxBacklog = 16 << 20
	// maxStall is how long senders wait for a peer that takes nothing.
	maxStall = 2 * time.Second
	// pluginModuleID marks a module message as one between Troupe's plugins.
	pluginModuleID = 0x54726f7570650001
)

// route is the way to one peer for traffic that bypasses topology.
type route struct {
	link transport.Link
	// stalled is set from when senders give up on the peer until it catches up.
	stalled atomic.Bool
	// passed counts the frames let through, which tells waiting senders that the peer reads.
	passed atomic.Int64
}

// OnPublish sets, before Spawn, the receiver of other nodes' messages. It runs
// on the transport's goroutines, in order for each sender.
func (p *Plane) OnPublish(receive func(Message)) { p.onPublish = receive }

// OnPlugin sets, before Spawn, the receiver of plugins' messages.
func (p *Plane) OnPlugin(receive func(fromID, plugin string, payload []byte)) { p.onPlugin = receive }

// Publish sends a message to the other nodes. It waits for a peer that is slow,
// and skips one that has stopped reading. It keeps none of the message's memory.
func (p *Plane) Publish(m Message) {
	view, kind := p.View(), bus.Publish
	if m.Sharded {
		kind = bus.PublishShard
	}
	p.spread(view, &bus.Message{Type: kind, Channel: m.Channel, Payload: m.Payload}, func(node *cluster.Node) bool {
		return !m.Sharded || node.ShardID == view.Myself().ShardID
	})
}

// SendPlugin sends a payload to a plugin on one Troupe peer, or on all if
// nodeID is empty. Delivery is at most once.
func (p *Plane) SendPlugin(nodeID, plugin string, payload []byte) error {
	view := p.View()
	if node := view.Node(nodeID); nodeID != "" && (node == nil || node == view.Myself() || !node.Is(cluster.Troupe)) {
		return fmt.Errorf("node %s is not a Troupe peer", nodeID)
	}
	message := &bus.Message{Type: bus.Module, ModuleID: pluginModuleID, Payload: slices.Concat([]byte(plugin), []byte{0}, payload)}
	reached := p.spread(view, message, func(node *cluster.Node) bool {
		return node.Is(cluster.Troupe) && (nodeID == "" || node.ID == nodeID)
	})
	if nodeID != "" && reached == 0 {
		return fmt.Errorf("node %s cannot be reached", nodeID)
	}
	return nil
}

// spread sends a message to the chosen peers, and returns for how many it was queued.
func (p *Plane) spread(view *cluster.View, message *bus.Message, chosen func(*cluster.Node) bool) (reached int) {
	var full, brief []byte
	routes := *p.bus.routes.Load()
	for _, node := range view.Nodes() {
		r := routes[node.ID]
		if r == nil || !chosen(node) || !p.awaitRoom(r, node) {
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
		p.bus.sendFrame(r.link, message.Type, *frame, transport.Bulk)
		reached++
	}
	return reached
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

// awaitRoom reports whether the route can take a frame, waiting for as long as it drains.
func (p *Plane) awaitRoom(r *route, node *cluster.Node) bool {
	limit := min(cmp.Or(p.opts.Settings.LinkSendBufferLimit.Get(), transport.DefaultQueueLimit)/2, maxBacklog)
	var lastQueued, lastPassed int64
	var moved time.Time
	for queued := r.link.Queued(); queued > limit; queued = r.link.Queued() {
		if r.stalled.Load() || p.life.Err() != nil {
			return false
		}
		if passed := r.passed.Load(); moved.IsZero() || queued < lastQueued || passed != lastPassed {
			moved, lastPassed = time.Now(), passed
		} else if time.Since(moved) > min(maxStall, p.opts.Settings.Timeout()) && !r.stalled.Swap(true) {
			p.log.Warn("drops published messages for a node that has stopped reading", "node", node.ID, "queued_bytes", queued)
		}
		lastQueued = queued
		time.Sleep(time.Millisecond)
	}
	r.stalled.Store(false)
	r.passed.Add(1)
	return true
}

func (p *Plane) deliver(m *bus.Message) {
	if p.View().Node(m.Sender) == nil {
		return
	}
	if m.Type != bus.Module {
		if p.onPublish != nil {
			p.onPublish(Message{Channel: m.Channel, Payload: m.Payload, Sharded: m.Type == bus.PublishShard})
		}
		return
	}
	if plugin, payload, ok := bytes.Cut(m.Payload, []byte{0}); ok && m.ModuleID == pluginModuleID && p.onPlugin != nil {
		p.onPlugin(m.Sender, string(plugin), payload)
	}
}
