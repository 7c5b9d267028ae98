// Package news is what a heartbeat tells of third nodes, and what its receiver makes
// of that: the gossip entries, and the bans that spread CLUSTER FORGET.
//
// The gossip actor decides when heartbeats leave. This is a library, because
// topology fills a pong in the same step that applies the ping.
package news

import (
	"math/rand/v2"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// SampleSize is how many nodes a routine heartbeat tells of: a tenth, and at least three.
// Three are enough for a peer that knows them all, since it can learn only of a new address.
func SampleSize(nodes int, peerKnowsAll bool) int {
	const least = 3
	if peerKnowsAll {
		return least
	}
	return max(nodes/10, least)
}

// Sample picks up to size nodes among those that are wanted.
func Sample[N comparable](random *rand.Rand, all []N, size int, wanted func(N) bool) []N {
	picked, start := make([]N, 0, size), random.IntN(len(all))
	for i := 0; i < len(all) && len(picked) < size; i++ {
		if n := all[(start+i)%len(all)]; wanted(n) {
			picked = append(picked, n)
		}
	}
	return picked
}

// Of returns the entry about a node. tls puts its TLS port first.
func Of(n *cluster.Node, pingSent, pongReceived time.Time, tls bool) bus.Gossip {
	entry := bus.Gossip{
		ID: n.ID, IP: n.IP, BusPort: uint16(n.BusPort), Flags: n.Flags.Wire(),
		PingSent: seconds(pingSent), PongReceived: seconds(pongReceived),
	}
	// Redis and Valkey copy a newcomer's flags, and later see it as a replica
	// only if it was a master or one before. Else they would never vote for it.
	if !n.Is(cluster.Replica) {
		entry.Flags |= bus.Master
	}
	entry.Port, entry.OtherPort = n.WirePorts(tls)
	return entry
}

func seconds(t time.Time) uint32 {
	if t.IsZero() {
		return 0
	}
	return uint32(t.Unix())
}

// Address returns where an entry says that its node is, and false if its sender does not know.
func Address(entry *bus.Gossip, tls bool) (cluster.Address, bool) {
	known := entry.Flags&(bus.NoAddress|bus.Handshake) == 0 && entry.IP != ""
	return cluster.WireAddress(entry.IP, entry.Port, entry.OtherPort, entry.BusPort, tls), known
}

// InTouch reports whether an entry's sender reaches the node at that address.
func InTouch(entry *bus.Gossip) bool {
	return entry.Flags&(bus.Suspected|bus.Failed) == 0 && entry.PingSent == 0 && entry.PongReceived != 0
}
