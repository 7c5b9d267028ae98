// Package pubsub is publish and subscribe: channels, patterns, shard channels
// and keyspace notifications.
//
// A message is pushed to each subscriber's session, which never blocks: a
// subscriber that falls behind is closed by its output limit. So is one that
// may have missed a message from another node: none misses one without knowing.
package pubsub

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/mailbox"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
	"github.com/troupekv/troupe/transport/resp"
)

// subscriptionCost is about what a subscription takes beside its name.
const subscriptionCost = 256

// space is one of the three kinds of subscription.
type space int

const (
	channels space = iota
	patterns
	shardChannels
	spaces
)

// word returns the space's form of "subscribe" or "unsubscribe".
func (s space) word(base string) string { return [spaces]string{"", "p", "s"}[s] + base }

// Hub is the actor that holds a node's subscriptions. Commands reach them under a
// lock and not in its turns, so that clients publish in parallel.
type Hub struct {
	data *data.Plane
	// forward sends a message to the other nodes.
	forward func(channel, payload []byte, sharded bool)
	events  events
	mailbox mailbox.Mailbox
	// reviewDue is set while a slotsMoved waits, so that there is never more than one.
	reviewDue atomic.Bool

	mu          sync.RWMutex
	topics      [spaces]map[string]audience
	subscribers map[clients.Conn]*subscriber
	// subscriptions counts all that were ever made.
	subscriptions uint64
}

// audience is a topic's subscribers, each with the number of its subscription.
type audience map[*subscriber]uint64

// subscriber is one session's subscriptions, guarded by the hub's lock.
type subscriber struct {
	hub     *Hub
	session clients.Conn
	names   [spaces]map[string]struct{}
	// since is when the session first subscribed.
	since time.Time
}

// NewHub returns a hub whose published messages also go to forward.
func NewHub(e *data.Plane, forward func(channel, payload []byte, sharded bool)) *Hub {
	h := &Hub{data: e, forward: forward, subscribers: map[clients.Conn]*subscriber{}}
	for s := range h.topics {
		h.topics[s] = map[string]audience{}
	}
	return h
}

// Manifest declares the commands, notify-keyspace-events and the INFO fields.
func (h *Hub) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name: "pubsub", Commands: h.commands(),
		Settings: []setting.Key{{Name: "notify-keyspace-events", Value: &h.events.wanted, Apply: h.followEvents,
			Doc: "Which changes to keys are published on this node: K or E for the channels, and letters of Ag$lshzxetdmn for the events."}},
		Info: []plugins.InfoSection{{Name: "Stats", Fields: func(add func(name, value string)) {
			h.mu.RLock()
			defer h.mu.RUnlock()
			for s, name := range [spaces]string{"pubsub_channels", "pubsub_patterns", "pubsubshard_channels"} {
				add(name, strconv.Itoa(len(h.topics[s])))
			}
		}}},
	}
}

// Start applies notify-keyspace-events.
func (h *Hub) Start(plugins.Host) error { return h.followEvents() }

// Subscriptions returns what a session listens to: its channels, shard channels included, and its patterns.
func (h *Hub) Subscriptions(of clients.Conn) (names, globs []string) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	s := h.subscribers[of]
	if s == nil {
		return nil, nil
	}
	return append(s.list(channels), s.list(shardChannels)...), s.list(patterns)
}

func (h *Hub) subscriberOf(client clients.Conn) *subscriber {
	s := h.subscribers[client]
	if s == nil {
		s = &subscriber{hub: h, session: client, since: time.Now()}
		h.subscribers[client] = s
		client.Attach(s)
	}
	return s
}

// Release ends every subscription.
func (s *subscriber) Release() {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	for in, names := range s.names {
		for name := range names {
			s.remove(space(in), name)
		}
	}
	delete(s.hub.subscribers, s.session)
}

func (s *subscriber) list(in space) []string { return slices.Sorted(maps.Keys(s.names[in])) }

func (s *subscriber) add(in space, name string) {
	topics := s.hub.topics[in]
	if topics[name] == nil {
		topics[name] = audience{}
	}
	if s.names[in] == nil {
		s.names[in] = map[string]struct{}{}
	}
	if _, has := topics[name][s]; !has {
		s.hub.subscriptions++
		topics[name][s], s.names[in][name] = s.hub.subscriptions, struct{}{}
		s.session.Charge(len(name) + subscriptionCost)
	}
	s.report()
}

func (s *subscriber) remove(in space, name string) {
	topics := s.hub.topics[in]
	if delete(topics[name], s); len(topics[name]) == 0 {
		delete(topics, name)
	}
	if _, has := s.names[in][name]; has {
		delete(s.names[in], name)
		s.session.Charge(-len(name) - subscriptionCost)
	}
	s.report()
}

func (s *subscriber) report() {
	s.session.SetSubscriptions(len(s.names[channels]), len(s.names[patterns]), len(s.names[shardChannels]))
}

// confirm writes the answer to one name of a command that subscribes or unsubscribes. name may be nil.
func (s *subscriber) confirm(out *resp.Writer, in space, verb string, name []byte) {
	out.Push(3)
	out.BulkString(in.word(verb))
	if name == nil {
		out.Null()
	} else {
		out.Bulk(name)
	}
	if in == shardChannels {
		out.Int(int64(len(s.names[shardChannels])))
	} else {
		out.Int(int64(len(s.names[channels]) + len(s.names[patterns])))
	}
}
