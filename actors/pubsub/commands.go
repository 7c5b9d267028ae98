package pubsub

import (
	"bytes"
	"errors"
	"slices"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/keyspace/glob"
	"github.com/troupekv/troupe/plugins"
)

// maxSubscriptions bounds what one client can make the node keep.
const maxSubscriptions = 1 << 20

var errNoConnection = errors.New("only a client's connection can subscribe")

func (h *Hub) commands() []plugins.Command {
	const query = plugins.PubSub | plugins.Loading | plugins.Stale
	const listen, publish = query | plugins.NoScript, query | plugins.Fast | plugins.MayWrite
	routed := plugins.AllKeys(plugins.NotKey)
	return []plugins.Command{
		{Name: "subscribe", Syntax: "channel [channel ...]", Arity: -2, Flags: listen, Run: h.subscribe(channels),
			Summary: "Listens to channels."},
		{Name: "psubscribe", Syntax: "pattern [pattern ...]", Arity: -2, Flags: listen, Run: h.subscribe(patterns),
			Summary: "Listens to the channels that match glob patterns."},
		{Name: "ssubscribe", Syntax: "shardchannel [shardchannel ...]", Arity: -2, Flags: listen, Keys: routed,
			Run: h.subscribe(shardChannels), Summary: "Listens to channels of one slot, for as long as this shard has it."},
		{Name: "unsubscribe", Syntax: "[channel [channel ...]]", Arity: -1, Flags: listen, Run: h.unsubscribe(channels),
			Summary: "Stops listening to some channels, or to all."},
		{Name: "punsubscribe", Syntax: "[pattern [pattern ...]]", Arity: -1, Flags: listen, Run: h.unsubscribe(patterns),
			Summary: "Stops listening to some patterns, or to all."},
		{Name: "sunsubscribe", Syntax: "[shardchannel [shardchannel ...]]", Arity: -1, Flags: listen, Keys: routed,
			Run: h.unsubscribe(shardChannels), Summary: "Stops listening to some shard channels, or to all."},
		{Name: "publish", Syntax: "channel message", Arity: 3, Flags: publish, Run: h.publish(false),
			Summary: "Sends a message to subscribers on every node, and counts those on this one."},
		{Name: "spublish", Syntax: "shardchannel message", Arity: 3, Flags: publish, Keys: plugins.FirstKey(plugins.NotKey),
			Run: h.publish(true), Summary: "Sends a message to subscribers in the channel's shard, and counts those on this node."},
		{Name: "pubsub", Summary: "Inspects this node's subscriptions.", Subcommands: []plugins.Command{
			{Name: "channels", Syntax: "[pattern]", Arity: -2, Flags: query, Run: h.listNames(channels),
				Summary: "Lists the channels that have subscribers."},
			{Name: "shardchannels", Syntax: "[pattern]", Arity: -2, Flags: query, Run: h.listNames(shardChannels),
				Summary: "Lists the shard channels that have subscribers."},
			{Name: "numsub", Syntax: "[channel [channel ...]]", Arity: -2, Flags: query, Run: h.countSubscribers(channels),
				Summary: "Counts the subscribers of channels."},
			{Name: "shardnumsub", Syntax: "[shardchannel [shardchannel ...]]", Arity: -2, Flags: query,
				Run: h.countSubscribers(shardChannels), Summary: "Counts the subscribers of shard channels."},
			{Name: "numpat", Arity: 2, Flags: query, Run: h.countPatterns, Summary: "Counts the patterns that have subscribers."},
		}},
	}
}

// changing runs change on the calling client's subscriptions.
func (h *Hub) changing(c plugins.Call, change func(*subscriber) error) error {
	client := clients.Of(c)
	if client == nil {
		return errNoConnection
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	// No message may follow the confirmation that its channel is closed.
	if !client.InTransaction() {
		client.FlushPushes(c.Reply())
	}
	return change(h.subscriberOf(client))
}

func (h *Hub) subscribe(in space) plugins.Handler {
	return func(c plugins.Call) error {
		return h.changing(c, func(s *subscriber) error {
			names := c.Args()[1:]
			if len(s.names[in])+len(names) > maxSubscriptions {
				// Returning the error would take back the messages that were just flushed.
				c.Reply().Error("ERR too many subscriptions on one connection")
				return nil
			}
			// Asked again under the hub's lock, a change of rights either comes first or sees these names.
			if err := c.Permitted(c.Args()); err != nil {
				c.Reply().Error(plugins.ErrorText(err))
				return nil
			}
			for _, name := range names {
				s.add(in, string(name))
				s.confirm(c.Reply(), in, "subscribe", name)
			}
			return nil
		})
	}
}

func (h *Hub) unsubscribe(in space) plugins.Handler {
	return func(c plugins.Call) error {
		return h.changing(c, func(s *subscriber) error {
			names := slices.Clone(c.Args()[1:])
			if len(names) == 0 {
				for _, name := range s.list(in) {
					names = append(names, []byte(name))
				}
			}
			for _, name := range names {
				s.remove(in, string(name))
				s.confirm(c.Reply(), in, "unsubscribe", name)
			}
			if len(names) == 0 {
				s.confirm(c.Reply(), in, "unsubscribe", nil)
			}
			return nil
		})
	}
}

func (h *Hub) publish(sharded bool) plugins.Handler {
	return func(c plugins.Call) error {
		r, channel, payload := exec.RunnerOf(c), c.Args()[1], c.Args()[2]
		if c.Replaying() && h.data.Exec.Refusal(exec.Loading) != nil {
			c.Reply().Int(0) // The append-only file has it only because replicas share that stream.
			return nil
		}
		if exec.ReplicateMessage(c); r.MayTellAtOnce() {
			c.Reply().Int(int64(h.Deliver(channel, payload, sharded)))
			if !c.Replaying() {
				h.forward(channel, payload, sharded)
			}
			return nil
		}
		c.Reply().Int(int64(h.deliverAfterCommit(r, channel, payload, sharded)))
		if !c.Replaying() {
			channel, payload := bytes.Clone(channel), bytes.Clone(payload)
			r.AfterCommit(len(channel)+len(payload), func() { h.forward(channel, payload, sharded) })
		}
		return nil
	}
}

func (h *Hub) listNames(in space) plugins.Handler {
	return func(c plugins.Call) error {
		args := c.Args()
		if len(args) > 3 {
			return plugins.ErrWrongArity
		}
		var names []string
		h.mu.RLock()
		defer h.mu.RUnlock()
		for name := range h.topics[in] {
			if len(args) == 2 || glob.Match(args[2], []byte(name), false) {
				names = append(names, name)
			}
		}
		c.Reply().Strings(names...)
		return nil
	}
}

func (h *Hub) countSubscribers(in space) plugins.Handler {
	return func(c plugins.Call) error {
		names := c.Args()[2:]
		h.mu.RLock()
		defer h.mu.RUnlock()
		c.Reply().Array(2 * len(names))
		for _, name := range names {
			c.Reply().Bulk(name)
			c.Reply().Int(int64(len(h.topics[in][string(name)])))
		}
		return nil
	}
}

func (h *Hub) countPatterns(c plugins.Call) error {
	h.mu.RLock()
	defer h.mu.RUnlock()
	c.Reply().Int(int64(len(h.topics[patterns])))
	return nil
}
