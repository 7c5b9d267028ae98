package pubsub

import (
	"strings"
	"time"
)

// CloseSubscribers closes the clients for whom a message may have been meant
// that another node published by until, and that never arrived.
func (h *Hub) CloseSubscribers(from string, sharded bool, until time.Time) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, s := range h.subscribers {
		if !s.since.After(until) && s.hearsOtherNodes(sharded) {
			s.session.Drop("it may have missed messages that node " + from + " published")
		}
	}
}

func (s *subscriber) hearsOtherNodes(sharded bool) bool {
	if sharded {
		return len(s.names[shardChannels]) > 0
	}
	for _, in := range []space{channels, patterns} {
		for name := range s.names[in] {
			if !isNodesOwn(name) {
				return true
			}
		}
	}
	return false
}

// isNodesOwn recognizes the channels and patterns of key events and invalidations, which no other node sends.
func isNodesOwn(name string) bool {
	return strings.HasPrefix(name, "__keyspace@") || strings.HasPrefix(name, "__keyevent@") ||
		strings.HasPrefix(name, "__key*") || name == "__redis__:invalidate"
}
