// Package keys adds the commands that work on keys of any type: deleting,
// expiring, renaming, copying, listing, serializing and inspecting them.
//
// It knows no type, so it serves those of other plugins as it does Redis's own.
package keys

import (
	"crypto/rand"
	"sync"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/answer"
	"github.com/troupekv/troupe/plugins/internal/category"
	"github.com/troupekv/troupe/plugins/internal/change"
	"github.com/troupekv/troupe/plugins/internal/compare"
	"github.com/troupekv/troupe/plugins/setting"
)

const (
	read  = plugins.ReadOnly
	write = plugins.Write
	fast  = plugins.Fast

	tipVaries    = "nondeterministic_output"
	tipAllShards = "request_policy:all_shards"
)

type plugin struct {
	host plugins.Host
	// run names this process, and tags gives a hash tag for each slot. CLUSTERSCAN's cursors hold both.
	run  func() string
	tags func() []string

	versionCheck *setting.Enum
}

// New returns the plugin.
func New() plugins.Plugin {
	return &plugin{run: sync.OnceValue(rand.Text), tags: sync.OnceValue(slotTags), versionCheck: setting.NewEnum("strict", "strict", "relaxed")}
}

func (p *plugin) Start(host plugins.Host) error {
	p.host = host
	return nil
}

func (p *plugin) Manifest() plugins.Manifest {
	commands := category.Of(plugins.CategoryKeyspace, keyCommands(), databaseCommands(), expiryCommands(), p.dumpCommands(), keyspaceCommands(), p.scanCommands(), slotCommands())
	return plugins.Manifest{Name: "keys", Commands: append(commands, inspectCommands()...), DeclaredKeysOnly: true, Unguarded: true,
		Settings: []setting.Key{{Name: "rdb-version-check", Value: p.versionCheck,
			Doc: "With relaxed, RESTORE tries a payload of an unknown version. A file of such a version is always refused."}}}
}

func keyCommands() []plugins.Command {
	summed := []string{"request_policy:multi_shard", "response_policy:agg_sum"}
	fromTo := func(from, to plugins.KeyUse) []plugins.KeySpec {
		return []plugins.KeySpec{{Use: from, Index: 1}, {Use: to, Index: 2}}
	}
	const taken = plugins.RW | plugins.Access | plugins.Delete
	return []plugins.Command{
		{Name: "del", Syntax: "key [key ...]", Summary: "Deletes keys and counts those that existed.",
			Arity: -2, Flags: write, Keys: plugins.AllKeys(plugins.RM | plugins.Delete), Tips: summed, Run: del},
		{Name: "unlink", Syntax: "key [key ...]", Summary: "Is the same as DEL: both leave large values to be freed in the background.",
			Arity: -2, Flags: write | fast, Keys: plugins.AllKeys(plugins.RM | plugins.Delete), Tips: summed, Run: del},
		{Name: "delex", Syntax: "key [" + compare.Syntax + "]", Summary: "Deletes one key, or a string that meets a condition.",
			Arity: -2, Flags: write | fast, Categories: plugins.CategoryString, Keys: plugins.FirstKey(plugins.RM | plugins.Delete),
			KeyUseFor: keyUseOfDelex, Run: delex},
		{Name: "exists", Syntax: "key [key ...]", Summary: "Counts the given keys that exist.",
			Arity: -2, Flags: read | fast, Keys: plugins.AllKeys(plugins.RO), Tips: summed, Run: exists},
		{Name: "touch", Syntax: "key [key ...]", Summary: "Marks keys as just used, and counts those that exist.",
			Arity: -2, Flags: read | fast | plugins.Touches, Keys: plugins.AllKeys(plugins.RO), Tips: summed, Run: touch},
		{Name: "type", Syntax: "key", Summary: "Names the type of a key's value.",
			Arity: 2, Flags: read | fast, Keys: plugins.FirstKey(plugins.RO), Run: typeOf},
		{Name: "rename", Syntax: "key newkey", Summary: "Gives a key another name, replacing any key that has it.",
			Arity: 3, Flags: write, Keys: fromTo(taken, plugins.OW|plugins.Update), Run: rename},
		{Name: "renamenx", Syntax: "key newkey", Summary: "Gives a key another name unless that one is taken.",
			Arity: 3, Flags: write | fast, Keys: fromTo(taken, plugins.OW|plugins.Insert), Run: renamenx},
	}
}

func del(c plugins.Call) error {
	var deleted int64
	for _, key := range c.Args()[1:] {
		e, err := c.Write(key, plugins.Any)
		if err != nil {
			return err
		}
		if e.Exists() {
			change.Delete(e)
			deleted++
		}
	}
	c.Reply().Int(deleted)
	return nil
}

// keyUseOfDelex asks for permission to read only with a condition, whose outcome tells of the value.
func keyUseOfDelex(args [][]byte) plugins.KeyUse {
	if len(args) > 2 {
		return plugins.RW | plugins.Access | plugins.Delete
	}
	return plugins.RM | plugins.Delete
}

func delex(c plugins.Call) error {
	args := c.Args()
	if len(args) != 2 && len(args) != 4 {
		return plugins.ErrWrongArity
	}
	e, err := c.Write(args[1], plugins.Any)
	goes := e.Exists()
	if goes && len(args) == 4 {
		goes, err = meets(e, args[2], args[3])
	}
	if answer.Flag(c.Reply(), goes); goes {
		change.DeleteAsEffect(c, e, args[1])
	}
	return err
}

func meets(v plugins.Value, keyword, with []byte) (bool, error) {
	condition, known := compare.Parse(keyword, with)
	switch {
	case v.Type() != rdb.String.String():
		return false, plugins.Error("ERR Key should be of string type if conditions are specified")
	case !known:
		return false, plugins.Error("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
	}
	return condition.Holds(v)
}

func exists(c plugins.Call) error {
	var found int64
	for _, key := range c.Args()[1:] {
		if c.Peek(key).Exists() {
			found++
		}
	}
	c.Reply().Int(found)
	return nil
}

func touch(c plugins.Call) error {
	var found int64
	for _, key := range c.Args()[1:] {
		v, err := c.Read(key, plugins.Any)
		if err != nil {
			return err
		}
		if v.Exists() {
			found++
		}
	}
	c.Reply().Int(found)
	return nil
}

func typeOf(c plugins.Call) error {
	if v := c.Peek(c.Args()[1]); v.Exists() {
		c.Reply().Status(v.Label())
	} else {
		c.Reply().Status("none")
	}
	return nil
}
