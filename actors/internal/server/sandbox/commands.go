package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

var errDisabled = errors.New(`PLUGIN command not allowed. Start the node with enable-module-command yes, or with local to allow it from a local connection`)

func (s *Service) command() plugins.Command {
	const flags = plugins.Admin | plugins.NoScript | plugins.Stale
	isModule := func(_ [][]byte, index int) bool { return index == 3 }
	return plugins.Command{Name: "plugin", Summary: "Manages sandboxed plugins, which are WebAssembly modules.", Subcommands: []plugins.Command{
		{Name: "load", Syntax: "name module", Arity: 4, Flags: flags | plugins.NoMulti, Run: s.allowed(s.loadCommand), Secret: isModule,
			Summary: "Installs a plugin on every node, in place of any of that name. It needs enable-module-command."},
		{Name: "unload", Syntax: "name", Arity: 3, Flags: flags | plugins.NoMulti, Run: s.allowed(s.unloadCommand),
			Summary: "Removes a plugin from every node. Its keys stay. It needs enable-module-command."},
		{Name: "list", Arity: 2, Flags: flags | plugins.Loading, Run: s.list, Summary: "Lists the cluster's plugins, and their state on this node."},
	}}
}

func (s *Service) allowed(run plugins.Handler) plugins.Handler {
	return func(c plugins.Call) error {
		if s.enabled.Allows(clients.IsLocal(c.Client())) {
			return run(c)
		}
		return errDisabled
	}
}

func (s *Service) loadCommand(c plugins.Call) error {
	switch name := c.Args()[2]; {
	case !validName.Match(name):
		return errors.New("the name of a plugin is up to 64 letters, digits, dots and dashes")
	case len(c.Args()[3]) > maxModule:
		return fmt.Errorf("a module may have up to %d MB", maxModule>>20)
	}
	name, binary := string(c.Args()[2]), slices.Clone(c.Args()[3])
	return c.Defer(func(ctx context.Context, reply *resp.Writer) error {
		if err := s.load(name, binary); err != nil {
			return fmt.Errorf("plugin %s cannot be loaded: %w", name, err)
		}
		reply.OK()
		return s.awaitPeers(ctx, name, checksumOf(binary))
	})
}

func (s *Service) unloadCommand(c plugins.Call) error {
	name := string(c.Args()[2])
	if s.Ledger.Plugins()[name] == "" {
		return fmt.Errorf("there is no sandboxed plugin named %.64q", name)
	}
	return c.Defer(func(ctx context.Context, reply *resp.Writer) error {
		if err := s.Ledger.SetPlugin(name, ""); err != nil {
			return err
		}
		s.align()
		reply.OK()
		return s.awaitPeers(ctx, name, "")
	})
}

func (s *Service) list(c plugins.Call) error {
	wanted, w := s.Ledger.Plugins(), c.Reply()
	w.Array(len(wanted))
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		state, m := "installed", s.state.Load().modules[name]
		if trouble := s.reportOn(name, wanted[name]).trouble; trouble != "" {
			state = "not installed: " + trouble
		}
		if m == nil {
			m = new(module)
		}
		var commands []string
		for _, declared := range m.Commands {
			commands = append(commands, declared.Name)
		}
		w.Map(7)
		for _, text := range []string{"name", name, "sha256", wanted[name], "state", state} {
			w.BulkString(text)
		}
		for i, names := range [][]string{commands, m.Types, m.Kinds, m.Ignored} {
			w.BulkString([]string{"commands", "types", "actors", "ignored"}[i])
			w.Strings(names...)
		}
	}
	return nil
}
