// Package tally keeps sums. It is an ordinary plugin, which can be compiled into a node or run in a sandbox.
package tally

import (
	"encoding/binary"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

const (
	typeName                  = "tally"
	errOverflow plugins.Error = "ERR the sum would overflow"
)

type plugin struct{}

// New returns the plugin.
func New() plugins.Plugin { return plugin{} }

func (plugin) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name: "tally", DeclaredKeysOnly: true,
		Types: []plugins.Type{{Name: typeName, Kind: rdb.Module, Save: save, Load: load}},
		Commands: []plugins.Command{{
			Name: "tally.add", Syntax: "key n", Summary: "Adds to a sum, and answers the new one.", Arity: 3,
			Flags: plugins.Write | plugins.DenyOOM | plugins.Fast, Keys: plugins.FirstKey(plugins.RW | plugins.Access | plugins.Update), Run: add,
		}},
	}
}

func add(c plugins.Call) error {
	n, err := plugins.Int(c.Args()[2])
	if err != nil {
		return err
	}
	entry, err := c.Write(c.Args()[1], typeName)
	if err != nil {
		return err
	}
	before := sumOf(entry.Bytes())
	sum := before + n
	if sum > before != (n > 0) {
		return errOverflow
	}
	store(entry, sum)
	entry.Changed(plugins.EventPlugin, "tally.add")
	c.Reply().Int(sum)
	return nil
}

func sumOf(stored []byte) int64 {
	if len(stored) == 0 {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(stored))
}

func store(entry plugins.Entry, sum int64) {
	binary.LittleEndian.PutUint64(entry.Edit(0, 8), uint64(sum))
}

func save(out *rdb.Encoder, v plugins.Value) { out.Int(sumOf(v.Bytes())) }

func load(in *rdb.Value, entry plugins.Entry) error {
	store(entry, in.Int())
	return nil
}
