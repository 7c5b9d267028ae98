// Package sandbox runs plugins that are WebAssembly modules, and installs them on every node.
//
// The cluster's ledger has each plugin's name and checksum. Every node brings itself in line
// with that: it reads the module from its own folder, or asks its peers for it. A module sees
// copies of its command's keys, and its changes are made only once it has ended without an error.
package sandbox

import (
	"math"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/setting"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

// roundEvery is how often a node compares its plugins with the ledger.
const roundEvery = 200 * time.Millisecond

var validName = regexp.MustCompile(`^[\w.-]{1,64}$`)

// Ledger is the cluster's list of plugins.
type Ledger interface {
	// Plugins returns each one's checksum, by its name.
	Plugins() map[string]string
	// SetPlugin takes an empty checksum for a deletion.
	SetPlugin(name, checksum string) error
}

// Options is what the service needs from its node.
type Options struct {
	Data    *data.Plane
	Workers *workers.Group
	Ledger  Ledger
	// Dir returns the folder of the modules.
	Dir func() string
	// Intercept puts the interceptors of the node's own plugins around a command.
	Intercept func(*command.Spec)
}

// Service holds one node's sandboxed plugins.
type Service struct {
	Options
	enabled                clients.Permit
	timeLimit, memoryLimit *setting.Int
	host                   plugins.Host
	hasStrings             bool

	// installing is held while the plugins change.
	installing sync.Mutex
	state      atomic.Pointer[state]
	// nextFetch is when peers may be asked for a module again. It is guarded by installing.
	nextFetch time.Time
	reports   reports
}

// state is the plugins of one moment, by their names. It is replaced, and never changed.
type state struct {
	modules map[string]*module
	// failures has why the module that the ledger names is not installed.
	failures map[string]failed
}

type failed struct{ checksum, reason string }

// New returns a service without plugins.
func New(options Options) *Service {
	s := &Service{
		Options: options, enabled: clients.NewPermit(),
		timeLimit: setting.NewInt(1000, 1, math.MaxInt32), memoryLimit: setting.NewBytes(64<<20, 16<<20, 2<<30),
	}
	s.state.Store(new(state))
	return s
}

// Manifest implements plugins.Plugin.
func (s *Service) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name: "sandbox", Commands: []plugins.Command{s.command()}, Types: []plugins.Type{s.valueType()},
		Settings: []setting.Key{
			{Name: "enable-module-command", Value: s.enabled, Immutable: true,
				Doc: "Who may use PLUGIN LOAD and UNLOAD. With no, the node also runs no plugin that was loaded on another."},
			{Name: "plugin-time-limit", Value: s.timeLimit, Doc: "The milliseconds after which a sandboxed plugin's command or turn fails."},
			{Name: "plugin-memory-limit", Value: s.memoryLimit, Immutable: true, Doc: "The memory of one instance of a sandboxed plugin. A plugin has up to one for each core, and one more."},
		},
	}
}

// Enabled reports whether the node runs sandboxed plugins.
func (s *Service) Enabled() bool { return s.enabled.Get() != "no" }

// Start implements plugins.Starter.
func (s *Service) Start(host plugins.Host) error {
	s.host = host
	_, s.hasStrings = s.Data.Types.Named(abi.StringType)
	if !s.Data.View().Alone() {
		host.OnMessage(s.receive)
	}
	return nil
}

// Load installs the plugins that the node had, before it serves any key.
func (s *Service) Load() error {
	if s.Enabled() {
		s.align()
		s.Workers.Every("installer", roundEvery, s.align)
	}
	return nil
}

// Stop ends the rounds.
func (s *Service) Stop() { s.Workers.Stop() }

// Close frees the modules.
func (s *Service) Close() {
	for _, m := range s.state.Load().modules {
		m.close()
	}
}

func (s *Service) hasType(name string) bool {
	for _, m := range s.state.Load().modules {
		if slices.Contains(m.Types, name) {
			return true
		}
	}
	return false
}
