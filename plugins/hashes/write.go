package hashes

import (
	"slices"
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
		Name: "hsetex", Syntax: "key [FNX | FXX] [KEEPTTL] FIELDS numfields field value [field value ...]",
		Summary: "Writes fields in the form that a Redis 8 master sends. Giving them an expiry is unsupported.",
		Arity:   -6, Flags: grows, Keys: updates, Run: p.hsetex,
		CheckArgs: func(args [][]byte) error { _, err := parseSetting(args[2:]); return err },
	}, {
		Name: "hincrby", Syntax: "key field increment", Summary: "Adds an integer to a field, which starts at 0.",
		Arity: 4, Flags: grows, Keys: counts, Run: p.hincrby,
		Prefetch: dict.PrefetchArgument(2),
	}, {
		Name: "hincrbyfloat", Syntax: "key field increment", Summary: "Adds a decimal number to a field, which starts at 0.",
		Arity: 4, Flags: grows, Keys: counts, Run: p.hincrbyfloat,
	}, {
		Name: "hdel", Syntax: "key field [field ...]", Summary: "Removes fields from a hash. The key goes with the last one.",
		Arity: -3, Flags: plugins.Write | plugins.Fast, Keys: plugins.FirstKey(plugins.RW | plugins.Delete), Run: hdel,
		Prefetch: dict.PrefetchArgument(2),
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
	entry, err := c.Write(args[1], TypeName)
	if err != nil {
		return 0, err
	}
	return p.setPairs(entry, args[2:]), nil
}

func (p *plugin) setPairs(entry plugins.Entry, pairs [][]byte) (added int64) {
	for i := 0; i < len(pairs); i += 2 {
		if p.put(entry, pairs[i], pairs[i+1]) {
			added++
		}
	}
	entry.Changed(plugins.EventHash, "hset")
	return added
}

func (p *plugin) hsetnx(c plugins.Call) error {
	return p.setIf(c, c.Args()[2:], true, false)
}

// hsetex replicates as HSET, which every replica has.
func (p *plugin) hsetex(c plugins.Call) error {
	s, err := parseSetting(c.Args()[2:])
	if err != nil {
		return err
	}
	if err = p.setIf(c, s.pairs, s.onlyNew, s.onlyOld); c.Changed() {
		c.Effect("HSET").Bytes(c.Args()[1]).Bytes(s.pairs...)
	}
	return err
}

// fieldSetting is a parsed HSETEX.
type fieldSetting struct {
	pairs            [][]byte
	onlyNew, onlyOld bool
}

func parseSetting(args [][]byte) (s fieldSetting, err error) {
	for ; len(args) >= 2; args = args[1:] {
		is := func(word string) bool { return plugins.Is(args[0], word) }
		switch {
		case is("fields"):
			if n, _ := resp.ParseInt(args[1]); n < 1 || len(args)%2 != 0 || n != int64(len(args)/2-1) {
				return s, plugins.Error("ERR numfields does not match the fields and values that follow")
			}
			s.pairs = args[2:]
			return s, nil
		case is("fnx") && !s.onlyOld:
			s.onlyNew = true
		case is("fxx") && !s.onlyNew:
			s.onlyOld = true
		case slices.ContainsFunc([]string{"ex", "px", "exat", "pxat"}, is):
			return s, plugins.Error("ERR an expiry on a hash's field is unsupported")
		case !is("keepttl"):
			return s, plugins.ErrSyntax
		}
	}
	return s, plugins.ErrSyntax
}

// setIf sets all the pairs if each meets the condition, and otherwise none.
func (p *plugin) setIf(c plugins.Call, pairs [][]byte, onlyNew, onlyOld bool) error {
	entry, err := c.Write(c.Args()[1], TypeName)
	if err != nil {
		return err
	}
	for h, i := view(entry), 0; i < len(pairs); i += 2 {
		if _, found := h.get(pairs[i]); found && onlyNew || !found && onlyOld {
			c.Reply().Int(0)
			return nil
		}
	}
	p.setPairs(entry, pairs)
	c.Reply().Int(1)
	return nil
}

// counter returns the hash that an increment changes, and its field's value.
func counter(c plugins.Call) (plugins.Entry, []byte, error) {
	entry, err := c.Write(c.Args()[1], TypeName)
	if err != nil {
		return nil, nil, err
	}
	if value, found := view(entry).get(c.Args()[2]); found {
		return entry, value, nil
	}
	return entry, append(c.Scratch(1), '0'), nil
}

func (p *plugin) hincrby(c plugins.Call) error {
	increment, err := plugins.Int(c.Args()[3])
	if err != nil {
		return err
	}
	entry, text, err := counter(c)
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
	p.put(entry, c.Args()[2], strconv.AppendInt(c.Scratch(20), sum, 10))
	entry.Changed(plugins.EventHash, "hincrby")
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
	entry, text, err := counter(c)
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
	p.put(entry, args[2], sum)
	entry.Changed(plugins.EventHash, "hincrbyfloat")
	c.Effect("HSET").Bytes(args[1], args[2], sum) // a replica might round otherwise
	c.Reply().Bulk(sum)
	return nil
}

func hdel(c plugins.Call) error {
	entry, err := c.Write(c.Args()[1], TypeName)
	if err != nil {
		return err
	}
	var removed int64
	for _, field := range c.Args()[2:] {
		if remove(entry, field) {
			removed++
		}
	}
	if removed > 0 {
		entry.Changed(plugins.EventHash, "hdel")
		if view(entry).empty() {
			entry.Delete()
			entry.Changed(plugins.EventGeneric, "del")
		}
	}
	c.Reply().Int(removed)
	return nil
}
