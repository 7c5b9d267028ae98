// Package node runs a Troupe node: it reads the configuration, registers the
// plugins, and starts the tree of actors.
//
// [Main] is a whole program. [Start] runs a node inside another program or a
// test; one process can run many, each with plugins of its own.
package node

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/control"
	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/server/acl"
	"github.com/troupekv/troupe/actors/internal/server/clusterwide"
	"github.com/troupekv/troupe/actors/internal/server/config"
	"github.com/troupekv/troupe/actors/internal/server/feed"
	"github.com/troupekv/troupe/actors/internal/server/hosting"
	"github.com/troupekv/troupe/actors/internal/server/logging"
	"github.com/troupekv/troupe/actors/internal/server/process"
	"github.com/troupekv/troupe/actors/internal/server/relay"
	"github.com/troupekv/troupe/actors/internal/server/sandbox"
	"github.com/troupekv/troupe/actors/internal/server/secure"
	"github.com/troupekv/troupe/actors/internal/server/sentinel"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/actors/memory"
	"github.com/troupekv/troupe/actors/migration"
	"github.com/troupekv/troupe/actors/node/version"
	"github.com/troupekv/troupe/actors/persistence"
	"github.com/troupekv/troupe/actors/pubsub"
	"github.com/troupekv/troupe/actors/replication"
	"github.com/troupekv/troupe/actors/session"
	"github.com/troupekv/troupe/actors/slot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport"
)

// Version is Troupe's release. [version.Build] tells its builds apart.
const Version = version.Release

// Options configures a node.
type Options struct {
	// Args is a command line without the program's name: an optional
	// configuration file, then "--name value" flags.
	Args []string
	// Plugins are the node's own instances, such as standard.Plugins().
	Plugins []plugins.Plugin
	// Log gets the log unless logfile is set. Nil means standard output.
	Log io.Writer

	// These listeners, if set, are served in place of binding port, cluster-port
	// and http-port. The node closes them, also if it fails to start.
	Listener, BusListener, HTTPListener net.Listener
	// WrapBus, if set, may put a layer around the cluster bus, such as injected faults.
	WrapBus func(transport.Transport, transport.Options) transport.Transport
	// Dial, if set, makes the connections of replication and migration.
	Dial func(ctx context.Context, addr string) (net.Conn, error)
	// BootID, if set, names this start of the machine in place of the system's
	// own id. A test changes it to tell a node that the machine has restarted.
	BootID string
	// ClockAhead is as [Node.AdvanceClock] before the node loads or serves anything.
	ClockAhead time.Duration

	// environ holds the variables that may set keys.
	environ []string
	// tunePersistence lets tests put faults into the file system.
	tunePersistence func(*persistence.Options)
}

// Node is a running node.
type Node struct {
	options  Options
	settings settings
	tls      *secure.TLS
	config   *config.Registry
	output   *logging.Output
	log      hclog.Logger
	started  time.Time
	runID    string
	notices  []string
	// firstSecret is cluster-secret at the start, and hasSecretFiles tells that some key comes from a file.
	firstSecret    string
	hasSecretFiles bool

	service     *process.Service
	descriptors process.Descriptors

	// parts are the node's own services and then its plugins, in the order in which they start.
	parts     []*part
	observers []viewObserver

	data            *data.Plane
	sessions        *session.Server
	memory          *memory.Keeper
	guests          *guests
	relay           *relay.Relay
	sandbox         *sandbox.Service
	feeds           *feed.Service
	hub             *pubsub.Hub
	acl             *acl.Service
	clusterwide     *clusterwide.Service
	sentinel        *sentinel.Service
	replication     *replication.Replication
	migration       *migration.Migration
	sweeper         slot.Sweeper
	clusterSettings *control.Settings
	control         *control.Plane
	persistence     *persistence.Keeper
	shutdown        *shutdown
	// joined is set once the control plane runs.
	joined        atomic.Bool
	closeControl  func()
	tree          *tree
	listeners     []net.Listener
	web           *hosting.Web
	webListeners  []net.Listener
	busy          busy
	statResetters []func()
	// undo holds what Close must do, in reverse order.
	undo []func()

	workers *workers.Registry
	// life ends when the node wants to stop.
	life      context.Context
	stopOnce  sync.Once
	cause     error
	closeOnce sync.Once
}

// Start starts a node, and returns once it has loaded its data and serves.
// An error is one line that names the cause.
func Start(options Options) (*Node, error) {
	n, err := assemble(options)
	if err == nil {
		err = n.start()
	}
	if err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// Addr is the address at which the node accepts clients: over TLS if port is 0.
func (n *Node) Addr() string { return n.listeners[0].Addr().String() }

// ID is the node's permanent id in the cluster.
func (n *Node) ID() string { return n.data.View().Myself().ID }

// Done is closed when the node wants to stop: after SHUTDOWN, a fatal error or
// Close. The owner then calls Close.
func (n *Node) Done() <-chan struct{} { return n.life.Done() }

// Err waits for Done, and returns the fatal error if that was the reason.
func (n *Node) Err() error {
	<-n.Done()
	return n.cause
}

// Close stops the node at once and waits for its goroutines. To its peers,
// and to its own next start, that is a crash of the process.
func (n *Node) Close() {
	n.stop(nil)
	n.closeOnce.Do(func() {
		for _, undo := range slices.Backward(n.undo) {
			undo()
		}
	})
}

// AdvanceClock moves forward the clock by which this node's keys expire.
func (n *Node) AdvanceClock(by time.Duration) { n.data.Exec.AdvanceClock(by) }

// Freeze stops the node from reading and answering its clients until thaw is
// called, as if its process were stopped. The bus is not affected; see WrapBus.
func (n *Node) Freeze() (thaw func()) { return n.sessions.Freeze() }

// stop closes Done. It does not block, so actors may call it.
func (n *Node) stop(cause error) {
	n.stopOnce.Do(func() {
		n.cause = cause
		if p, ok := errors.AsType[*workers.Panic](cause); ok {
			n.log.Error("stopping", "cause", cause, "stack", string(p.Stack))
		} else if cause != nil {
			n.log.Error("stopping", "cause", cause)
		}
		n.workers.Of("node").Cancel()
	})
}

// onClose has Close run fn before everything that was registered earlier.
func (n *Node) onClose(fn func()) { n.undo = append(n.undo, fn) }
