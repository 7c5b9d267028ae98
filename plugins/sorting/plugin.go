// Package sorting provides SORT and SORT_RO, which order the elements of a
// list, a set or a sorted set.
//
// BY and GET patterns name other keys, which must be in the sorted key's slot.
// A pattern therefore needs that slot's hash tag before its "*", as in
// SORT {shop}items BY {shop}price:*. The user must be allowed to read each key
// that a pattern yields. ALPHA compares bytes, whatever the locale.
package sorting

import "github.com/troupekv/troupe/plugins"

type plugin struct{}

// New returns the plugin.
func New() plugins.Plugin { return plugin{} }

// What the commands do with their keys.
const (
	reads    = plugins.RO | plugins.Access
	replaces = plugins.OW | plugins.Update
)

func (plugin) Manifest() plugins.Manifest {
	const (
		syntax     = "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA]"
		categories = plugins.CategoryList | plugins.CategorySet | plugins.CategorySortedSet | plugins.CategoryDangerous
	)
	return plugins.Manifest{
		Unguarded: true,
		Name:      "sorting",
		Requires:  []string{"lists"},
		Commands: []plugins.Command{{
			Name: "sort", Syntax: syntax + " [STORE destination]",
			Summary: "Puts the elements of a list, set or sorted set in order, and returns or stores them.",
			Arity:   -2, Flags: plugins.Write | plugins.DenyOOM, Categories: categories,
			Keys:     []plugins.KeySpec{{Use: reads, Index: 1}, {Use: replaces, Index: 2, Keyword: "STORE"}},
			FindKeys: findKeys,
			Run:      func(c plugins.Call) error { return run(c, true) },
		}, {
			Name: "sort_ro", Syntax: syntax,
			Summary: "Returns the elements of a list, set or sorted set in order.",
			Arity:   -2, Flags: plugins.ReadOnly, Categories: categories, Keys: plugins.FirstKey(reads),
			Run: func(c plugins.Call) error { return run(c, false) },
		}},
	}
}

// findKeys skips the options' values, which may look like STORE. The last STORE counts.
func findKeys(args [][]byte, found []plugins.KeyRef) []plugins.KeyRef {
	found = append(found, plugins.KeyRef{Index: 1, Use: reads})
	destination := 0
	for i := 2; i+1 < len(args); i++ {
		switch word := args[i]; {
		case plugins.Is(word, "limit"):
			i += 2
		case plugins.Is(word, "by"), plugins.Is(word, "get"):
			i++
		case plugins.Is(word, "store"):
			i++
			destination = i
		}
	}
	if destination > 0 {
		found = append(found, plugins.KeyRef{Index: destination, Use: replaces})
	}
	return found
}
