package feed

import (
	"errors"
	"slices"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

const (
	typeName = "feed-log"
	// entryOverhead is about what an entry takes beside its bytes.
	entryOverhead = 32
	// blank is the only entry of a log that just holds a place. It is not delivered.
	blank = ""
)

// log is entries that have not been acknowledged, the oldest first. Each is a
// RESP array of the write's time, its database and its arguments.
type log struct {
	// first is the sequence number of the first entry.
	first   uint64
	entries [][]byte
	size    int
}

func (l *log) Size() int { return l.size }

func (l *log) add(entry []byte) {
	l.entries, l.size = append(l.entries, slices.Clone(entry)), l.size+len(entry)+entryOverhead
}

func logType() plugins.Type {
	return plugins.Type{Name: typeName, Kind: rdb.Module, Save: save, Load: load, NeverEvicted: true}
}

func save(out *rdb.Encoder, v plugins.Value) {
	l := v.Object().(*log)
	out.Uint(l.first)
	out.Len(len(l.entries))
	for _, entry := range l.entries {
		out.Bytes(entry)
	}
}

func load(in *rdb.Value, entry plugins.Entry) error {
	l := &log{first: in.Uint()}
	for n := in.Len(); n > 0 && in.Err() == nil; n-- {
		l.add(in.Bytes())
	}
	if len(l.entries) > 0 {
		entry.SetObject(l)
	}
	return nil
}

func commands() []plugins.Command {
	return []plugins.Command{{
		Name: "feed", Summary: "The logs of change feeds. Only nodes and their plugins run these.",
		Subcommands: []plugins.Command{
			{Name: "append", Syntax: "key entry [entry ...]", Summary: "Adds entries to a replica's copy of a log.",
				Arity: -4, Flags: plugins.Write | plugins.NoScript, Keys: logKey(plugins.RW | plugins.Insert), Run: replayAppend},
			{Name: "read", Syntax: "key count", Summary: "Reads the oldest entries of a log.",
				Arity: 4, Flags: plugins.ReadOnly | plugins.NoScript, Keys: logKey(plugins.RO | plugins.Access), Run: read},
			{Name: "trim", Syntax: "key sequence", Summary: "Deletes the entries of a log up to a sequence number.",
				Arity: 4, Flags: plugins.Write | plugins.NoScript | plugins.AllowOOM, Keys: logKey(plugins.RW | plugins.Delete), Run: trim},
		},
	}}
}

func logKey(use plugins.KeyUse) []plugins.KeySpec { return []plugins.KeySpec{{Use: use, Index: 2}} }

func replayAppend(c plugins.Call) error {
	if !c.Replaying() {
		return errors.New("only a node appends to the log of a feed")
	}
	c.Reply().OK()
	return appendTo(c, c.Args()[2], c.Args()[3:])
}

func appendTo(c plugins.Call, key []byte, entries [][]byte) error {
	stored, err := c.Write(key, typeName)
	if err != nil {
		return err
	}
	if !stored.Exists() {
		stored.SetObject(new(log))
	}
	for _, entry := range entries {
		stored.Object().(*log).add(entry)
	}
	stored.Changed(plugins.EventPlugin, "")
	c.Effect("FEED").Text("APPEND").Bytes(key).Bytes(entries...)
	return nil
}

// rename gives a new name to a log that nobody has read. Its effect is not RENAME, which a node may lack.
func rename(c plugins.Call, from, to []byte) error {
	old, err := c.Write(from, typeName)
	if err != nil {
		return err
	}
	entries := old.Object().(*log).entries
	old.Delete()
	old.Changed(plugins.EventPlugin, "")
	c.Effect("DEL").Bytes(from)
	return appendTo(c, to, entries)
}

// read answers the first entry's sequence number, and then the entries.
func read(c plugins.Call) error {
	count, err := plugins.Int(c.Args()[3])
	if err != nil {
		return err
	}
	stored, err := c.Read(c.Args()[2], typeName)
	if err != nil {
		return err
	}
	l := new(log)
	if stored.Exists() {
		l = stored.Object().(*log)
	}
	entries := l.entries[:max(min(int64(len(l.entries)), count), 0)]
	c.Reply().Array(1 + len(entries))
	c.Reply().Int(int64(l.first))
	for _, entry := range entries {
		c.Reply().Bulk(entry)
	}
	return nil
}

func trim(c plugins.Call) error {
	last, err := plugins.Int(c.Args()[3])
	if err != nil {
		return err
	}
	stored, err := c.Write(c.Args()[2], typeName)
	if err != nil {
		return err
	}
	if c.Reply().OK(); !stored.Exists() {
		return nil
	}
	l := stored.Object().(*log)
	for ; len(l.entries) > 0 && int64(l.first) <= last; l.first++ {
		l.size -= len(l.entries[0]) + entryOverhead
		l.entries[0], l.entries = nil, l.entries[1:]
		stored.Changed(plugins.EventPlugin, "")
	}
	if len(l.entries) == 0 {
		stored.Delete()
	}
	return nil
}
