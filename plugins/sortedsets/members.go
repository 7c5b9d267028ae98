package sortedsets

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/dict"
	"github.com/troupekv/troupe/plugins/internal/zset"
)

func (p *plugin) memberCommands() []plugins.Command {
	const fastAdd, fastRead = plugins.Write | plugins.DenyOOM | plugins.Fast, plugins.ReadOnly | plugins.Fast
	return []plugins.Command{{
		Name: "zadd", Syntax: "key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]",
		Summary: "Gives members their scores, adding those that are new.",
		Arity:   -4, Flags: fastAdd, Keys: plugins.FirstKey(plugins.RW | plugins.Update), Run: p.zadd,
		Prefetch: dict.PrefetchArgument(-1),
	}, {
		Name: "zincrby", Syntax: "key increment member",
		Summary: "Adds to a member's score, which starts at zero.",
		Arity:   4, Flags: fastAdd, Keys: plugins.FirstKey(plugins.RW | plugins.Access | plugins.Update), Run: p.zincrby,
		Prefetch: dict.PrefetchArgument(-1),
	}, {
		Name: "zrem", Syntax: "key member [member ...]",
		Summary: "Takes members out of a sorted set.",
		Arity:   -3, Flags: plugins.Write | plugins.Fast, Keys: plugins.FirstKey(removes), Run: zrem,
		Prefetch: dict.PrefetchArgument(-1),
	}, {
		Name: "zcard", Syntax: "key",
		Summary: "Counts the members of a sorted set.",
		Arity:   2, Flags: fastRead, Keys: plugins.FirstKey(plugins.RO), Run: zcard,
	}, {
		Name: "zscore", Syntax: "key member",
		Summary: "Looks up a member's score.",
		Arity:   3, Flags: fastRead, Keys: plugins.FirstKey(reads), Run: zscore,
		Prefetch: dict.PrefetchArgument(-1),
	}, {
		Name: "zmscore", Syntax: "key member [member ...]",
		Summary: "Looks up the scores of several members.",
		Arity:   -3, Flags: fastRead, Keys: plugins.FirstKey(reads), Run: zmscore,
	}, {
		Name: "zrank", Syntax: "key member [WITHSCORE]",
		Summary: "Counts the members that sort before a given one.",
		Arity:   -3, Flags: fastRead, Keys: plugins.FirstKey(reads), Run: lowest.rank,
	}, {
		Name: "zrevrank", Syntax: "key member [WITHSCORE]",
		Summary: "Counts the members that sort after a given one.",
		Arity:   -3, Flags: fastRead, Keys: plugins.FirstKey(reads), Run: highest.rank,
	}}
}

func (p *plugin) zadd(c plugins.Call) error {
	mode, countUpdates, pairs, err := parseAddOptions(c.Args()[2:])
	switch {
	case err != nil:
		return err
	case mode&zset.Increment != 0:
		return p.increment(c, pairs[0], pairs[1], mode)
	}
	elements := make([]zset.Element, 0, 16)
	for ; len(pairs) > 0; pairs = pairs[2:] {
		score, err := plugins.Float(pairs[0])
		if err != nil {
			return err
		}
		elements = append(elements, zset.Element{Member: pairs[1], Score: score})
	}
	_, err = zset.AddAll(c, elements, mode, countUpdates, p.limits())
	return err
}

func parseAddOptions(args [][]byte) (mode zset.Mode, countUpdates bool, pairs [][]byte, err error) {
	mode, countUpdates, pairs = zset.ParseMode(args, zset.AnyMode)
	both := func(a, b zset.Mode) bool { return mode&a != 0 && mode&b != 0 }
	switch {
	case len(pairs) == 0 || len(pairs)%2 != 0:
		err = plugins.ErrSyntax
	case both(zset.OnlyNew, zset.OnlyExisting):
		err = plugins.Error("ERR XX and NX options at the same time are not compatible")
	case both(zset.OnlyNew, zset.OnlyGreater|zset.OnlyLess), both(zset.OnlyGreater, zset.OnlyLess):
		err = plugins.Error("ERR GT, LT, and/or NX options at the same time are not compatible")
	case mode&zset.Increment != 0 && len(pairs) > 2:
		err = plugins.Error("ERR INCR option supports a single increment-element pair")
	}
	return mode, countUpdates, pairs, err
}

func (p *plugin) zincrby(c plugins.Call) error {
	return p.increment(c, c.Args()[2], c.Args()[3], zset.Increment)
}

// increment replicates as it came: one IEEE addition has the same result everywhere.
func (p *plugin) increment(c plugins.Call, amount, member []byte, mode zset.Mode) error {
	by, err := plugins.Float(amount)
	if err != nil {
		return err
	}
	set, err := zset.Edit(c, c.Args()[1])
	if err != nil {
		return err
	}
	score, outcome, err := set.Add(zset.Element{Member: member, Score: by}, mode, p.limits())
	if err != nil {
		return err
	}
	if outcome == zset.Added || outcome == zset.Updated {
		set.Commit("zincr")
	}
	writeScore(c.Reply(), score, outcome != zset.Refused)
	return nil
}

func zrem(c plugins.Call) error {
	set, err := zset.Edit(c, c.Args()[1])
	if err != nil {
		return err
	}
	var removed int64
	for _, member := range c.Args()[2:] {
		if set.Remove(member) {
			removed++
		}
	}
	if removed > 0 {
		set.Commit("zrem")
	}
	c.Reply().Int(removed)
	return nil
}

func zcard(c plugins.Call) error {
	set, err := zset.Read(c, c.Args()[1])
	if err != nil {
		return err
	}
	c.Reply().Int(int64(set.Len()))
	return nil
}

func zscore(c plugins.Call) error {
	set, err := zset.Read(c, c.Args()[1])
	if err != nil {
		return err
	}
	score, found := set.Score(c.Args()[2])
	writeScore(c.Reply(), score, found)
	return nil
}

func zmscore(c plugins.Call) error {
	c.Reply().Array(len(c.Args()) - 2)
	set, err := zset.Read(c, c.Args()[1])
	if err != nil {
		return err
	}
	for _, member := range c.Args()[2:] {
		score, found := set.Score(member)
		writeScore(c.Reply(), score, found)
	}
	return nil
}

func (from end) rank(c plugins.Call) error {
	args, w := c.Args(), c.Reply()
	withScore := len(args) == 4
	switch {
	case len(args) > 4:
		return plugins.ErrWrongArity
	case withScore && !plugins.Is(args[3], "withscore"):
		return plugins.ErrSyntax
	}
	set, err := zset.Read(c, args[1])
	if err != nil {
		return err
	}
	rank, score, found := set.Rank(args[2])
	if from == highest {
		rank = set.Len() - 1 - rank
	}
	switch {
	case found && withScore:
		w.Array(2)
		w.Int(int64(rank))
		w.Float(score)
	case found:
		w.Int(int64(rank))
	case withScore:
		w.NullArray()
	default:
		w.Null()
	}
	return nil
}
