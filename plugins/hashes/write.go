package hashes

import (
	"strconv"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/dict"
	"github.com/troupekv/troupe/plugins/internal/longdouble"
	"github.com/troupekv/troupe/transport/resp"
)

func (p *plugin) writeCommands() []plugins.Command {
	const grows = plugins.Write | plugins.DenyOOM | plugins.Fast
	updates, counts := plugins.FirstKey(plugins.RW|plugins.Update), plugins.FirstKey(plugins.RW|plugins.Access|plugins.Update)
	return []plugins.Command{{
		Name: "hset", Syntax: "key field value [field value ...]", Summary: "Writes fields of a hash, and counts the new ones.",
		Arity: -4, Flags: grows, Keys: updates, Run: p.hset,
		Prefetch: dict.PrefetchArgument(2),
	}, {
		Name: "hmset", Syntax: "key field value [field value ...]", Summary: "Is an older HSET that answers OK.",
		Arity: -4, Flags: grows, Keys: updates, Run: p.hmset,
	}, {
		Name: "hsetnx", Syntax: "key field value", Summary: "Writes a field unless the hash already has it.",
		Arity: 4, Flags: grows, Keys: plugins.FirstKey(plugins.RW | plugins.Insert), Run: p.hsetnx,
		Prefetch: dict.PrefetchArgument(2),
	}, {
		Name: "hincrby", Syntax: "key field increment", Summary: "Adds an integer to a field, which starts at 0.",
		Arity: 4, Flags: grows, Keys: counts, Run: p.hincrby,
		Prefetch: dict.PrefetchArgument(2),
	}, {
		Name: "hincrbyfloat", Syntax: "key field increment", Summary: "Adds a decimal number to a field, which starts at 0.",
		Arity: 4, Flags: grows, Keys: counts, Run: p.hincrbyfloat,
	}, {
		Name: "hdel", Syntax: "key field [field ...]", Summary: "Removes fields from a hash. The key goes with the last one.",
		Arity: -3, Flags: plugins.Write | plugins.Fast, Keys: plugins.FirstKey(plugins.RW | plugins.Delete), Run: p.hdel,
		Prefetch: dict.PrefetchArgument(2),
	}, {
		Name: "hgetdel", Syntax: "key " + fieldList, Summary: "Reads fields and removes them. The key goes with the last one.",
		Arity: -5, Flags: plugins.Write | plugins.Fast, Keys: plugins.FirstKey(plugins.RW | plugins.Access | plugins.Delete), Run: p.hgetdel,
		Prefetch: dict.PrefetchArgument(-1),
	}}
}

func (p *plugin) hset(c plugins.Call) error {
	added, err := p.setArguments(c)
	if err != nil {
		return err
	}
	c.Reply().Int(added)
	return nil
}

func (p *plugin) hmset(c plugins.Call) error {
	if _, err := p.setArguments(c); err != nil {
		return err
	}
	c.Reply().OK()
	return nil
}

func (p *plugin) setArguments(c plugins.Call) (added int64, err error) {
	args := c.Args()
	if len(args)%2 != 0 {
		return 0, plugins.ErrWrongArity
	}
	ed, err := p.edit(c, args[2:], 2)
	if err != nil {
		return 0, err
	}
	for i := 2; i < len(args); i += 2 {
		if ed.timed.persist(args[i]); ed.put(args[i], args[i+1]) {
			added++
		}
	}
	ed.commitVerbatim("hset")
	return added, nil
}

func (p *plugin) hsetnx(c plugins.Call) error {
	args := c.Args()
	ed, err := p.edit(c, args[2:], 2)
	if err != nil {
		return err
	}
	if ed.view().has(args[2]) {
		c.Reply().Int(0)
		return nil
	}
	ed.put(args[2], args[3])
	ed.commitVerbatim("hset")
	c.Reply().Int(1)
	return nil
}

// counter opens the hash that an increment changes, and returns its field's value.
func (p *plugin) counter(c plugins.Call) (editor, []byte, error) {
	ed, err := p.edit(c, c.Args()[2:], 2)
	if err != nil {
		return ed, nil, err
	}
	if value, found := ed.view().get(c.Args()[2]); found {
		return ed, value, nil
	}
	return ed, append(c.Scratch(1), '0'), nil
}

func (p *plugin) hincrby(c plugins.Call) error {
	increment, err := plugins.Int(c.Args()[3])
	if err != nil {
		return err
	}
	ed, text, err := p.counter(c)
	if err != nil {
		return err
	}
	old, ok := resp.ParseInt(text)
	if !ok {
		return plugins.Error("ERR hash value is not an integer")
	}
	sum := old + increment
	if (sum < old) != (increment < 0) {
		return plugins.Error("ERR increment or decrement would overflow")
	}
	ed.put(c.Args()[2], strconv.AppendInt(c.Scratch(20), sum, 10))
	ed.commitVerbatim("hincrby")
	c.Reply().Int(sum)
	return nil
}

func (p *plugin) hincrbyfloat(c plugins.Call) error {
	args := c.Args()
	increment, ok := longdouble.Parse(args[3])
	if !ok {
		return plugins.ErrNotFloat
	}
	if increment.IsInf() {
		return plugins.Error("ERR value is NaN or Infinity")
	}
	ed, text, err := p.counter(c)
	if err != nil {
		return err
	}
	old, ok := longdouble.Parse(text)
	if !ok {
		return plugins.Error("ERR hash value is not a float")
	}
	sum, err := longdouble.AppendSum(c.Scratch(64), old, increment)
	if err != nil {
		return err
	}
	ed.put(args[2], sum)
	c.Effect("HSET").Bytes(args[1], args[2], sum) // a replica might round otherwise
	if at := ed.timed.expiry(args[2]); at != 0 {
		ed.replicateExpiry(at, args[2])
	}
	ed.commit("hincrbyfloat")
	c.Reply().Bulk(sum)
	return nil
}

func (p *plugin) hdel(c plugins.Call) error {
	ed, err := p.edit(c, c.Args()[2:], 1)
	if err != nil {
		return err
	}
	var removed int64
	for _, field := range c.Args()[2:] {
		if ed.remove(field) {
			removed++
		}
	}
	if removed > 0 {
		ed.commitVerbatim("hdel")
	}
	c.Reply().Int(removed)
	return nil
}

func (p *plugin) hgetdel(c plugins.Call) error {
	r, ed, _, err := p.open(c, 0, 1)
	if err != nil {
		return err
	}
	removed := false
	c.Reply().Array(len(r.fields))
	for _, field := range r.fields {
		removed = writeValue(c.Reply(), ed.view(), field) && ed.remove(field) || removed
	}
	if removed {
		c.Effect("HDEL").Bytes(c.Args()[1]).Bytes(r.fields...)
		ed.commit("hdel")
	}
	return nil
}
