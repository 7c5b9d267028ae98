package control

import (
	"sync/atomic"

	"github.com/troupekv/troupe/transport/bus"
)

// traffic counts the frames of one direction of the bus, by type.
type traffic struct{ frames, bytes [bus.TypeCount]atomic.Int64 }

func (t *traffic) count(kind bus.Type, frame []byte) {
	t.frames[kind].Add(1)
	t.bytes[kind].Add(int64(len(frame)))
}

func (t *traffic) reset() {
	for kind := range bus.TypeCount {
		t.frames[kind].Store(0)
		t.bytes[kind].Store(0)
	}
}

// totals returns the frames by the name of their type, and the bytes of all.
func (t *traffic) totals() (frames map[string]int64, bytes int64) {
	frames = map[string]int64{}
	for kind := range bus.TypeCount {
		frames[kind.String()] = t.frames[kind].Load()
		bytes += t.bytes[kind].Load()
	}
	return frames, bytes
}

// describe gives the fields of CLUSTER INFO.
func (t *traffic) describe(direction string, field func(name string, value int64)) {
	var frames, bytes int64
	for kind := range bus.TypeCount {
		if n := t.frames[kind].Load(); n > 0 {
			field("cluster_stats_messages_"+kind.String()+"_"+direction, n)
			frames, bytes = frames+n, bytes+t.bytes[kind].Load()
		}
	}
	field("cluster_stats_messages_"+direction, frames)
	field("cluster_stats_bytes_"+direction, bytes)
	field("cluster_stats_pubsub_bytes_"+direction, t.bytes[bus.Publish].Load()+t.bytes[bus.PublishShard].Load())
	field("cluster_stats_module_bytes_"+direction, t.bytes[bus.Module].Load())
}

// ResetStats sets the counters of the bus to zero.
func (p *Plane) ResetStats() {
	p.bus.sent.reset()
	p.bus.received.reset()
	p.bus.overflowed.Store(0)
}

// Stats returns the counters of the bus and of elections.
func (p *Plane) Stats() Stats {
	b := p.bus
	stats := Stats{LinksOverflowed: b.overflowed.Load(), ElectionsBegun: p.elections.begun.Load(), ElectionsWon: p.elections.won.Load()}
	stats.Sent, stats.BytesSent = b.sent.totals()
	stats.Received, stats.BytesReceived = b.received.totals()
	b.mu.RLock()
	defer b.mu.RUnlock()
	stats.Links = len(b.byID)
	return stats
}
