// Package basics has the server's commands that need nothing but the plugin API.
// Every node runs it, so a program does not list it.
package basics

import "github.com/troupekv/troupe/plugins"

// Plugin is the plugin.
type Plugin struct {
	// Version is the node's.
	Version string
}

// Manifest implements plugins.Plugin.
func (p Plugin) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "basics", Commands: []plugins.Command{
		{Name: "echo", Syntax: "message", Arity: 2, Flags: plugins.Loading | plugins.Stale | plugins.Fast, Categories: plugins.CategoryConnection,
			Run: echo, Summary: "Answers the message."},
		{Name: "lolwut", Syntax: "[VERSION version] [actors]", Arity: -1, Flags: plugins.ReadOnly | plugins.Fast, Run: p.lolwut,
			Summary: "Draws a troupe at its curtain call, and gives the node's version."},
	}}
}

func echo(c plugins.Call) error {
	c.Reply().Bulk(c.Args()[1])
	return nil
}
