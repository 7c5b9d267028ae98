package node

import (
	"net"
	"time"

	"github.com/troupekv/troupe/actors/control"
	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/config"
	"github.com/troupekv/troupe/actors/internal/server/debugging"
	"github.com/troupekv/troupe/actors/internal/server/feed"
	"github.com/troupekv/troupe/actors/internal/server/hotspots"
	"github.com/troupekv/troupe/actors/internal/server/latency"
	"github.com/troupekv/troupe/actors/internal/server/logging"
	"github.com/troupekv/troupe/actors/internal/server/monitor"
	"github.com/troupekv/troupe/actors/internal/server/process"
	"github.com/troupekv/troupe/actors/internal/server/secure"
	"github.com/troupekv/troupe/actors/internal/server/tracking"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/actors/memory"
	"github.com/troupekv/troupe/actors/persistence"
	"github.com/troupekv/troupe/actors/session"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/basics"
	"github.com/troupekv/troupe/plugins/keys"
)

// assemble builds a node and registers its parts, without reading the
// configuration or touching anything outside the process. The node is never
// nil, and must be closed.
func assemble(options Options) (*Node, error) {
	n := &Node{
		options: options, settings: newSettings(), config: config.NewRegistry(),
		clusterSettings: control.NewSettings(),
		started:         time.Now(), runID: commitlog.NewID(),
	}
	n.workers = workers.NewRegistry(n.stop)
	n.life = n.workers.Of("node").Context()
	n.output = logging.NewOutput(options.Log, n.roleName)
	n.log, n.tls = n.output.Logger(), secure.New(n.settings.dir.Resolve)
	n.onClose(n.output.Close)
	n.service = process.NewService(n.log)
	n.descriptors = process.Descriptors{Limit: process.DescriptorLimit(), Peers: func() int { return len(n.data.View().Nodes()) - 1 }}
	for _, listener := range []net.Listener{options.Listener, options.BusListener, options.HTTPListener} {
		if listener != nil {
			n.onClose(func() { listener.Close() })
		}
	}
	n.data = data.New(exec.Options{
		KeyEffects:          keys.Effects{},
		Logger:              n.log.Named("slots"),
		AllowReadsWhenDown:  n.clusterSettings.AllowReadsWhenDown,
		AllowPubSubWhenDown: n.clusterSettings.AllowPubSubWhenDown,
		Lease:               func(now time.Time) bool { return n.control.LeaseValid(now) },
		Unreplaced:          func(now time.Time) <-chan struct{} { return n.control.Unreplaced(now) },
		InDoubt:             func(slot int) <-chan struct{} { return n.migration.InDoubt(slot) },
		Fatal:               n.stop,
	}, n.settings.backlogSize.Get, n.workers.Of("node/slots"))
	n.AdvanceClock(options.ClockAhead)
	n.onClose(n.data.Close)
	n.onClose(n.workers.Stop)
	n.sessions = session.NewServer(n.data, n.log.Named("sessions"), n.workers.Of("node/sessions"))
	n.sessions.Zone = n.clusterSettings.Zone.Get
	n.persistence, n.shutdown = persistence.New(n.workers.Of("node/journal")), newShutdown(n)
	n.memory = memory.New(n.data)
	n.onResetStats(n.data.Counters.Reset)
	n.onResetStats(n.sessions.ResetStats)
	n.guests = newGuests(n)
	n.relay, n.feeds = n.newRelay(), feed.New(n.data)
	n.hub = n.newHub()
	n.acl, n.sentinel = n.newACL(), n.newSentinel()
	n.web, n.clusterwide = n.newWeb(), n.newClusterwide()
	n.sandbox = n.newSandbox()
	n.replication = n.newReplication()
	n.migration = n.newMigration()

	if err := n.addParts(true, n.services()...); err != nil {
		return n, err
	}
	if err := n.addParts(false, options.Plugins...); err != nil {
		return n, err
	}
	for _, p := range n.parts {
		if err := n.register(p); err != nil {
			return n, err
		}
	}
	n.data.Commands.AddForReplay("keys", keys.Effects{}.Commands()...)
	for _, spec := range n.data.Commands.All() {
		n.intercept(spec)
	}
	return n, n.checkMetrics()
}

// services lists the node's own parts, in the order in which they start.
func (n *Node) services() []plugins.Plugin {
	return []plugins.Plugin{
		declared(n.serverManifest()),
		n.guests,
		n.relay,
		n.feeds,
		sessionService{n.sessions},
		n.acl,
		n.clusterwide,
		n.sandbox,
		persistenceService{n.persistence, n},
		n.memory,
		n.shutdown,
		declared{Name: "cluster", Commands: control.Commands(func() *control.Plane { return n.control }), Intercept: n.onlyInACluster},
		n.sentinel,
		&debugging.Service{Data: n.data, ExpiryPaused: &n.sweeper.Paused},
		pubsubService{n.hub, n},
		tracking.NewTable(n.data, n.sessions),
		n.newStats(),
		latency.New(n.data),
		hotspots.New(n.data),
		monitor.Service{Data: n.data},
		n.newAbout(),
		basics.Plugin{Version: Version},
		n.replication, // It must load after the data.
		n.migration,
	}
}

// sessionService hides the server's Spawn and Close from the node's parts, since spawn calls those at other times.
type sessionService struct{ server *session.Server }

func (s sessionService) Manifest() plugins.Manifest    { return s.server.Manifest() }
func (s sessionService) Start(host plugins.Host) error { return s.server.Start(host) }

// declared is a service that is nothing but its Manifest.
type declared plugins.Manifest

func (d declared) Manifest() plugins.Manifest { return plugins.Manifest(d) }
