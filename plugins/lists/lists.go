// Package lists adds Redis's list type and its commands, the blocking ones too.
//
// A small list is packed beside its key. A large one is a chain of chunks of a
// few kilobytes, so that work at either end takes constant time at any length.
// Other plugins read a list with [Len] and [Elements], and make one with [Store].
package lists

import (
	"math"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/batch"
	"github.com/troupekv/troupe/plugins/internal/category"
	"github.com/troupekv/troupe/plugins/setting"
)

const defaultLimit = -2

type plugin struct{ maxPacked *setting.Int }

// New returns the plugin.
func New() plugins.Plugin {
	return &plugin{maxPacked: setting.NewInt(defaultLimit, math.MinInt32, math.MaxInt32)}
}

func (p *plugin) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name:     "lists",
		Commands: category.Of(plugins.CategoryList, p.endCommands(), p.elementCommands()),
		Types:    []plugins.Type{{Name: Type, Kind: rdb.List, Save: save, Load: p.load, Encoding: encoding, Freeze: freeze, Rebuild: batch.Elements("RPUSH")}},
		Settings: []setting.Key{{
			Name: "list-max-listpack-size", Aliases: []string{"list-max-ziplist-size"}, Value: p.maxPacked,
			Doc: "Limits a packed list, and each chunk of a longer one: to this many elements, or with -1 to -5 to 4, 8, 16, 32 or 64 KiB.",
		}},

		DeclaredKeysOnly: true,
		Unguarded:        true,
	}
}

func (p *plugin) endCommands() []plugins.Command {
	const (
		grows  = plugins.Write | plugins.DenyOOM
		blocks = plugins.Write | plugins.Blocking
		takes  = plugins.RW | plugins.Access | plugins.Delete
	)
	pushed, popped := plugins.FirstKey(plugins.RW|plugins.Insert), plugins.FirstKey(takes)
	moved := []plugins.KeySpec{{Use: takes, Index: 1}, {Use: plugins.RW | plugins.Insert, Index: 2}}
	awaited := []plugins.KeySpec{{Use: takes, Index: 1, Last: -2}}
	return []plugins.Command{
		{Name: "lpush", Syntax: "key element [element ...]", Summary: "Adds elements at the head of a list.",
			Arity: -3, Flags: grows | plugins.Fast, Keys: pushed, Run: p.push(head, true), Prefetch: prefetchEnd(head)},
		{Name: "rpush", Syntax: "key element [element ...]", Summary: "Adds elements at the tail of a list.",
			Arity: -3, Flags: grows | plugins.Fast, Keys: pushed, Run: p.push(tail, true), Prefetch: prefetchEnd(tail)},
		{Name: "lpushx", Syntax: "key element [element ...]", Summary: "Adds elements at the head of a list that exists already.",
			Arity: -3, Flags: grows | plugins.Fast, Keys: pushed, Run: p.push(head, false)},
		{Name: "rpushx", Syntax: "key element [element ...]", Summary: "Adds elements at the tail of a list that exists already.",
			Arity: -3, Flags: grows | plugins.Fast, Keys: pushed, Run: p.push(tail, false)},
		{Name: "lpop", Syntax: "key [count]", Summary: "Takes elements from the head of a list.",
			Arity: -2, Flags: plugins.Write | plugins.Fast, Keys: popped, Run: p.pop(head), Prefetch: prefetchEnd(head)},
		{Name: "rpop", Syntax: "key [count]", Summary: "Takes elements from the tail of a list.",
			Arity: -2, Flags: plugins.Write | plugins.Fast, Keys: popped, Run: p.pop(tail), Prefetch: prefetchEnd(tail)},
		{Name: "blpop", Syntax: "key [key ...] timeout", Summary: "Takes the head of the first list that has one, waiting if none has.",
			Arity: -3, Flags: blocks, Keys: awaited, Run: p.blockingPop(head)},
		{Name: "brpop", Syntax: "key [key ...] timeout", Summary: "Takes the tail of the first list that has one, waiting if none has.",
			Arity: -3, Flags: blocks, Keys: awaited, Run: p.blockingPop(tail)},
		{Name: "lmpop", Syntax: "numkeys key [key ...] <LEFT | RIGHT> [COUNT count]", Summary: "Takes elements from the first list that has any.",
			Arity: -4, Flags: plugins.Write, Keys: []plugins.KeySpec{{Use: takes, Index: 1, Counted: true}}, Run: p.lmpop},
		{Name: "blmpop", Syntax: "timeout numkeys key [key ...] <LEFT | RIGHT> [COUNT count]", Summary: "Is LMPOP, but waits for an element.",
			Arity: -5, Flags: blocks, Keys: []plugins.KeySpec{{Use: takes, Index: 2, Counted: true}}, Run: p.blmpop},
		{Name: "lmove", Syntax: "source destination <LEFT | RIGHT> <LEFT | RIGHT>", Summary: "Moves an element from an end of one list to an end of another.",
			Arity: 5, Flags: grows, Keys: moved, Run: p.lmove},
		{Name: "blmove", Syntax: "source destination <LEFT | RIGHT> <LEFT | RIGHT> timeout", Summary: "Is LMOVE, but waits for an element.",
			Arity: 6, Flags: grows | blocks, Keys: moved, Run: p.blmove},
		{Name: "rpoplpush", Syntax: "source destination", Summary: "Moves the tail of one list to the head of another.",
			Arity: 3, Flags: grows, Keys: moved, Run: p.rpoplpush},
		{Name: "brpoplpush", Syntax: "source destination timeout", Summary: "Is RPOPLPUSH, but waits for an element.",
			Arity: 4, Flags: grows | blocks, Keys: moved, Run: p.brpoplpush},
	}
}

func (p *plugin) elementCommands() []plugins.Command {
	read, cut := plugins.FirstKey(plugins.RO|plugins.Access), plugins.FirstKey(plugins.RW|plugins.Delete)
	return []plugins.Command{
		{Name: "llen", Syntax: "key", Summary: "Counts a list's elements.",
			Arity: 2, Flags: plugins.ReadOnly | plugins.Fast, Keys: plugins.FirstKey(plugins.RO), Run: llen},
		{Name: "lindex", Syntax: "key index", Summary: "Reads the element at a position; negative ones count from the tail.",
			Arity: 3, Flags: plugins.ReadOnly, Keys: read, Run: lindex},
		{Name: "lrange", Syntax: "key start stop", Summary: "Reads the elements between two positions, inclusive.",
			Arity: 4, Flags: plugins.ReadOnly, Keys: read, Run: lrange},
		{Name: "lpos", Syntax: "key element [RANK rank] [COUNT num-matches] [MAXLEN len]", Summary: "Finds where in a list an element occurs.",
			Arity: -3, Flags: plugins.ReadOnly, Keys: read, Run: lpos},
		{Name: "lset", Syntax: "key index element", Summary: "Replaces the element at a position.",
			Arity: 4, Flags: plugins.Write | plugins.DenyOOM, Keys: plugins.FirstKey(plugins.RW | plugins.Update), Run: p.lset},
		{Name: "linsert", Syntax: "key <BEFORE | AFTER> pivot element", Summary: "Adds an element beside the first copy of another.",
			Arity: 5, Flags: plugins.Write | plugins.DenyOOM, Keys: plugins.FirstKey(plugins.RW | plugins.Insert), Run: p.linsert},
		{Name: "lrem", Syntax: "key count element", Summary: "Deletes copies of an element: from the head, from the tail if count is negative, or all if it is 0.",
			Arity: 4, Flags: plugins.Write, Keys: cut, Run: p.lrem},
		{Name: "ltrim", Syntax: "key start stop", Summary: "Keeps only the elements between two positions.",
			Arity: 4, Flags: plugins.Write, Keys: cut, Run: p.ltrim},
	}
}

// read opens the list that the first argument names.
func read(c plugins.Call) (list, error) {
	v, err := c.Read(c.Args()[1], Type)
	if err != nil {
		return list{}, err
	}
	return view(v), nil
}

func (p *plugin) edit(c plugins.Call, key []byte) (editor, error) {
	e, err := c.Write(key, Type)
	if err != nil {
		return editor{}, err
	}
	return editor{list: view(e), entry: e, limit: limitOf(p.maxPacked.Get())}, nil
}
