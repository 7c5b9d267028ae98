package pubsub

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/session"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/transport/resp"
)

// OnView unsubscribes clients from the shard channels whose slot has left this
// node's shard, so that they subscribe again where it went. It does not block.
func (h *Hub) OnView(old, next *cluster.View) {
	if old.Myself().ShardID == next.Myself().ShardID && slices.Equal(old.Ranges(), next.Ranges()) {
		return
	}
	h.engine.Go(func() {
		// An SSUBSCRIBE that the old view let through must finish first.
		h.engine.Gate.Drain()
		h.dropLostChannels()
	})
}

func (h *Hub) dropLostChannels() {
	h.mu.Lock()
	defer h.mu.Unlock()
	view := h.engine.View()
	for name, subscribers := range h.topics[shardChannels] {
		slot := hashslot.Of([]byte(name))
		if owner := view.Owner(slot); owner != nil && owner.ShardID == view.Myself().ShardID {
			continue
		}
		for s := range subscribers {
			s.remove(shardChannels, name)
			out := resp.Writer{RESP3: s.session.RESP3()}
			s.confirm(&out, shardChannels, "unsubscribe", []byte(name))
			s.session.Push(session.NewMessage(out.Bytes()))
		}
	}
}
