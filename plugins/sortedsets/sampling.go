package sortedsets

import (
	"math/rand/v2"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/argument"
	"github.com/troupekv/troupe/plugins/internal/scan"
	"github.com/troupekv/troupe/plugins/internal/zset"
	"github.com/troupekv/troupe/transport/resp"
)

func samplingCommands() []plugins.Command {
	tips := []string{"nondeterministic_output"}
	return []plugins.Command{{
		Name: "zrandmember", Syntax: "key [count [WITHSCORES]]",
		Summary: "Picks members at random; a negative count allows repeats.",
		Arity:   -2, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(reads), Tips: tips, Run: zrandmember,
	}, {
		Name: "zscan", Syntax: "key cursor [MATCH pattern] [COUNT count] [NOSCORES]",
		Summary: "Walks through a sorted set a few members at a time.",
		Arity:   -3, Flags: plugins.ReadOnly, Keys: plugins.FirstKey(reads), Tips: tips, Run: zscan,
	}}
}

func zrandmember(c plugins.Call) (err error) {
	args, w := c.Args(), c.Reply()
	count, withScores := 1, false
	if len(args) > 2 {
		if count, withScores, err = argument.Sample(args[2:], "withscores"); err != nil {
			return err
		}
	}
	set, err := zset.Read(c, args[1])
	switch {
	case err != nil:
		return err
	case len(args) == 2 && set.Len() == 0:
		w.Null()
	case len(args) == 2:
		w.Bulk(set.At(rand.IntN(set.Len())).Member)
	case set.Len() == 0:
		w.Array(0)
	case count < 0:
		pickWithRepeats(w, set, -count, layoutFor(w, withScores))
	default:
		pickDistinct(w, set, min(count, set.Len()), layoutFor(w, withScores))
	}
	return nil
}

func pickWithRepeats(w *resp.Writer, set zset.Set, count int, l layout) {
	l.begin(w, count)
	w.Repeat(count, func() {
		e := set.At(rand.IntN(set.Len()))
		l.write(w, e.Member, e.Score)
	})
}

// pickDistinct shuffles the first count ranks of an imagined array of them
// all, remembering only the places that it has disturbed.
func pickDistinct(w *resp.Writer, set zset.Set, count int, l layout) {
	l.begin(w, count)
	if count == set.Len() {
		for member, score := range set.All() {
			l.write(w, member, score)
		}
		return
	}
	moved := map[int]int{}
	rankAt := func(place int) int {
		if rank, ok := moved[place]; ok {
			return rank
		}
		return place
	}
	for i := 0; i < count && !w.Full(); i++ {
		place := i + rand.IntN(set.Len()-i)
		e := set.At(rankAt(place))
		moved[place] = rankAt(i)
		l.write(w, e.Member, e.Score)
	}
}

func zscan(c plugins.Call) error {
	return scan.Collection(c, scan.SortedSet, zset.Read, func(set zset.Set) bool { return set.Len() == 0 }, writeScanned)
}

func writeScanned(set zset.Set, c plugins.Call, cursor uint64, options scan.Options) (written int, next uint64) {
	w := c.Reply()
	next = set.Scan(cursor, options.Count, func(member []byte, score float64) {
		if !options.Matches(member) {
			return
		}
		w.Bulk(member)
		if written++; !options.NamesOnly {
			w.Bulk(resp.AppendFloat(c.Scratch(32), score)) // A string in RESP3 too.
			written++
		}
	})
	return written, next
}
