package sortedsets

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/zset"
)

func (p *plugin) rangeCommands() []plugins.Command {
	list := func(name, syntax, summary string, q query) plugins.Command {
		return plugins.Command{
			Name: name, Syntax: syntax, Summary: summary,
			Arity: -4, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(reads), Run: q.list,
		}
	}
	count := func(name, summary string, a axis) plugins.Command {
		return plugins.Command{
			Name: name, Syntax: "key min max", Summary: summary,
			Arity: 4, Flags: plugins.ReadOnly | plugins.Fast, Keys: plugins.FirstKey(reads), Run: a.count,
		}
	}
	remove := func(name, syntax, summary string, a axis) plugins.Command {
		return plugins.Command{
			Name: name, Syntax: syntax, Summary: summary,
			Arity: 4, Flags: plugins.Write, Keys: plugins.FirstKey(removes),
			Run: func(c plugins.Call) error { return a.remove(c, name) },
		}
	}
	return []plugins.Command{
		list("zrange", "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
			"Lists a range of members, chosen by rank, score or name.", query{open: true}),
		list("zrevrange", "key start stop [WITHSCORES]",
			"Lists the members between two ranks, counting from the highest score.", query{from: highest}),
		list("zrangebyscore", "key min max [WITHSCORES] [LIMIT offset count]",
			"Lists the members between two scores, lowest first.", query{axis: byScore}),
		list("zrevrangebyscore", "key max min [WITHSCORES] [LIMIT offset count]",
			"Lists the members between two scores, highest first.", query{axis: byScore, from: highest}),
		list("zrangebylex", "key min max [LIMIT offset count]",
			"Lists the members between two names, in a set of equal scores.", query{axis: byLex}),
		list("zrevrangebylex", "key max min [LIMIT offset count]",
			"Lists the members between two names backwards, in a set of equal scores.", query{axis: byLex, from: highest}),
		count("zcount", "Counts the members between two scores.", byScore),
		count("zlexcount", "Counts the members between two names, in a set of equal scores.", byLex),
		remove("zremrangebyrank", "key start stop", "Deletes the members between two ranks.", byRank),
		remove("zremrangebyscore", "key min max", "Deletes the members between two scores.", byScore),
		remove("zremrangebylex", "key min max", "Deletes the members between two names, in a set of equal scores.", byLex),
		{
			Name: "zrangestore", Syntax: "dst src min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]",
			Summary: "Copies a range of members to another key.",
			Arity:   -5, Flags: plugins.Write | plugins.DenyOOM, Run: p.zrangestore,
			Keys: []plugins.KeySpec{{Use: replaces, Index: 1}, {Use: reads, Index: 2}},
		},
	}
}

// query is a request of the ZRANGE family. A command's name presets some of it.
type query struct {
	// open means that options, not the name, choose the axis and the end.
	open       bool
	stores     bool
	axis       axis
	from       end
	withScores bool

	offset, limit int64
}

// run takes the arguments from the key on.
func (q *query) run(c plugins.Call, args [][]byte) (set zset.Set, span zset.Span, err error) {
	if err := q.parseOptions(args[3:]); err != nil {
		return set, span, err
	}
	low, high := args[1], args[2]
	if q.from == highest && q.axis != byRank {
		low, high = high, low
	}
	b, err := q.axis.parse(low, high)
	if err != nil {
		return set, span, err
	}
	if set, err = zset.Read(c, args[0]); err != nil {
		return set, span, err
	}
	if span = b.span(set, q.from); q.axis != byRank {
		span = q.from.take(span, q.offset, q.limit)
	}
	return set, span, nil
}

func (q *query) parseOptions(args [][]byte) (err error) {
	for q.limit = -1; len(args) > 0; args = args[1:] {
		switch word := args[0]; {
		case !q.stores && plugins.Is(word, "withscores"):
			q.withScores = true
		case len(args) > 2 && plugins.Is(word, "limit"):
			if q.offset, err = plugins.Int(args[1]); err != nil {
				return err
			}
			if q.limit, err = plugins.Int(args[2]); err != nil {
				return err
			}
			args = args[2:]
		case q.open && q.from == lowest && plugins.Is(word, "rev"):
			q.from = highest
		case q.open && q.axis == byRank && plugins.Is(word, "byscore"):
			q.axis = byScore
		case q.open && q.axis == byRank && plugins.Is(word, "bylex"):
			q.axis = byLex
		default:
			return plugins.ErrSyntax
		}
	}
	switch {
	case q.axis == byRank && q.limit != -1:
		return plugins.Error("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case q.axis == byLex && q.withScores:
		return plugins.Error("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	}
	return nil
}

func (q query) list(c plugins.Call) error {
	set, span, err := q.run(c, c.Args()[1:])
	if err != nil {
		return err
	}
	w := c.Reply()
	layout := layoutFor(w, q.withScores)
	layout.begin(w, span.Len())
	for member, score := range set.Range(span, q.from == highest) {
		if layout.write(w, member, score); w.Full() {
			break
		}
	}
	return nil
}

func (p *plugin) zrangestore(c plugins.Call) error {
	q := query{open: true, stores: true}
	set, span, err := q.run(c, c.Args()[2:])
	if err != nil {
		return err
	}
	elements := make([]zset.Element, 0, span.Len())
	for member, score := range set.Range(span, false) {
		elements = append(elements, zset.Element{Member: member, Score: score})
	}
	if q.offset < 0 { // Valkey may count that from the end.
		zset.ReplicateStore(c, c.Args()[1], elements)
	}
	zset.Store(c, c.Args()[1], elements, p.limits(), "zrangestore")
	c.Reply().Int(int64(len(elements)))
	return nil
}

func (a axis) count(c plugins.Call) error {
	b, err := a.parse(c.Args()[2], c.Args()[3])
	if err != nil {
		return err
	}
	set, err := zset.Read(c, c.Args()[1])
	if err != nil {
		return err
	}
	c.Reply().Int(int64(b.span(set, lowest).Len()))
	return nil
}

func (a axis) remove(c plugins.Call, event string) error {
	b, err := a.parse(c.Args()[2], c.Args()[3])
	if err != nil {
		return err
	}
	set, err := zset.Edit(c, c.Args()[1])
	if err != nil {
		return err
	}
	span := b.span(set.Set, lowest)
	if span.Len() > 0 {
		set.RemoveSpan(span)
		set.Commit(event)
	}
	c.Reply().Int(int64(span.Len()))
	return nil
}
