package zset

import (
	"errors"
	"strconv"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/batch"
	"github.com/troupekv/troupe/transport/resp"
)

// The names of the settings behind Limits.
const (
	EntriesSetting = "zset-max-listpack-entries"
	ValueSetting   = "zset-max-listpack-value"
)

// Limits are the most elements, and the longest member, of a packed set.
type Limits struct{ Entries, Value int64 }

// LimitsOf reads the Limits from the node, for a plugin that does not own the settings.
func LimitsOf(host plugins.Host) Limits {
	number := func(name string) int64 {
		text, _ := host.Setting(name)
		n, _ := strconv.ParseInt(text, 10, 64) // The setting has validated it.
		return n
	}
	return Limits{number(EntriesSetting), number(ValueSetting)}
}

func (l Limits) allow(count, longest int) bool {
	return int64(count) <= min(l.Entries, maxPackedCount) && int64(longest) <= l.Value
}

// Type declares the sorted set. It calls limits for each value that it loads.
func Type(limits func() Limits) plugins.Type {
	return plugins.Type{
		Name:     TypeName,
		Kind:     rdb.SortedSet,
		Save:     save,
		Load:     func(in *rdb.Value, entry plugins.Entry) error { return load(in, entry, limits()) },
		Encoding: encoding,
		Freeze:   freeze,
		Rebuild:  rebuild,
	}
}

// save writes the highest element first, which Redis loads fastest.
func save(out *rdb.Encoder, v plugins.Value) {
	set := Of(v)
	out.Len(set.Len())
	for member, score := range set.Range(Span{0, set.Len()}, true) {
		saveElement(out, member, score)
	}
}

func saveElement(out *rdb.Encoder, member []byte, score float64) {
	out.Bytes(member)
	out.Float(score)
}

func rebuild(in *rdb.Value, key []byte, run func(*resp.Request)) error {
	zadd := batch.New("ZADD", key, run)
	var digits []byte
	for member, score := range in.Scores() {
		digits = resp.AppendFloat(digits[:0], score)
		zadd.Add(digits, member)
	}
	zadd.Flush()
	return nil
}

func load(in *rdb.Value, entry plugins.Entry, limits Limits) error {
	ed := Editor{entry: entry}
	for member, score := range in.Scores() {
		if _, outcome, _ := ed.Add(Element{member, score}, OnlyNew, limits); outcome != Added {
			return errors.New("sorted set has a duplicate member")
		}
	}
	return in.Err()
}

// encoding uses Redis's names for the small and the large form.
func encoding(v plugins.Value) string {
	if v.Object() != nil {
		return "skiplist"
	}
	return "listpack"
}
