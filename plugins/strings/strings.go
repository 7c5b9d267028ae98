// Package strings adds the string type and its commands, from GET and SET to
// the counters and LCS.
//
// A string is always packed, and its bytes are the value as the client gave it.
// Other plugins may therefore read and edit strings under [TypeName].
package strings

import (
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/category"
	"github.com/troupekv/troupe/plugins/internal/compare"
	"github.com/troupekv/troupe/plugins/internal/option"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	// Name is the plugin's name, for Manifest.Requires.
	Name = "strings"
	// TypeName is the string type's name.
	TypeName = "string"
)

type plugin struct{ host plugins.Host }

// New returns the plugin.
func New() plugins.Plugin { return &plugin{} }

func (p *plugin) Start(host plugins.Host) error {
	p.host = host
	return nil
}

func (p *plugin) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name:     Name,
		Commands: category.Of(plugins.CategoryString, p.commands()),
		Types:    []plugins.Type{{Name: TypeName, Kind: rdb.String, Save: save, Load: load, Encoding: encoding, Verbatim: true, Rebuild: rebuild}},

		DeclaredKeysOnly: true,
		Unguarded:        true,
	}
}

func save(e *rdb.Encoder, v plugins.Value) { e.Bytes(v.Bytes()) }

// rebuild writes the last byte first, so that the string is never moved to grow.
func rebuild(v *rdb.Value, key []byte, run func(*resp.Request)) error {
	var command resp.Request
	size, pieces := v.Pieces()
	if size == 0 {
		run(command.Text("SET").Bytes(key, nil))
		return nil
	}
	run(command.Text("SETRANGE").Bytes(key).Int(int64(size - 1)).Text("\x00"))
	offset := 0
	for piece := range pieces {
		run(command.Reset().Text("SETRANGE").Bytes(key).Int(int64(offset)).Bytes(piece))
		offset += len(piece)
	}
	return nil
}

func load(v *rdb.Value, e plugins.Entry) error {
	value := v.Bytes()
	if err := v.Err(); err != nil {
		return err
	}
	e.SetBytes(value)
	return nil
}

// encoding gives the name that Redis has for a string freshly set to the value.
func encoding(v plugins.Value) string {
	const longestEmbedded = 44
	if _, ok := resp.ParseInt(v.Bytes()); ok {
		return "int"
	}
	if len(v.Bytes()) <= longestEmbedded {
		return "embstr"
	}
	return "raw"
}

func (p *plugin) commands() []plugins.Command {
	const (
		read   = plugins.ReadOnly
		write  = plugins.Write | plugins.DenyOOM
		fast   = plugins.Fast
		expiry = option.TimedSyntax
	)
	reads := plugins.FirstKey(plugins.RO | plugins.Access)
	updates := plugins.FirstKey(plugins.RW | plugins.Access | plugins.Update)
	replaces := plugins.FirstKey(plugins.OW | plugins.Update)
	return []plugins.Command{
		{Name: "get", Syntax: "key", Summary: "Reads a string.",
			Arity: 2, Flags: read | fast, Keys: reads, Run: get},
		{Name: "mget", Syntax: "key [key ...]", Summary: "Reads several strings, with null for a key that holds none.",
			Arity: -2, Flags: read | fast, Keys: plugins.AllKeys(plugins.RO | plugins.Access), Run: mget,
			Tips: []string{"request_policy:multi_shard"}},
		{Name: "getdel", Syntax: "key", Summary: "Reads a string and deletes its key.",
			Arity: 2, Flags: plugins.Write | fast, Keys: plugins.FirstKey(plugins.RW | plugins.Access | plugins.Delete), Run: getdel},
		{Name: "delifeq", Syntax: "key value", Summary: "Deletes a string if it has the given value.",
			Arity: 3, Flags: plugins.Write | fast, Keys: plugins.FirstKey(plugins.RW | plugins.Access | plugins.Delete), Run: delifeq},
		{Name: "digest", Syntax: "key", Summary: "Answers a string's XXH3 hash, for IFDEQ and IFDNE.",
			Arity: 2, Flags: read | fast, Keys: reads, Run: digest},
		{Name: "getex", Syntax: "key [" + expiry + " | PERSIST]", Summary: "Reads a string and changes its expiry.",
			Arity: -2, Flags: plugins.Write | fast, Keys: updates, Run: getex},

		{Name: "set", Syntax: "key value [NX | XX | " + compare.Syntax + "] [GET] [" + expiry + " | KEEPTTL]",
			Summary: "Stores a string in place of whatever the key held.",
			Arity:   -3, Flags: write, Keys: updates, KeyUseFor: keyUseOfSet, Run: set},
		{Name: "setnx", Syntax: "key value", Summary: "Stores a string unless the key exists.",
			Arity: 3, Flags: write | fast, Keys: plugins.FirstKey(plugins.OW | plugins.Insert), Run: setnx},
		{Name: "setex", Syntax: "key seconds value", Summary: "Stores a string that lasts some seconds.",
			Arity: 4, Flags: write, Keys: replaces, Run: setFor(option.EX)},
		{Name: "psetex", Syntax: "key milliseconds value", Summary: "Stores a string that lasts some milliseconds.",
			Arity: 4, Flags: write, Keys: replaces, Run: setFor(option.PX)},
		{Name: "getset", Syntax: "key value", Summary: "Stores a string and answers the one that it replaced.",
			Arity: 3, Flags: write | fast, Keys: updates, Run: getset},
		{Name: "mset", Syntax: "key value [key value ...]", Summary: "Stores several strings at once.",
			Arity: -3, Flags: write, Keys: []plugins.KeySpec{{Use: plugins.OW | plugins.Update, Index: 1, Last: -1, Step: 2}}, Run: mset,
			Tips: []string{"request_policy:multi_shard", "response_policy:all_succeeded"}},
		{Name: "msetnx", Syntax: "key value [key value ...]", Summary: "Stores several strings, or none if any of the keys exists.",
			Arity: -3, Flags: write, Keys: []plugins.KeySpec{{Use: plugins.OW | plugins.Insert, Index: 1, Last: -1, Step: 2}}, Run: msetnx},
		{Name: "msetex", Syntax: "numkeys key value [key value ...] [NX | XX] [" + expiry + " | KEEPTTL]",
			Summary: "Stores several strings with one expiry, if all the keys meet the condition.",
			Arity:   -4, Flags: write, Keys: []plugins.KeySpec{{Use: plugins.OW | plugins.Update, Index: 1, Counted: true, Step: 2}}, Run: msetex},

		{Name: "strlen", Syntax: "key", Summary: "Counts a string's bytes.",
			Arity: 2, Flags: read | fast, Keys: plugins.FirstKey(plugins.RO), Run: strlen},
		{Name: "getrange", Syntax: "key start end", Summary: "Reads the bytes between two offsets, both included.",
			Arity: 4, Flags: read, Keys: reads, Run: getrange},
		{Name: "substr", Syntax: "key start end", Summary: "Is the old name of GETRANGE.",
			Arity: 4, Flags: read, Keys: reads, Run: getrange},
		{Name: "setrange", Syntax: "key offset value", Summary: "Writes bytes at an offset, padding the string with zeros to reach it.",
			Arity: 4, Flags: write, Keys: plugins.FirstKey(plugins.RW | plugins.Update), Run: p.setrange},
		{Name: "append", Syntax: "key value", Summary: "Adds bytes to the end of a string.",
			Arity: 3, Flags: write | fast, Keys: plugins.FirstKey(plugins.RW | plugins.Insert), Run: p.append},
		{Name: "lcs", Syntax: "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
			Summary: "Finds the longest subsequence that two strings share.",
			Arity:   -3, Flags: read, Keys: []plugins.KeySpec{{Use: plugins.RO | plugins.Access, Index: 1, Last: 1}}, Run: p.lcs},

		{Name: "incr", Syntax: "key", Summary: "Adds one to an integer. A missing key counts as 0.",
			Arity: 2, Flags: write | fast, Keys: updates, Run: incr},
		{Name: "decr", Syntax: "key", Summary: "Takes one from an integer. A missing key counts as 0.",
			Arity: 2, Flags: write | fast, Keys: updates, Run: decr},
		{Name: "incrby", Syntax: "key increment", Summary: "Adds to an integer. A missing key counts as 0.",
			Arity: 3, Flags: write | fast, Keys: updates, Run: incrby},
		{Name: "decrby", Syntax: "key decrement", Summary: "Takes from an integer. A missing key counts as 0.",
			Arity: 3, Flags: write | fast, Keys: updates, Run: decrby},
		{Name: "increx", Syntax: "key [BYFLOAT float | BYINT integer] [SATURATE] [LBOUND lower] [UBOUND upper] [" + expiry + " | PERSIST] [ENX]",
			Summary: "Adds to a number within bounds, sets its expiry, and answers the result and the step that was applied.",
			Arity:   -2, Flags: write | fast, Keys: updates, Run: increx},
		{Name: "incrbyfloat", Syntax: "key increment", Summary: "Adds to a number that may have a fraction. A missing key counts as 0.",
			Arity: 3, Flags: write | fast, Keys: updates, Run: incrbyfloat},
	}
}
