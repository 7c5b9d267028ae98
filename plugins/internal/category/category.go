// Package category puts a plugin's commands in their ACL category.
package category

import (
	"slices"

	"github.com/troupekv/troupe/plugins"
)

// Of joins lists of commands, and adds a category to each command.
func Of(category plugins.Categories, lists ...[]plugins.Command) []plugins.Command {
	commands := slices.Concat(lists...)
	for i := range commands {
		commands[i].Categories |= category
	}
	return commands
}
