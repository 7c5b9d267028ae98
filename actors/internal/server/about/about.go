// Package about is the service that lists a node's plugins, in MODULE LIST, HELLO and INFO.
package about

import (
	"errors"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

var errNoModules = errors.New("C modules are unsupported: Troupe is extended with Go plugins, which are compiled into the node or loaded with PLUGIN LOAD")

// Service describes a node.
type Service struct {
	// Plugins names the node's plugins.
	Plugins func() []string
}

// Manifest implements plugins.Plugin.
func (s Service) Manifest() plugins.Manifest {
	const flags, refused = plugins.Admin | plugins.NoScript, "Refuses, since C modules are unsupported."
	refuse := func(plugins.Call) error { return errNoModules }
	return plugins.Manifest{
		Name: "about",
		Info: []plugins.InfoSection{{Name: "Modules", Fields: s.fields}},
		Commands: []plugins.Command{
			{Name: "module", Summary: "Shows the node's plugins.", Subcommands: []plugins.Command{
				{Name: "list", Arity: 2, Flags: flags, Tips: []string{"nondeterministic_output_order"}, Run: s.list,
					Summary: "Lists the plugins."},
				{Name: "load", Syntax: "path [arg [arg ...]]", Arity: -3, Flags: flags, Run: refuse, Summary: refused},
				{Name: "loadex", Syntax: "path [CONFIG name value ...] [ARGS arg [arg ...]]", Arity: -3, Flags: flags, Run: refuse, Summary: refused},
				{Name: "unload", Syntax: "name", Arity: 3, Flags: flags, Run: refuse, Summary: refused},
			}},
		},
	}
}

func (s Service) list(c plugins.Call) error {
	s.WritePlugins(c.Reply())
	return nil
}

// WritePlugins lists the plugins in the form of Redis's modules. They have no
// version, file or arguments of their own.
func (s Service) WritePlugins(w *resp.Writer) {
	names := s.Plugins()
	w.Array(len(names))
	for _, name := range names {
		m := w.BeginMap()
		m.Field("name").BulkString(name)
		m.Field("ver").Int(0)
		m.Field("path").BulkString("")
		m.Field("args").Array(0)
		m.End()
	}
}

func (s Service) fields(add func(name, value string)) {
	for _, name := range s.Plugins() {
		add("module", "name="+name+",ver=0")
	}
}
