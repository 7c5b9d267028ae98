package control

import (
	"cmp"
	"math"
	"net/netip"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins/setting"
	"github.com/troupekv/troupe/transport/bus"
)

// Settings are the cluster-* keys that the control plane owns.
type Settings struct {
	Enabled                   *setting.Bool
	ReplicaOf                 *setting.String
	ConfigFile                *setting.String
	Port                      *setting.Int
	NodeTimeout               *setting.Int
	Seeds                     *setting.String
	Shards, Replicas          *setting.Int
	SlotsPerMove, Priority    *setting.Int
	Zone                      *setting.String
	Leave                     *setting.Bool
	ForgetAfter               *setting.Int
	RequireFullCoverage       *setting.Bool
	AllowReadsWhenDown        *setting.Bool
	AllowPubSubWhenDown       *setting.Bool
	FastFailover              *setting.Bool
	TrustRestoredData         *setting.Bool
	ReplicaNoFailover         *setting.Bool
	ReplicaValidityFactor     *setting.Int
	MigrationBarrier          *setting.Int
	AllowReplicaMigration     *setting.Bool
	LinkSendBufferLimit       *setting.Int
	AnnounceIP                *setting.String
	AnnouncePort              *setting.Int
	AnnounceTLSPort           *setting.Int
	AnnounceBusPort           *setting.Int
	AnnounceHostname          *setting.String
	AnnounceName              *setting.String
	ClientIPv4, ClientIPv6    *setting.String
	ClientPort, ClientTLSPort *setting.Int
	PreferredEndpoint         *setting.Enum
	PingInterval              *setting.Int
	ReplicaAck                *setting.Enum
	ReplicaAckTimeout         *setting.Int

	// changed and isOpen are set by Open, before CONFIG SET can run.
	changed func() error
	isOpen  bool
}

// NewSettings returns the keys at their defaults.
func NewSettings() *Settings {
	port := func() *setting.Int { return setting.NewInt(0, 0, math.MaxUint16) }
	return &Settings{
		Enabled:               setting.NewBool(true),
		ReplicaOf:             setting.NewString("", func(text string) error { _, err := parseMaster(text); return err }),
		ConfigFile:            setting.NewString("nodes.conf", validFileName),
		Port:                  port(),
		NodeTimeout:           setting.NewInt(15000, 1, math.MaxInt32),
		Seeds:                 setting.NewString("", validSeeds),
		Replicas:              setting.NewInt(0, 0, bus.MaxVoters-1),
		Shards:                setting.NewInt(0, 0, hashslot.Count),
		SlotsPerMove:          setting.NewInt(256, 1, hashslot.Count),
		Priority:              setting.NewInt(100, 0, math.MaxInt32),
		Zone:                  setting.NewString("", validZone),
		Leave:                 setting.NewBool(false),
		ForgetAfter:           setting.NewInt(600_000, 0, math.MaxInt32),
		RequireFullCoverage:   setting.NewBool(true),
		AllowReadsWhenDown:    setting.NewBool(false),
		AllowPubSubWhenDown:   setting.NewBool(true),
		FastFailover:          setting.NewBool(true),
		TrustRestoredData:     setting.NewBool(false),
		ReplicaNoFailover:     setting.NewBool(false),
		ReplicaValidityFactor: setting.NewInt(10, 0, math.MaxInt32),
		MigrationBarrier:      setting.NewInt(1, 0, math.MaxInt32),
		AllowReplicaMigration: setting.NewBool(true),
		LinkSendBufferLimit:   setting.NewBytes(0, 0, math.MaxInt64),
		AnnounceIP:            setting.NewString("", validAnnouncedIP),
		AnnouncePort:          port(),
		AnnounceTLSPort:       port(),
		AnnounceBusPort:       port(),
		AnnounceHostname:      setting.NewString("", validHostname),
		AnnounceName:          setting.NewString("", validNodeName),
		ClientIPv4:            setting.NewString("", validIP("IPv4", netip.Addr.Is4)),
		ClientIPv6:            setting.NewString("", validIP("IPv6", netip.Addr.Is6)),
		ClientPort:            port(),
		ClientTLSPort:         port(),
		PreferredEndpoint:     setting.NewEnum("ip", "ip", "hostname", "unknown-endpoint"),
		PingInterval:          setting.NewInt(0, 0, math.MaxInt32),
		ReplicaAck:            setting.NewEnum("in-sync", "in-sync", "none"),
		ReplicaAckTimeout:     setting.NewInt(500, 10, math.MaxInt32),
		changed:               func() error { return nil },
	}
}

// Keys declares the settings.
func (s *Settings) Keys() []setting.Key {
	keys := []setting.Key{
		{Name: "cluster-enabled", Value: s.Enabled, Immutable: true, Doc: "Whether the node is a member of a cluster. With no, it is a standalone server."},
		{Name: "replicaof", Aliases: []string{"slaveof"}, Value: s.ReplicaOf, Immutable: true, Multi: true,
			Doc: "The host and port of the server that a standalone node replicates. REPLICAOF changes it."},
		{Name: "cluster-config-file", Value: s.ConfigFile, Immutable: true, Doc: "The file in dir where the node keeps its id and its picture of the cluster."},
		{Name: "cluster-port", Value: s.Port, Immutable: true, Doc: "The port of the cluster bus; 0 means the client port plus 10000."},
		{Name: "cluster-node-timeout", Value: s.NodeTimeout, Doc: "Milliseconds of silence after which a node is suspected; less than 250 acts as 250."},
		{Name: "cluster-seeds", Value: s.Seeds, Multi: true, Doc: "Bus addresses (host:port) at which to look for known nodes that cannot be reached, and for those of a cluster that runs itself."},
		{Name: "cluster-shards", Value: shapeKey{s.Shards, s, s.checkShards},
			Doc: "Has nodes with the same cluster-seeds form and run a cluster of this many shards; 0 leaves that to an operator. A change reaches all nodes."},
		{Name: "cluster-replicas", Value: shapeKey{s.Replicas, s, s.checkReplicas},
			Doc: "How many replicas each shard of a cluster that runs itself has. Standalone nodes that have it form one shard, and take it only at start."},
		{Name: "cluster-slots-per-move", Value: s.SlotsPerMove, Doc: "How many slots a cluster that runs itself moves at a time."},
		{Name: "cluster-leave", Value: s.Leave, PerNode: true, Doc: "Has a cluster that runs itself move this node's copy to a spare, and give it no other."},
		{Name: "availability-zone", Value: s.Zone, PerNode: true,
			Doc: "What fails together with this node. A cluster that runs itself spreads copies over zones. HELLO and INFO show it to clients."},
		{Name: "replica-priority", Aliases: []string{"slave-priority"}, Value: s.Priority, PerNode: true,
			Doc: "With cluster-shards, in a standalone shard and for Sentinel, the lowest number is preferred as master, and 0 is never promoted."},
		{Name: "cluster-forget-after", Value: s.ForgetAfter,
			Doc: "Milliseconds after which a cluster that runs itself, or a standalone shard, forgets a dead node that has been replaced."},
		{Name: "cluster-require-full-coverage", Value: s.RequireFullCoverage, Doc: "Refuse all keys while any slot has no healthy owner."},
		{Name: "cluster-allow-reads-when-down", Value: s.AllowReadsWhenDown, Doc: "Serve reads while the cluster is down."},
		{Name: "cluster-allow-pubsubshard-when-down", Value: s.AllowPubSubWhenDown, Doc: "Serve shard channels while the cluster is down."},
		{Name: "cluster-fast-failover", Value: s.FastFailover, Doc: "Suspect a node at once when its link closes and it refuses a new one."},
		{Name: "cluster-trust-restored-data", Value: s.TrustRestoredData, Immutable: true, Doc: "Start as master with the data on disk even if a replica has newer data."},
		{Name: "cluster-replica-no-failover", Aliases: []string{"cluster-slave-no-failover"}, Value: s.ReplicaNoFailover, Doc: "Never replace the master unless told to."},
		{Name: "cluster-replica-validity-factor", Aliases: []string{"cluster-slave-validity-factor"}, Value: s.ReplicaValidityFactor, Doc: "Node timeouts without its master after which a replica is too stale to campaign; 0 means never."},
		{Name: "cluster-migration-barrier", Value: s.MigrationBarrier, Doc: "Replicas that a master keeps before one may move to a master that has none."},
		{Name: "cluster-allow-replica-migration", Value: s.AllowReplicaMigration, Doc: "Let this node move to another shard on its own."},
		{Name: "cluster-link-sendbuf-limit", Value: s.LinkSendBufferLimit, Doc: "Bytes that may wait on one bus link before it is closed; 0 means 256 MB."},
		{Name: "cluster-announce-ip", Value: s.AnnounceIP, PerNode: true, Doc: "The IP address that this node gives to others."},
		{Name: "cluster-announce-port", Value: s.AnnouncePort, PerNode: true, Doc: "The client port that this node gives to others."},
		{Name: "cluster-announce-tls-port", Value: s.AnnounceTLSPort, PerNode: true, Doc: "The TLS client port that this node gives to others."},
		{Name: "cluster-announce-bus-port", Value: s.AnnounceBusPort, PerNode: true, Doc: "The bus port that this node gives to others."},
		{Name: "cluster-announce-client-ipv4", Value: s.ClientIPv4, PerNode: true, Doc: "The address that is given to clients which come over IPv4, if it is not the one for other nodes."},
		{Name: "cluster-announce-client-ipv6", Value: s.ClientIPv6, PerNode: true, Doc: "The same for clients which come over IPv6."},
		{Name: "cluster-announce-client-port", Value: s.ClientPort, PerNode: true, Doc: "The port that is given to clients, if it is not the one for other nodes."},
		{Name: "cluster-announce-client-tls-port", Value: s.ClientTLSPort, PerNode: true, Doc: "The same for clients with TLS."},
		{Name: "cluster-announce-hostname", Value: s.AnnounceHostname, PerNode: true, Doc: "The host name that this node gives to clients."},
		{Name: "cluster-announce-human-nodename", Value: s.AnnounceName, PerNode: true, Doc: "A name for this node in the logs of others."},
		{Name: "cluster-preferred-endpoint-type", Value: s.PreferredEndpoint, Doc: "What redirects name: ip, hostname or unknown-endpoint."},
		{Name: "cluster-ping-interval", Value: s.PingInterval, Doc: "Milliseconds between pings to each node; 0 derives it from the node timeout."},
		{Name: "replica-ack", Value: s.ReplicaAck, Doc: "Whom a master's replies wait for: its in-sync replicas, or none, as in Redis, where a failover can undo them."},
		{Name: "replica-ack-timeout", Value: s.ReplicaAckTimeout, Doc: "Milliseconds for which a replica may hold up replies before it leaves the in-sync set."},
	}
	for i := range keys {
		if !keys[i].Immutable {
			keys[i].Apply = func() error { return s.changed() }
		}
	}
	return keys
}

// Timeout returns cluster-node-timeout. Redis takes values down to 1 ms, and
// survives them because it looks at the clock only ten times a second.
func (s *Settings) Timeout() time.Duration {
	const shortest = 250 * time.Millisecond
	return max(time.Duration(s.NodeTimeout.Get())*time.Millisecond, shortest)
}

// config returns the machines' settings for a node with the given options.
func (s *Settings) config(o Options) msg.Config {
	announced := func(key *setting.Int, actual int) int { return cmp.Or(int(key.Get()), actual) }
	master, _ := parseMaster(s.ReplicaOf.Get()) // The setting has checked it.
	shape := s.shape(o.Databases)
	plans := shape != cluster.Shape{}
	return msg.Config{
		ReplicaOf: master, Standalone: !s.Enabled.Get(), Shape: shape,
		ForgetAfter:  time.Duration(s.ForgetAfter.Get()) * time.Millisecond,
		SlotsPerMove: int(s.SlotsPerMove.Get()), Zone: s.Zone.Get(), Priority: uint32(s.Priority.Get()), Leaving: s.Leave.Get(),
		NodeTimeout:  s.Timeout(),
		PingInterval: time.Duration(s.PingInterval.Get()) * time.Millisecond,
		Announce: cluster.Address{
			IP: s.AnnounceIP.Get(), Hostname: s.AnnounceHostname.Get(),
			Port:    announced(s.AnnouncePort, o.Port),
			TLSPort: announced(s.AnnounceTLSPort, o.TLSPort),
			BusPort: announced(s.AnnounceBusPort, o.BusPort),
		},
		ForClients: bus.ClientAddress{
			IPv4: s.ClientIPv4.Get(), IPv6: s.ClientIPv6.Get(), Port: uint16(s.ClientPort.Get()), TLSPort: uint16(s.ClientTLSPort.Get()),
		},
		Name: s.AnnounceName.Get(), PublicKey: o.PublicKey, TLS: o.TLS, Endpoint: s.PreferredEndpoint.Get(),
		HasSeeds:              s.Seeds.Get() != "",
		RequireFullCoverage:   s.RequireFullCoverage.Get(),
		FastFailover:          s.FastFailover.Get(),
		TrustRestoredData:     s.TrustRestoredData.Get(),
		NoFailover:            s.ReplicaNoFailover.Get() || plans && s.Priority.Get() == 0,
		AllowReplicaMigration: s.AllowReplicaMigration.Get() && shape.Shards == 0, // The planner does that.
		MigrationBarrier:      int(s.MigrationBarrier.Get()),
		AckNone:               s.ReplicaAck.Get() == "none",
		AckTimeout:            time.Duration(s.ReplicaAckTimeout.Get()) * time.Millisecond,
		ValidityFactor:        int(s.ReplicaValidityFactor.Get()),
	}
}
