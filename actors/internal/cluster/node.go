package cluster

import (
	"cmp"
	"net"
	"strconv"

	"github.com/troupekv/troupe/transport/bus"
)

// MaxNodes bounds what peers can make a node remember.
const MaxNodes = 16384

// FewestVoters is how many a failover needs: a majority must outlive the master.
const FewestVoters = 3

// Flags are a node's role and health.
type Flags uint32

// The flags of a node.
const (
	Myself     Flags = 1 << iota
	Master           // serves slots, or may be given some
	Replica          // copies the node named by MasterID
	Suspected        // silent towards this node: PFAIL, unless it is also Failed
	Failed           // silent towards a majority of masters: FAIL
	Handshake        // dialled but not yet answered; its ID is a placeholder
	NoAddress        // another node answers at its last address
	NoFailover       // never campaigns on its own
	Troupe           // runs Troupe, not Redis or Valkey
	Replicated       // a master that has or had a replica, and so may be given a spare one
	Foreign          // knows nothing of in-sync sets: Redis, Valkey or Troupe 0.1
	InSync           // a member of its shard's in-sync set, as far as this node has heard
	Unguarded        // a master whose shard's promise is off
	Waiting          // a master that serves nothing until it has heard from other copies or from voters
	Unsynced         // a replica without a whole copy of its shard, as far as this node has heard
	Voter            // a voter of a standalone shard
	Agrees           // has told of the same layout as this node sees, so that their planners decide alike
)

// Address is where a node can be reached.
type Address struct {
	// IP is empty on a node that has not yet learnt its own.
	IP string
	// Port and TLSPort take clients; either may be zero.
	Port, TLSPort int
	BusPort       int
	Hostname      string
}

// ClientPort returns the port for clients with or without TLS, or the other
// one if the node has no such port.
func (a Address) ClientPort(tls bool) int {
	if a.Port == 0 || tls && a.TLSPort != 0 {
		return a.TLSPort
	}
	return a.Port
}

// ClientAddr returns the address to dial for replication or migration.
func (a Address) ClientAddr(tls bool) string {
	return net.JoinHostPort(a.IP, strconv.Itoa(a.ClientPort(tls)))
}

// BusAddr returns the address to dial for the cluster bus.
func (a Address) BusAddr() string {
	return net.JoinHostPort(a.IP, strconv.Itoa(a.BusPort))
}

// Node is one member of the cluster. The nodes of a View must not be changed.
// Compare nodes of different views by ID.
type Node struct {
	ID      string
	ShardID string
	// Name is the node's cluster-announce-human-nodename.
	Name string
	Address
	// Endpoint is the host to put in redirects and CLUSTER SLOTS, following
	// cluster-preferred-endpoint-type. It is empty for unknown-endpoint.
	Endpoint string
	// ForClients overrides parts of the address for clients; see SeenBy.
	ForClients bus.ClientAddress
	// MasterID is empty for a master.
	MasterID    string
	Flags       Flags
	ConfigEpoch uint64
	// SlotCount is the number of slots that the node owns.
	SlotCount int
	// LinkKey is set on this node's master and replicas, unless they are Foreign or have yet to be heard.
	LinkKey LinkKey
	// PublicKey is set on the other members, unless they are Foreign or have yet to be heard.
	PublicKey PublicKey
	// Profile is zero if the node is Foreign or has yet to be heard. Its Layout is not kept up; see Agrees.
	bus.Profile
}

// Shape is what nodes that arrange themselves must agree on.
type Shape = bus.Shape

// PublicKey is the Ed25519 key that a node tells on the bus. With it the node
// proves its id on its client port. Each start makes a new one. The zero value is no key.
type PublicKey [32]byte

// Is reports whether the node has any of the given flags.
func (n *Node) Is(flags Flags) bool { return n.Flags&flags != 0 }

// Has reports whether any of the given facts holds of the node.
func (n *Node) Has(facts bus.State) bool { return n.State&facts != 0 }

// SeenBy returns the node with the address that it announces to a client, which has come over IPv6 or not.
func (n *Node) SeenBy(ipv6 bool) *Node {
	if n.ForClients == (bus.ClientAddress{}) {
		return n
	}
	seen, ip := *n, n.ForClients.IPv4
	if ipv6 {
		ip = n.ForClients.IPv6
	}
	if seen.IP = cmp.Or(ip, n.IP); n.Endpoint == n.IP {
		seen.Endpoint = seen.IP
	}
	seen.Port, seen.TLSPort = cmp.Or(int(n.ForClients.Port), n.Port), cmp.Or(int(n.ForClients.TLSPort), n.TLSPort)
	return &seen
}

// Redirect returns the "host:port" of a MOVED or ASK error, for a client that is connected in the given way.
func (n *Node) Redirect(tls, ipv6 bool) string {
	seen := n.SeenBy(ipv6)
	return seen.Endpoint + ":" + strconv.Itoa(seen.ClientPort(tls))
}

// OwnsSlots reports whether the node is a master with slots.
func (n *Node) OwnsSlots() bool { return n.SlotCount > 0 }

// IsGone reports whether the planner counts the node as dead. Suspicion is enough for a node
// without slots, since masters that have already forgotten it will never declare it failed.
func (n *Node) IsGone() bool { return n.Is(Failed) || n.Is(Suspected) && !n.OwnsSlots() }

// Votes reports whether the node is one of those whose majority decides failures, elections
// and leases. In a cluster they are the masters with slots; in a standalone shard, replicas too.
func (n *Node) Votes() bool { return n.OwnsSlots() || n.Is(Voter) }
