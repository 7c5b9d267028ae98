// Package tcpbus carries the cluster bus over raw TCP, exactly as Redis and
// Valkey do, so that a node can be a member of one of their clusters. A link is
// one connection, shared by both classes of frames.
package tcpbus

import (
	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/internal/link"
)

// New returns a transport that uses raw TCP.
func New(opts transport.Options) transport.Transport {
	return link.NewDirect(opts, link.TCP{})
}
