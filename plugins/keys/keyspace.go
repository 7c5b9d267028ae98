package keys

import (
	"bytes"
	"math"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/answer"
	"github.com/troupekv/troupe/plugins/internal/argument"
	"github.com/troupekv/troupe/plugins/internal/scan"
)

func keyspaceCommands() []plugins.Command {
	const survey = read | plugins.NodeWide
	flushall := plugins.Command{
		Name: "flushall", Syntax: "[ASYNC | SYNC]", Summary: "Deletes every key of this node.",
		Arity: -1, Flags: write | plugins.NodeWide | plugins.Exclusive, Categories: plugins.CategoryDangerous,
		Tips: []string{tipAllShards, "response_policy:all_succeeded"}, Databases: plugins.AllDatabases,
		Run: flush(plugins.Keyspace.Flush),
	}
	flushdb := flushall
	flushdb.Name, flushdb.Summary = "flushdb", "Deletes this node's keys in the selected database."
	flushdb.Databases, flushdb.Run = nil, flush(plugins.Keyspace.FlushDatabase)
	return []plugins.Command{flushall, flushdb,
		{Name: "dbsize", Summary: "Counts this node's keys in the selected database.",
			Arity: 1, Flags: survey | fast, Tips: []string{tipAllShards, "response_policy:agg_sum"}, Run: dbsize},
		{Name: "randomkey", Summary: "Picks one of this node's keys at random.",
			Arity: 1, Flags: survey, Tips: []string{tipAllShards, "response_policy:special", tipVaries}, Run: randomkey},
		{Name: "keys", Syntax: "pattern", Summary: "Lists all of this node's keys that match a pattern.",
			Arity: 2, Flags: survey, Categories: plugins.CategoryDangerous,
			Tips: []string{tipAllShards, "nondeterministic_output_order"}, Run: listKeys},
		{Name: "scan", Syntax: "cursor [MATCH pattern] [COUNT count] [TYPE type]", Summary: "Walks this node's keys, a few at each call.",
			Arity: -2, Flags: survey, Tips: []string{tipVaries, "request_policy:special", "response_policy:special"}, Run: scanKeys},
	}
}

func flush(empty func(plugins.Keyspace)) plugins.Handler {
	return func(c plugins.Call) error {
		if !argument.IsFlushMode(c.Args()[1:]) {
			return plugins.ErrSyntax
		}
		empty(c.Keyspace())
		c.Reply().OK()
		return nil
	}
}

func dbsize(c plugins.Call) error {
	c.Reply().Int(c.Keyspace().Len())
	return nil
}

func randomkey(c plugins.Call) error {
	key := c.Keyspace().Random()
	answer.IfFound(c.Reply(), key, key != nil)
	return nil
}

func listKeys(c plugins.Call) error {
	// One step reads each slot in one turn, so no resize can repeat a key.
	options := scan.Options{Count: math.MaxInt / 16, Pattern: scan.Pattern(c.Args()[1])}
	start := c.Reply().Len()
	written, _ := writeKeys(c, 0, &options)
	c.Reply().ArrayAt(start, written)
	return nil
}

func scanKeys(c plugins.Call) error {
	cursor, err := scan.Cursor(c.Args()[1])
	if err != nil {
		return err
	}
	options, err := scan.Parse(c.Args()[2:], scan.Keys)
	if err != nil {
		return err
	}
	start := c.Reply().Len()
	written, next := writeKeys(c, cursor, &options)
	scan.Finish(c.Reply(), start, written, next)
	return nil
}

func writeKeys(c plugins.Call, cursor uint64, options *scan.Options) (written int, next uint64) {
	w := c.Reply()
	visit := func(v plugins.Value) {
		if options.MatchesKey(v) {
			w.Bulk(v.Key())
			written++
		}
	}
	if slot, ok := slotOfPattern(options.Pattern); ok {
		next = c.Keyspace().ScanSlot(slot, cursor, options.Count, visit)
	} else {
		next = c.Keyspace().Scan(cursor, options.Count, visit)
	}
	return written, next
}

// slotOfPattern finds the slot of all keys that match, if the pattern spells out
// a whole key or a hash tag before its first wildcard.
func slotOfPattern(pattern []byte) (slot int, ok bool) {
	wildcard := bytes.IndexAny(pattern, `*?[\`)
	if wildcard < 0 {
		return hashslot.Of(pattern), pattern != nil
	}
	literal := pattern[:wildcard]
	return hashslot.Of(literal), len(hashslot.Tag(literal)) < len(literal)
}
