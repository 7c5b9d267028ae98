package wasm

import (
	"errors"
	"fmt"
	"slices"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

// describe is the first thing that each instance does.
func (g *guest) describe() error {
	if g.plugin == nil {
		return errors.New("its program does not call wasm.Serve from init")
	}
	manifest := g.plugin.Manifest()
	if manifest.Intercept != nil || manifest.Libraries != nil {
		return unsupported("Intercept or Libraries")
	}
	var d abi.Description
	for i, typ := range manifest.Types {
		if typ.Kind != rdb.Module || typ.Expire != nil || typ.Save == nil || typ.Load == nil {
			return unsupported("a type that is no rdb.Module with Save and Load, or that has Expire,")
		}
		if typ.Version < 0 || typ.Version > rdb.MaxTypeVersion {
			return fmt.Errorf("the version of type %s is not between 0 and %d", typ.Name, rdb.MaxTypeVersion)
		}
		d.Types = append(d.Types, typ.Name)
		g.types = append(g.types, ownType{typ, abi.FirstOwn + abi.Type(i)})
	}
	d.Commands = g.declare(manifest.Commands)
	if starter, ok := g.plugin.(plugins.Starter); ok {
		if err := starter.Start(host{guest: g}); err != nil {
			return err
		}
	}
	for _, kind := range g.kinds {
		d.Kinds = append(d.Kinds, kind.Name)
	}
	for part, count := range map[string]int{"settings": len(manifest.Settings), "info": len(manifest.Info), "metrics": len(manifest.Metrics), "routes": len(manifest.Routes)} {
		if count > 0 {
			d.Ignored = append(d.Ignored, part)
		}
	}
	slices.Sort(d.Ignored)
	g.out = g.begin(abi.Done).Description(d)
	return nil
}

func (g *guest) declare(commands []plugins.Command) (all []abi.Declared) {
	for _, command := range commands {
		if command.FindKeys != nil || command.KeyUseFor != nil || command.FlagsFor != nil || command.Databases != nil || command.Secret != nil {
			panic(unsupported("a command with FindKeys, KeyUseFor, FlagsFor, Databases or Secret"))
		}
		declared := abi.Declared{Command: command, Handler: -1}
		if command.Run != nil {
			declared.Handler, g.handlers = int64(len(g.handlers)), append(g.handlers, command.Run)
		}
		declared.Children = g.declare(command.Subcommands)
		all = append(all, declared)
	}
	return all
}
