package sandbox

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/durable"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

const (
	maxModule = 32 << 20
	// fetchEvery is how long a node waits for a module before it asks another peer.
	fetchEvery = time.Second

	// allowedFlags are those that give a command nothing beyond its keys.
	allowedFlags = plugins.Write | plugins.ReadOnly | plugins.MayWrite | plugins.DenyOOM | plugins.Fast | plugins.Blocking |
		plugins.Admin | plugins.NoScript | plugins.NoMulti | plugins.Touches | plugins.SkipHits | plugins.SkipMonitor | plugins.SkipSlowlog
)

func checksumOf(binary []byte) string {
	sum := sha256.Sum256(binary)
	return hex.EncodeToString(sum[:])
}

// pathOf stays in the folder, whatever the ledger has for a checksum.
func (s *Service) pathOf(checksum string) string {
	return filepath.Join(s.Dir(), filepath.Base(checksum)+".wasm")
}

func (s *Service) saveModule(binary []byte) error {
	if err := os.MkdirAll(s.Dir(), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(s.pathOf(checksumOf(binary)), binary, 0o644)
}

// readModule returns nil if the file is missing or damaged.
func (s *Service) readModule(checksum string) []byte {
	if binary, err := os.ReadFile(s.pathOf(checksum)); err == nil && checksumOf(binary) == checksum {
		return binary
	}
	return nil
}

// load is PLUGIN LOAD on this node. After an error nothing has changed.
func (s *Service) load(name string, binary []byte) error {
	s.installing.Lock()
	defer s.installing.Unlock()
	return s.install(name, binary, func() error {
		if err := s.saveModule(binary); err != nil {
			return err
		}
		return s.Ledger.SetPlugin(name, checksumOf(binary))
	})
}

// align brings the node's plugins in line with the ledger.
func (s *Service) align() {
	s.installing.Lock()
	defer s.installing.Unlock()
	wanted := s.Ledger.Plugins()
	for name := range s.state.Load().modules {
		if wanted[name] == "" {
			_ = s.replace(name, nil, func() error { return nil }) // The others have fitted together before.
			s.host.Logger().Info("unloaded a sandboxed plugin", "plugin", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if now := s.state.Load(); now.checksumOf(name) != wanted[name] && now.failures[name].checksum != wanted[name] {
			s.catchUp(name, wanted[name])
		}
	}
}

func (st *state) checksumOf(name string) string {
	if m := st.modules[name]; m != nil {
		return m.checksum
	}
	return ""
}

func (s *Service) catchUp(name, checksum string) {
	binary := s.readModule(checksum)
	if binary == nil {
		s.fetch(checksum)
		return
	}
	if err := s.install(name, binary, func() error { return nil }); err != nil && s.Workers.Context().Err() == nil {
		s.host.Logger().Error("cannot install a sandboxed plugin", "plugin", name, "error", err)
		next := *s.state.Load()
		next.failures = with(next.failures, name, failed{checksum, err.Error()})
		s.state.Store(&next)
	}
}

func with[V any](old map[string]V, name string, value V) map[string]V {
	next := map[string]V{}
	maps.Copy(next, old)
	next[name] = value
	return next
}

// install compiles a module and, if it fits and record succeeds, puts it in place.
func (s *Service) install(name string, binary []byte, record func() error) error {
	timeLimit := func() time.Duration { return time.Duration(s.timeLimit.Get()) * time.Millisecond }
	m, err := compile(s.Workers.Context(), name, binary, limits{timeLimit, s.memoryLimit.Get()}, s.host.Logger())
	if err != nil {
		return err
	}
	if err := s.replace(name, m, record); err != nil {
		m.close()
		return err
	}
	s.host.Logger().Info("installed a sandboxed plugin", "plugin", name, "sha256", m.checksum, "ignored", m.Ignored)
	return nil
}

// replace makes a module, which may be nil, the plugin of that name.
func (s *Service) replace(name string, m *module, record func() error) error {
	before := s.state.Load()
	next := &state{modules: with(before.modules, name, m)}
	if m == nil {
		delete(next.modules, name)
	}
	manifests, err := s.manifestsOf(next)
	if err != nil {
		return err
	}
	commit, err := s.Data.Commands.Install(manifests, s.Intercept)
	if err != nil {
		return err
	}
	old := before.modules[name]
	if err := s.register(name, m); err != nil {
		return err
	}
	if err := record(); err != nil {
		return errors.Join(err, s.register(name, old))
	}
	commit()
	// The failures go too, since what they clashed with may have gone.
	if s.state.Store(next); old != nil {
		old.close()
		s.deleteUnused(old.checksum)
	}
	return nil
}

func (s *Service) deleteUnused(checksum string) {
	if !slices.Contains(slices.Collect(maps.Values(s.Ledger.Plugins())), checksum) {
		_ = os.Remove(s.pathOf(checksum)) // It would only take room.
	}
}

// register gives the node a module's kinds of actor.
func (s *Service) register(name string, m *module) error {
	var kinds []durable.Kind
	if m != nil {
		kinds = s.kindsOf(m)
	}
	if len(kinds) == 0 && s.host.Plugin(durable.Name) == nil {
		return nil
	}
	return durable.Register(s.host, name, kinds...)
}

func (s *Service) manifestsOf(st *state) (manifests []*plugins.Manifest, err error) {
	owners := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(st.modules)) {
		m := st.modules[name]
		if s.host.Plugin(name) != nil {
			return nil, fmt.Errorf("the node has a plugin named %s compiled in", name)
		}
		for _, typ := range m.Types {
			if _, builtIn := s.Data.Types.Named(typ); builtIn || owners[typ] != "" || !validName.MatchString(typ) {
				return nil, fmt.Errorf("the name of the type %.64q is taken, or not made of letters, digits, dots and dashes", typ)
			}
			owners[typ] = name
		}
		commands, err := s.commandsOf(m, m.Commands)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, &plugins.Manifest{Name: name, Commands: commands, DeclaredKeysOnly: true})
	}
	return manifests, nil
}

func (s *Service) commandsOf(m *module, declared []abi.Declared) (commands []plugins.Command, err error) {
	for _, d := range declared {
		c := d.Command
		if c.Flags&^allowedFlags != 0 || c.Flags&(plugins.Write|plugins.MayWrite) != 0 && len(c.Keys) == 0 && d.Handler >= 0 {
			return nil, fmt.Errorf("the command %.64q has a flag that is unsupported in a sandbox, or writes without keys", c.Name)
		}
		if slices.ContainsFunc(c.Keys, isUnsound) {
			return nil, fmt.Errorf("the command %.64q declares keys that cannot be found", c.Name)
		}
		if d.Handler >= 0 {
			c.Run = s.handler(m, d.Handler)
		}
		if c.Subcommands, err = s.commandsOf(m, d.Children); err != nil {
			return nil, err
		}
		commands = append(commands, c)
	}
	return commands, nil
}

// isUnsound keeps the node from following a key spec out of a command's arguments.
func isUnsound(k plugins.KeySpec) bool {
	const far = 1 << 16
	return k.Index <= 0 && (k.Keyword == "" || k.Index == 0) || k.Step < 0 || k.Limit < 0 || max(k.Index, -k.Index, k.Last, -k.Last, k.Step, k.Limit) > far
}
