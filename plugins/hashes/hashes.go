// Package hashes is the plugin for Redis's hash type and its commands.
//
// A small hash is packed beside its key and keeps the order in which its fields
// were added. Once it outgrows hash-max-listpack-entries or
// hash-max-listpack-value, it becomes a hash table for good.
//
// While any of its fields has an expiry, a hash in either form has an index of those beside it.
// Reads hide a field whose time has passed. A master removes it at a write to it, or in its sweep.
package hashes

import (
	"iter"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/category"
	"github.com/troupekv/troupe/plugins/setting"
)

// TypeName is the name of the hash type.
const TypeName = "hash"

// Field returns the value of a field. v must be a hash, or not exist.
func Field(v plugins.Value, name []byte) (value []byte, found bool) {
	return FieldAt(v, name, time.Now().UnixMilli())
}

// FieldAt is Field by the clock of a command, which decides whether the field has expired.
func FieldAt(v plugins.Value, name []byte, now int64) (value []byte, found bool) {
	return view(v, now).get(name)
}

// Fields yields the fields of a hash that have not expired by now, with their values.
func Fields(v plugins.Value, now int64) iter.Seq2[[]byte, []byte] { return view(v, now).all }

type plugin struct {
	maxEntries, maxValue *setting.Int
	expiredFields        atomic.Int64
}

// New returns the plugin.
func New() plugins.Plugin {
	return &plugin{
		maxEntries: setting.NewInt(512, 0, math.MaxInt64),
		maxValue:   setting.NewBytes(64, 0, math.MaxInt64),
	}
}

func (p *plugin) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name:     "hashes",
		Commands: category.Of(plugins.CategoryHash, readCommands(), p.writeCommands(), p.expiryCommands()),
		Types: []plugins.Type{{
			Name: TypeName, Kind: rdb.Hash, Save: save, Load: p.load, Encoding: encoding, Expire: p.expireDue, Freeze: freeze, Rebuild: rebuild,
		}},
		Info: []plugins.InfoSection{{Name: "Stats", Fields: func(add func(name, value string)) {
			add("expired_fields", strconv.FormatInt(p.expiredFields.Load(), 10))
		}}},
		Settings: []setting.Key{{
			Name: "hash-max-listpack-entries", Aliases: []string{"hash-max-ziplist-entries"}, Value: p.maxEntries,
			Doc: "The most fields that a hash can have in its compact form.",
		}, {
			Name: "hash-max-listpack-value", Aliases: []string{"hash-max-ziplist-value"}, Value: p.maxValue,
			Doc: "The longest field or value that a hash can have in its compact form.",
		}},

		DeclaredKeysOnly: true,
		Unguarded:        true,
	}
}

// ResetStats implements plugins.StatsResetter.
func (p *plugin) ResetStats() { p.expiredFields.Store(0) }
