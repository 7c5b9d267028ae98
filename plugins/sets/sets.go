// Package sets is the plugin for Redis's set type and its commands.
//
// A small set is packed beside its key: sorted while it holds only integers,
// and otherwise in the order in which its members were added. Once it outgrows
// the set-max settings, it becomes a hash table for good.
package sets

import (
	"errors"
	"iter"
	"math"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/batch"
	"github.com/troupekv/troupe/plugins/internal/category"
	"github.com/troupekv/troupe/plugins/internal/packed"
	"github.com/troupekv/troupe/plugins/setting"
)

// TypeName is the name of the set type.
const TypeName = "set"

// Len returns the number of members. v must be a set, or not exist.
func Len(v plugins.Value) int { return view(v).len() }

// Contains reports whether a set has a member. v must be a set, or not exist.
func Contains(v plugins.Value, member []byte) bool { return view(v).has(member) }

// Members yields the members, each valid only until the next. v must be a set,
// or not exist, and must not change meanwhile.
func Members(v plugins.Value) iter.Seq[[]byte] { return view(v).all }

type plugin struct {
	maxIntegers, maxEntries, maxValue *setting.Int
}

// New returns the plugin.
func New() plugins.Plugin {
	return &plugin{
		maxIntegers: setting.NewInt(512, 0, math.MaxInt64),
		maxEntries:  setting.NewInt(128, 0, math.MaxInt64),
		maxValue:    setting.NewInt(64, 0, math.MaxInt64),
	}
}

func (p *plugin) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name:     "sets",
		Commands: category.Of(plugins.CategorySet, readCommands(), p.writeCommands(), p.algebraCommands()),
		Types:    []plugins.Type{{Name: TypeName, Kind: rdb.Set, Save: save, Load: p.load, Encoding: encoding, Freeze: freeze, Rebuild: batch.Elements("SADD")}},
		Settings: []setting.Key{
			{Name: "set-max-intset-entries", Value: p.maxIntegers, Doc: "The most members that a set of integers can have in its compact form."},
			{Name: "set-max-listpack-entries", Value: p.maxEntries, Doc: "The most members that any other set can have in its compact form."},
			{Name: "set-max-listpack-value", Value: p.maxValue, Doc: "The longest member that a set can have in its compact form."},
		},

		DeclaredKeysOnly: true,
		Unguarded:        true,
	}
}

func encoding(v plugins.Value) string {
	switch s := view(v); {
	case s.table != nil:
		return "hashtable"
	case s.isIntegers():
		return "intset"
	}
	return "listpack"
}

func save(e *rdb.Encoder, v plugins.Value) {
	s := view(v)
	e.Len(s.len())
	for member := range s.all {
		e.Bytes(member)
	}
}

func freeze(v plugins.Value) plugins.Frozen {
	frozen := view(v).table.Freeze()
	return func(e *rdb.Encoder, inTurn func(func())) {
		e.Len(frozen.Len())
		for member := range frozen.All(inTurn) {
			e.Bytes(member)
		}
	}
}

func (p *plugin) load(v *rdb.Value, entry plugins.Entry) error {
	var draft packed.Draft
	for member := range v.Elements() {
		if !p.add(&draft, member) {
			return errors.New("a set has the same member twice")
		}
	}
	if err := v.Err(); err != nil {
		return err
	}
	draft.StoreIn(entry)
	return nil
}
