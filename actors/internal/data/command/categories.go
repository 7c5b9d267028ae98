package command

import (
	"strings"

	"github.com/troupekv/troupe/plugins"
)

// categoryNames follows the order of the bits of plugins.Categories.
const categoryNames = "keyspace read write set sortedset list hash string bitmap hyperloglog geo stream " +
	"pubsub admin fast slow blocking dangerous connection transaction scripting"

// CategoryNames lists the names of a set of ACL categories.
func CategoryNames(set plugins.Categories) []string { return bitNames(categoryNames, uint32(set)) }

// Category returns the ACL category of that name in any letter case, or 0.
func Category(name string) plugins.Categories {
	for bit, known := range strings.Fields(categoryNames) {
		if strings.EqualFold(name, known) {
			return 1 << bit
		}
	}
	return 0
}

func bitNames(names string, set uint32) []string {
	var listed []string
	for bit, name := range strings.Fields(names) {
		if set&(1<<bit) != 0 {
			listed = append(listed, name)
		}
	}
	return listed
}

func impliedCategories(c plugins.Command) plugins.Categories {
	var set plugins.Categories
	imply := func(flag plugins.Flags, categories plugins.Categories) {
		if c.Flags&flag != 0 {
			set |= categories
		}
	}
	imply(plugins.Write, plugins.CategoryWrite)
	imply(plugins.Admin, plugins.CategoryAdmin|plugins.CategoryDangerous)
	imply(plugins.PubSub, plugins.CategoryPubSub)
	imply(plugins.Blocking, plugins.CategoryBlocking)
	imply(plugins.Fast, plugins.CategoryFast)
	if c.Categories&plugins.CategoryScripting == 0 {
		imply(plugins.ReadOnly, plugins.CategoryRead)
	}
	if c.Flags&plugins.Fast == 0 {
		set |= plugins.CategorySlow
	}
	return set
}
