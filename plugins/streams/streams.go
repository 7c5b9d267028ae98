// Package streams adds Redis's stream type and its commands: an append-only log
// with blocking reads, trimming, and consumer groups.
//
// Commands that depend on the clock, or on how entries fall into nodes, replicate
// as exact commands that any Redis from 7.0 on accepts. XNACK and IDMP need Redis 8.8.
package streams

import (
	"math"
	"strings"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/category"
	"github.com/troupekv/troupe/plugins/setting"
)

type plugin struct{ nodeEntries, nodeBytes, rememberSeconds, rememberEntries *setting.Int }

// New returns the plugin.
func New() plugins.Plugin {
	return &plugin{
		nodeEntries:     setting.NewInt(100, 0, math.MaxInt64),
		nodeBytes:       setting.NewBytes(4096, 0, math.MaxInt64),
		rememberSeconds: setting.NewInt(usualSeconds, 1, mostSeconds),
		rememberEntries: setting.NewInt(usualEntries, 1, mostEntries),
	}
}

func (p *plugin) Manifest() plugins.Manifest {
	return plugins.Manifest{
		Name:     "streams",
		Commands: append(category.Of(plugins.CategoryStream, p.entryCommands(), groupCommands()), xgroup(), xinfo()),
		Types: []plugins.Type{{Name: TypeName, Kind: rdb.Stream, Save: save, Load: load, Freeze: freeze, Rebuild: rebuild,
			Encoding: func(plugins.Value) string { return TypeName }}},
		Settings: []setting.Key{
			{Name: "stream-node-max-entries", Value: p.nodeEntries,
				Doc: "The most entries in a node of a stream, the unit of approximate trimming; 0 is no limit."},
			{Name: "stream-node-max-bytes", Value: p.nodeBytes,
				Doc: "The size at which a node of a stream is full; 0 is no limit."},
			{Name: "stream-idmp-duration", Value: p.rememberSeconds, Doc: "Seconds for which XADD IDMP knows a message again, unless XCFGSET says otherwise."},
			{Name: "stream-idmp-maxsize", Value: p.rememberEntries, Doc: "How many of each producer's messages it knows."},
		},

		DeclaredKeysOnly: true,
		Unguarded:        true,
	}
}

func (p *plugin) nodeLimit() nodeLimit {
	limit := nodeLimit{entries: int(p.nodeEntries.Get()), bytes: int(p.nodeBytes.Get())}
	if limit.bytes == 0 || limit.bytes > maxNodeBytes {
		limit.bytes = maxNodeBytes
	}
	return limit
}

const (
	reads   = plugins.RO | plugins.Access
	updates = plugins.RW | plugins.Update
	inserts = plugins.RW | plugins.Insert
	deletes = plugins.RW | plugins.Delete
	grows   = plugins.Write | plugins.DenyOOM
	varies  = "nondeterministic_output"
)

func (p *plugin) entryCommands() []plugins.Command {
	const trimming = "<MAXLEN | MINID> [= | ~] threshold [LIMIT count]"
	return []plugins.Command{
		{Name: "xadd", Syntax: "key [NOMKSTREAM] " + policies + " [IDMP producer message | IDMPAUTO producer] [" + trimming + "] <* | id> field value [field value ...]",
			Summary: "Adds an entry at the end of a stream, and may trim its start.",
			Arity:   -5, Flags: grows | plugins.Fast, Keys: plugins.FirstKey(updates), Tips: []string{varies}, Run: p.xadd,
			Prefetch: prefetchTail, CheckArgs: func(args [][]byte) error { return new(addition).parse(args[2:]) }},
		{Name: "xtrim", Syntax: "key " + trimming + " " + policies, Summary: "Removes a stream's oldest entries; with ~, only whole nodes of them.",
			Arity: -4, Flags: plugins.Write, Keys: plugins.FirstKey(deletes), Tips: []string{varies}, Run: p.xtrim,
			CheckArgs: func(args [][]byte) error { return new(trimRule).parse(args[2:]) }},
		{Name: "xdel", Syntax: "key id [id ...]", Summary: "Removes entries by id.",
			Arity: -3, Flags: plugins.Write | plugins.Fast, Keys: plugins.FirstKey(deletes), Run: xdel},
		{Name: "xdelex", Syntax: "key " + policies + " IDS numids id [id ...]",
			Summary: "Removes entries by id, with their pending records or only once all groups have acknowledged them.",
			Arity:   -5, Flags: plugins.Write | plugins.Fast, Keys: plugins.FirstKey(deletes), Run: xdelex},
		{Name: "xackdel", Syntax: "key group " + policies + " IDS numids id [id ...]", Summary: "Is XACK and then XDELEX.",
			Arity: -6, Flags: plugins.Write | plugins.Fast, Keys: plugins.FirstKey(updates | plugins.Delete), Run: xackdel},
		{Name: "xsetid", Syntax: "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
			Summary: "Sets the id that new entries must exceed, and the stream's counters.",
			Arity:   -3, Flags: grows | plugins.Fast, Keys: plugins.FirstKey(updates), Run: xsetid},
		{Name: "xcfgset", Syntax: "key [IDMP-DURATION seconds] [IDMP-MAXSIZE count]",
			Summary: "Sets how long and how many messages XADD IDMP knows again. A change forgets them all.",
			Arity:   -2, Flags: plugins.Write | plugins.Fast, Keys: plugins.FirstKey(updates), Run: p.xcfgset},
		{Name: "xidmprecord", Syntax: "key producer message id", Summary: "Notes an entry as XADD IDMP would have. It is meant for replication.",
			Arity: 5, Flags: grows | plugins.Fast, Keys: plugins.FirstKey(updates), Run: p.xidmprecord},
		{Name: "xlen", Syntax: "key", Summary: "Counts a stream's entries.",
			Arity: 2, Flags: plugins.ReadOnly | plugins.Fast, Keys: plugins.FirstKey(plugins.RO), Run: xlen},
		{Name: "xrange", Syntax: "key start end [COUNT count]", Summary: "Reads the entries between two ids, oldest first.",
			Arity: -4, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(reads), Run: xrange},
		{Name: "xrevrange", Syntax: "key end start [COUNT count]", Summary: "Reads the entries between two ids, newest first.",
			Arity: -4, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(reads), Run: xrevrange},
		{Name: "xread", Syntax: "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
			Summary: "Reads what follows an id in each of several streams, and may wait for it.",
			Arity:   -4, Flags: plugins.ReadOnly | plugins.Blocking, Keys: streamsFrom(1), FindKeys: findStreams, Run: xread},
	}
}

func groupCommands() []plugins.Command {
	const fast = plugins.Write | plugins.Fast
	return []plugins.Command{
		{Name: "xreadgroup", Syntax: "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] STREAMS key [key ...] id [id ...]",
			Summary: "Hands a consumer entries that its group has not seen, or those that it holds already.",
			Arity:   -7, Flags: plugins.Write | plugins.Blocking, Keys: streamsFrom(4), FindKeys: findStreams, Run: xreadgroup},
		{Name: "xack", Syntax: "key group id [id ...]", Summary: "Marks delivered entries as done.",
			Arity: -4, Flags: fast, Keys: plugins.FirstKey(updates), Run: xack},
		{Name: "xnack", Syntax: "key group <SILENT | FAIL | FATAL> IDS numids id [id ...] [RETRYCOUNT count] [FORCE]",
			Summary: "Takes pending entries from their consumers, so that others can claim them at once.",
			Arity:   -7, Flags: fast, Keys: plugins.FirstKey(updates), Run: xnack},
		{Name: "xpending", Syntax: "key group [[IDLE min-idle-time] start end count [consumer]]",
			Summary: "Sums up or lists the entries that are delivered but not acknowledged.",
			Arity:   -3, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(reads), Tips: []string{varies}, Run: xpending},
		{Name: "xclaim", Syntax: "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-time-milliseconds] " +
			"[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID lastid]",
			Summary: "Gives the named pending entries to another consumer.",
			Arity:   -6, Flags: fast, Keys: plugins.FirstKey(updates), Tips: []string{varies}, Run: xclaim},
		{Name: "xautoclaim", Syntax: "key group consumer min-idle-time start [COUNT count] [JUSTID]",
			Summary: "Finds entries that have been pending for long, and gives them to a consumer.",
			Arity:   -6, Flags: fast, Keys: plugins.FirstKey(deletes), Tips: []string{varies}, Run: xautoclaim},
	}
}

func xgroup() plugins.Command {
	return plugins.Command{Name: "xgroup", Summary: "Manages consumer groups.", Arity: -2, Subcommands: category.Of(plugins.CategoryStream, []plugins.Command{
		{Name: "create", Syntax: "key group <id | $> [MKSTREAM] [ENTRIESREAD entries-read]", Summary: "Adds a group that reads on from an id.",
			Arity: -5, Flags: grows, Keys: secondKey(inserts), Run: createGroup},
		{Name: "setid", Syntax: "key group <id | $> [ENTRIESREAD entries-read]", Summary: "Makes a group read on from an id.",
			Arity: -5, Flags: plugins.Write, Keys: secondKey(updates), Run: setGroupID},
		{Name: "destroy", Syntax: "key group", Summary: "Removes a group with its consumers.",
			Arity: 4, Flags: plugins.Write, Keys: secondKey(deletes), Run: destroyGroup},
		{Name: "createconsumer", Syntax: "key group consumer", Summary: "Adds a consumer to a group.",
			Arity: 5, Flags: grows, Keys: secondKey(inserts), Run: createConsumer},
		{Name: "delconsumer", Syntax: "key group consumer", Summary: "Removes a consumer and forgets its pending entries.",
			Arity: 5, Flags: plugins.Write, Keys: secondKey(deletes), Run: deleteConsumer},
	})}
}

func xinfo() plugins.Command {
	return plugins.Command{Name: "xinfo", Summary: "Describes streams and their groups.", Arity: -2, Subcommands: category.Of(plugins.CategoryStream, []plugins.Command{
		{Name: "stream", Syntax: "key [FULL [COUNT count]]", Summary: "Describes a stream; with FULL, also its entries, groups and consumers.",
			Arity: -3, Flags: plugins.ReadOnly, Keys: secondKey(reads), Run: describeStream},
		{Name: "groups", Syntax: "key", Summary: "Lists a stream's groups, and how far each has read.",
			Arity: 3, Flags: plugins.ReadOnly, Keys: secondKey(reads), Run: describeGroups},
		{Name: "consumers", Syntax: "key group", Summary: "Lists a group's consumers, and how long each has been idle.",
			Arity: 4, Flags: plugins.ReadOnly, Keys: secondKey(reads), Tips: []string{varies}, Run: describeConsumers},
	})}
}

func secondKey(use plugins.KeyUse) []plugins.KeySpec { return []plugins.KeySpec{{Use: use, Index: 2}} }

func streamsFrom(index int) []plugins.KeySpec {
	return []plugins.KeySpec{{Use: reads, Index: index, Keyword: "STREAMS", Last: -1, Limit: 2}}
}

func subcommandSyntaxError(args [][]byte) error {
	return plugins.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.",
		args[1], strings.ToUpper(string(args[0])))
}

// intOr reads an integer, and answers anything else with complaint.
func intOr(arg []byte, complaint plugins.Error) (int64, error) {
	n, err := plugins.Int(arg)
	if err != nil {
		return 0, complaint
	}
	return n, nil
}

// atLeast reads an integer, and answers one that is too small with complaint.
func atLeast(arg []byte, least int64, complaint plugins.Error) (int64, error) {
	n, err := plugins.Int(arg)
	if err == nil && n < least {
		return 0, complaint
	}
	return n, err
}
