package sortedsets

import (
	"time"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/argument"
	"github.com/troupekv/troupe/plugins/internal/zset"
	"github.com/troupekv/troupe/transport/resp"
)

func popCommands() []plugins.Command {
	const fast = plugins.Write | plugins.Fast
	allButTimeout := []plugins.KeySpec{{Use: pops, Index: 1, Last: -2}}
	return []plugins.Command{{
		Name: "zpopmin", Syntax: "key [count]",
		Summary: "Takes the members with the lowest scores.",
		Arity:   -2, Flags: fast, Keys: plugins.FirstKey(pops), Run: lowest.zpop,
	}, {
		Name: "zpopmax", Syntax: "key [count]",
		Summary: "Takes the members with the highest scores.",
		Arity:   -2, Flags: fast, Keys: plugins.FirstKey(pops), Run: highest.zpop,
	}, {
		Name: "bzpopmin", Syntax: "key [key ...] timeout",
		Summary: "Takes the lowest member of the first set that has one, waiting if none has.",
		Arity:   -3, Flags: fast | plugins.Blocking, Keys: allButTimeout, Run: lowest.bzpop,
	}, {
		Name: "bzpopmax", Syntax: "key [key ...] timeout",
		Summary: "Takes the highest member of the first set that has one, waiting if none has.",
		Arity:   -3, Flags: fast | plugins.Blocking, Keys: allButTimeout, Run: highest.bzpop,
	}, {
		Name: "zmpop", Syntax: "numkeys key [key ...] MIN | MAX [COUNT count]",
		Summary: "Takes members from one end of the first set that has any.",
		Arity:   -4, Flags: plugins.Write, Run: zmpop,
		Keys: []plugins.KeySpec{{Use: pops, Index: 1, Counted: true}},
	}, {
		Name: "bzmpop", Syntax: "timeout numkeys key [key ...] MIN | MAX [COUNT count]",
		Summary: "Takes members from one end of the first set that has any, waiting if none has.",
		Arity:   -5, Flags: plugins.Write | plugins.Blocking, Run: bzmpop,
		Keys: []plugins.KeySpec{{Use: pops, Index: 2, Counted: true}},
	}}
}

// popNames returns the command that pops from this end, and its event.
func (from end) popNames() (command, event string) {
	if from == highest {
		return "ZPOPMAX", "zpopmax"
	}
	return "ZPOPMIN", "zpopmin"
}

// pop writes and removes count elements, which the set must have.
func (from end) pop(w *resp.Writer, set *zset.Editor, count int, l layout) {
	span := from.take(zset.Span{To: set.Len()}, 0, int64(count))
	for member, score := range set.Range(span, from == highest) {
		l.write(w, member, score)
	}
	set.RemoveSpan(span)
	_, event := from.popNames()
	set.Commit(event)
}

func (from end) zpop(c plugins.Call) (err error) {
	args, w := c.Args(), c.Reply()
	wanted, layout := 1, flat
	if len(args) > 3 {
		return plugins.ErrSyntax
	}
	if len(args) == 3 {
		if wanted, err = argument.PopCount(args[2]); err != nil {
			return err
		}
		layout = layoutFor(w, true)
	}
	set, err := zset.Edit(c, args[1])
	if err != nil {
		return err
	}
	count := min(wanted, set.Len())
	if layout.begin(w, count); count > 0 {
		from.pop(w, &set, count, layout)
	}
	return nil
}

func (from end) bzpop(c plugins.Call) error {
	args, w := c.Args(), c.Reply()
	keys := args[1 : len(args)-1]
	timeout, err := plugins.Timeout(args[len(args)-1])
	if err != nil {
		return err
	}
	set, key, err := firstWithMembers(c, keys)
	if err != nil {
		return err
	}
	if set.Len() == 0 {
		return block(c, keys, timeout)
	}
	w.Array(3)
	w.Bulk(key)
	from.pop(w, &set, 1, flat)
	command, _ := from.popNames()
	c.Effect(command).Bytes(key)
	return nil
}

func block(c plugins.Call, keys [][]byte, timeout time.Duration) error {
	return c.Block(plugins.Wait{Keys: keys, Type: zset.TypeName, Timeout: timeout})
}

// firstWithMembers returns an empty set if none of the keys exists.
func firstWithMembers(c plugins.Call, keys [][]byte) (set zset.Editor, key []byte, err error) {
	for _, key = range keys {
		if set, err = zset.Edit(c, key); err != nil || set.Len() > 0 {
			break
		}
	}
	return set, key, err
}

// popFirst writes no reply if there is nothing to pop.
func popFirst(c plugins.Call, m argument.MultiPop) (popped bool, err error) {
	set, key, err := firstWithMembers(c, m.Keys)
	if err != nil || set.Len() == 0 {
		return false, err
	}
	w, from, count := c.Reply(), end(m.FromBack), min(m.Count, set.Len())
	w.Array(2)
	w.Bulk(key)
	w.Array(count)
	from.pop(w, &set, count, nested)
	command, _ := from.popNames()
	c.Effect(command).Bytes(key).Int(int64(count))
	return true, nil
}

func zmpop(c plugins.Call) error {
	m, err := argument.ParseMultiPop(c.Args()[1:], "min", "max")
	if err != nil {
		return err
	}
	if popped, err := popFirst(c, m); popped || err != nil {
		return err
	}
	c.Reply().NullArray()
	return nil
}

func bzmpop(c plugins.Call) error {
	m, err := argument.ParseMultiPop(c.Args()[2:], "min", "max")
	if err != nil {
		return err
	}
	timeout, err := plugins.Timeout(c.Args()[1])
	if err != nil {
		return err
	}
	if popped, err := popFirst(c, m); popped || err != nil {
		return err
	}
	return block(c, m.Keys, timeout)
}
