package sortedsets

import (
	"time"

	"github.com/troupekv/troupe/plugins"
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

func (from end) zpop(c plugins.Call) error {
	args, w := c.Args(), c.Reply()
	wanted, layout := int64(1), flat
	if len(args) > 3 {
		return plugins.ErrSyntax
	}
	if len(args) == 3 {
		var ok bool
		if wanted, ok = resp.ParseInt(args[2]); !ok || wanted < 0 {
			return plugins.Error("ERR value is out of range, must be positive")
		}
		layout = layoutFor(w, true)
	}
	set, err := zset.Edit(c, args[1])
	if err != nil {
		return err
	}
	count := int(min(wanted, int64(set.Len())))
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

// multiPop is a request of ZMPOP or BZMPOP.
type multiPop struct {
	keys  [][]byte
	from  end
	count int64
}

// parseMultiPop takes the arguments from numkeys on.
func parseMultiPop(args [][]byte) (m multiPop, err error) {
	numKeys, ok := resp.ParseInt(args[0])
	if !ok || numKeys < 1 {
		return m, plugins.Error("ERR numkeys should be greater than 0")
	}
	if numKeys > int64(len(args)-2) {
		return m, plugins.ErrSyntax
	}
	m = multiPop{keys: args[1 : 1+numKeys], count: 1}
	where, options := args[1+numKeys], args[2+numKeys:]
	if plugins.Is(where, "max") {
		m.from = highest
	} else if !plugins.Is(where, "min") {
		return m, plugins.ErrSyntax
	}
	if len(options) >= 2 && plugins.Is(options[0], "count") {
		if m.count, ok = resp.ParseInt(options[1]); !ok || m.count < 1 {
			return m, plugins.Error("ERR count should be greater than 0")
		}
		options = options[2:]
	}
	if len(options) > 0 {
		return m, plugins.ErrSyntax
	}
	return m, nil
}

// try writes no reply if there is nothing to pop.
func (m multiPop) try(c plugins.Call) (popped bool, err error) {
	set, key, err := firstWithMembers(c, m.keys)
	if err != nil || set.Len() == 0 {
		return false, err
	}
	w, count := c.Reply(), int(min(m.count, int64(set.Len())))
	w.Array(2)
	w.Bulk(key)
	w.Array(count)
	m.from.pop(w, &set, count, nested)
	command, _ := m.from.popNames()
	c.Effect(command).Bytes(key).Int(int64(count))
	return true, nil
}

func zmpop(c plugins.Call) error {
	m, err := parseMultiPop(c.Args()[1:])
	if err != nil {
		return err
	}
	if popped, err := m.try(c); popped || err != nil {
		return err
	}
	c.Reply().NullArray()
	return nil
}

func bzmpop(c plugins.Call) error {
	m, err := parseMultiPop(c.Args()[2:])
	if err != nil {
		return err
	}
	timeout, err := plugins.Timeout(c.Args()[1])
	if err != nil {
		return err
	}
	if popped, err := m.try(c); popped || err != nil {
		return err
	}
	return block(c, m.keys, timeout)
}
