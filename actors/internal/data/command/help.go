package command

import (
	"slices"
	"strings"

	"github.com/troupekv/troupe/plugins"
)

func helpCommand(parent *Spec, subcommands []plugins.Command) plugins.Command {
	return plugins.Command{
		Name: "help", Arity: 2, Flags: plugins.Loading | plugins.Stale,
		Categories: family(subcommands),
		Summary:    "Lists the subcommands.",
		Run: func(c plugins.Call) error {
			// HELP is the first child, and is listed last.
			children := append(slices.Clone(parent.Children[1:]), parent.Children[0])
			c.Reply().Array(1 + 2*len(children))
			c.Reply().Status(strings.ToUpper(parent.Name) + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:")
			for _, sub := range children {
				c.Reply().Status(strings.TrimSpace(strings.ToUpper(sub.Name) + " " + sub.Syntax))
				c.Reply().Status("    " + sub.Summary)
			}
			return nil
		},
	}
}

// family returns the categories that all the subcommands declare, so that a user
// who may run them may also read about them.
func family(subcommands []plugins.Command) plugins.Categories {
	shared := ^(plugins.CategoryAdmin | plugins.CategoryDangerous)
	for _, sub := range subcommands {
		shared &= sub.Categories
	}
	return shared
}
