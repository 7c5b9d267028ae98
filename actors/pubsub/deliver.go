package pubsub

import (
	"bytes"
	"math"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/keyspace/glob"
	"github.com/troupekv/troupe/transport/resp"
)

// Deliver pushes a message to this node's subscribers, and returns their number.
func (h *Hub) Deliver(channel, payload []byte, sharded bool) (receivers int) {
	return h.deliver(channel, payload, sharded, math.MaxUint64)
}

// deliverAfterCommit is Deliver for a message that may tell of r's turn.
// It is for those who listen now, if they still do then.
func (h *Hub) deliverAfterCommit(r *exec.Runner, channel, payload []byte, sharded bool) (receivers int) {
	receivers, newest := h.countReceivers(channel, sharded)
	if receivers > 0 {
		channel, payload := bytes.Clone(channel), bytes.Clone(payload)
		r.AfterCommit(len(channel)+len(payload), func() { h.deliver(channel, payload, sharded, newest) })
	}
	return receivers
}

// countReceivers also returns the number of the newest subscription.
func (h *Hub) countReceivers(channel []byte, sharded bool) (receivers int, newest uint64) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if sharded {
		return len(h.topics[shardChannels][string(channel)]), h.subscriptions
	}
	receivers = len(h.topics[channels][string(channel)])
	for pattern, listeners := range h.topics[patterns] {
		if glob.Match([]byte(pattern), channel, false) {
			receivers += len(listeners)
		}
	}
	return receivers, h.subscriptions
}

// deliver leaves out the subscriptions after newest.
func (h *Hub) deliver(channel, payload []byte, sharded bool, newest uint64) (receivers int) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if sharded {
		return h.topics[shardChannels][string(channel)].push(newest, []byte("smessage"), channel, payload)
	}
	receivers = h.topics[channels][string(channel)].push(newest, []byte("message"), channel, payload)
	for pattern, listeners := range h.topics[patterns] {
		if glob.Match([]byte(pattern), channel, false) {
			receivers += listeners.push(newest, []byte("pmessage"), []byte(pattern), channel, payload)
		}
	}
	return receivers
}

// push encodes a message once for each protocol, and all its receivers share that.
func (a audience) push(newest uint64, parts ...[]byte) (receivers int) {
	var inRESP2, inRESP3 *clients.Message
	for s, subscription := range a {
		if subscription > newest {
			continue
		}
		message, resp3 := &inRESP2, s.session.RESP3()
		if resp3 {
			message = &inRESP3
		}
		if *message == nil {
			*message = clients.NewMessage(resp.PushMessage(resp3, parts...))
		}
		s.session.Push(*message)
		receivers++
	}
	return receivers
}
