// Package sortedsets provides Redis's sorted set and its commands, from ZADD
// to BZMPOP.
//
// A small set is packed beside its key. Past zset-max-listpack-entries or
// zset-max-listpack-value it becomes a tree, in which finding a member's score
// takes constant time, and finding a rank or the start of a range logarithmic.
// A score of -0 is stored as 0.
package sortedsets

import (
	"iter"
	"math"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/category"
	"github.com/troupekv/troupe/plugins/internal/zset"
	"github.com/troupekv/troupe/plugins/setting"
)

// TypeName is the name of the sorted set type.
const TypeName = zset.TypeName

// Score returns the score of a member. v must be a sorted set, or not exist.
func Score(v plugins.Value, member []byte) (score float64, found bool) {
	return zset.Of(v).Score(member)
}

// Members yields the members of a sorted set with their scores, the lowest first.
func Members(v plugins.Value) iter.Seq2[[]byte, float64] { return zset.Of(v).All() }

type plugin struct{ maxEntries, maxValue *setting.Int }

// New returns the plugin, for one node.
func New() plugins.Plugin {
	return &plugin{setting.NewInt(128, 0, math.MaxInt64), setting.NewBytes(64, 0, math.MaxInt64)}
}

func (p *plugin) Manifest() plugins.Manifest {
	commands := category.Of(plugins.CategorySortedSet, p.memberCommands(), p.rangeCommands(), popCommands(), p.algebraCommands(), samplingCommands())
	return plugins.Manifest{
		Name:     "sortedsets",
		Commands: commands,
		Types:    []plugins.Type{zset.Type(p.limits)},
		Settings: []setting.Key{{
			Name: zset.EntriesSetting, Aliases: []string{"zset-max-ziplist-entries"}, Value: p.maxEntries,
			Doc: "The most members that a sorted set keeps in its compact form.",
		}, {
			Name: zset.ValueSetting, Aliases: []string{"zset-max-ziplist-value"}, Value: p.maxValue,
			Doc: "The longest member, in bytes, that a sorted set keeps in its compact form.",
		}},

		DeclaredKeysOnly: true,
		Unguarded:        true,
	}
}

func (p *plugin) limits() zset.Limits {
	return zset.Limits{Entries: p.maxEntries.Get(), Value: p.maxValue.Get()}
}

// What commands do with their keys.
const (
	reads    = plugins.RO | plugins.Access
	replaces = plugins.OW | plugins.Update
	removes  = plugins.RW | plugins.Delete
	pops     = removes | plugins.Access
)
