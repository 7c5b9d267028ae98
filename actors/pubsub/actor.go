package pubsub

import (
	"slices"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/transport/resp"
)

// The actor's messages.
type (
	slotsMoved struct{}
	closing    struct{}
)

// Spawn starts the actor as a child of ctx's.
func (h *Hub) Spawn(ctx actor.Context) error {
	_, err := ctx.SpawnNamed(h.mailbox.Props(h), "pubsub")
	return err
}

// Close waits for the actor's last turn. No view may come any more.
func (h *Hub) Close() { h.mailbox.Run(closing{}) }

// OnView unsubscribes clients from the shard channels whose slot has left this
// node's shard, so that they subscribe again where it went. It does not block.
func (h *Hub) OnView(old, next *cluster.View) {
	if old.Myself().ShardID == next.Myself().ShardID && slices.Equal(old.Ranges(), next.Ranges()) {
		return
	}
	if !h.reviewDue.Swap(true) {
		h.mailbox.PostUserMessage(slotsMoved{})
	}
}

func (h *Hub) Receive(ctx actor.Context) {
	if _, ok := ctx.Message().(slotsMoved); ok {
		h.reviewDue.Store(false)
		// An SSUBSCRIBE that the old view let through must finish first.
		h.data.Gate.Drain()
		h.dropLostChannels()
	}
}

func (h *Hub) dropLostChannels() {
	h.mu.Lock()
	defer h.mu.Unlock()
	view := h.data.View()
	for name, subscribers := range h.topics[shardChannels] {
		slot := hashslot.Of([]byte(name))
		if owner := view.Owner(slot); owner != nil && owner.ShardID == view.Myself().ShardID {
			continue
		}
		for s := range subscribers {
			s.remove(shardChannels, name)
			out := resp.Writer{RESP3: s.session.RESP3()}
			s.confirm(&out, shardChannels, "unsubscribe", []byte(name))
			s.session.Push(clients.NewMessage(out.Bytes()))
		}
	}
}
