package hashes

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/answer"
	"github.com/troupekv/troupe/plugins/internal/argument"
	"github.com/troupekv/troupe/plugins/internal/dict"
	"github.com/troupekv/troupe/plugins/internal/scan"
	"github.com/troupekv/troupe/transport/resp"
)

func readCommands() []plugins.Command {
	const fast = plugins.ReadOnly | plugins.Fast
	reads, inspects := plugins.FirstKey(plugins.RO|plugins.Access), plugins.FirstKey(plugins.RO)
	anyOrder, random := []string{"nondeterministic_output_order"}, []string{"nondeterministic_output"}
	return []plugins.Command{{
		Name: "hget", Syntax: "key field", Summary: "Reads one field of a hash.",
		Arity: 3, Flags: fast, Keys: reads, Run: hget,
		Prefetch: dict.PrefetchArgument(2),
	}, {
		Name: "hmget", Syntax: "key field [field ...]", Summary: "Reads several fields of a hash.",
		Arity: -3, Flags: fast, Keys: reads, Run: hmget,
		Prefetch: dict.PrefetchArgument(2),
	}, {
		Name: "hexists", Syntax: "key field", Summary: "Tells whether a hash has a field.",
		Arity: 3, Flags: fast, Keys: inspects, Run: hexists,
		Prefetch: dict.PrefetchArgument(2),
	}, {
		Name: "hstrlen", Syntax: "key field", Summary: "Counts the bytes in a field's value.",
		Arity: 3, Flags: fast, Keys: inspects, Run: hstrlen,
	}, {
		Name: "hlen", Syntax: "key", Summary: "Counts the fields of a hash.",
		Arity: 2, Flags: fast, Keys: inspects, Run: hlen,
	}, {
		Name: "hgetall", Syntax: "key", Summary: "Reads a whole hash.",
		Arity: 2, Flags: plugins.ReadOnly, Keys: reads, Tips: anyOrder, Run: listing(fields | values),
	}, {
		Name: "hkeys", Syntax: "key", Summary: "Lists the names of a hash's fields.",
		Arity: 2, Flags: plugins.ReadOnly, Keys: reads, Tips: anyOrder, Run: listing(fields),
	}, {
		Name: "hvals", Syntax: "key", Summary: "Lists the values of a hash's fields.",
		Arity: 2, Flags: plugins.ReadOnly, Keys: reads, Tips: anyOrder, Run: listing(values),
	}, {
		Name: "hrandfield", Syntax: "key [count [WITHVALUES]]",
		Summary: "Picks fields of a hash at random; a negative count allows repeats.",
		Arity:   -2, Flags: plugins.ReadOnly, Keys: reads, Tips: random, Run: hrandfield,
	}, {
		Name: "hscan", Syntax: "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
		Summary: "Walks through a hash, a few fields at a time.",
		Arity:   -3, Flags: plugins.ReadOnly, Keys: reads, Tips: random, Run: hscan,
	}}
}

func hget(c plugins.Call) error {
	h, err := read(c, c.Args()[1])
	if err != nil {
		return err
	}
	writeValue(c.Reply(), h, c.Args()[2])
	return nil
}

// longReply is the length from which it is worth measuring the rest of a reply first.
const longReply = 1 << 20

func hmget(c plugins.Call) error {
	h, err := read(c, c.Args()[1])
	if err != nil {
		return err
	}
	w, names := c.Reply(), c.Args()[2:]
	w.Array(len(names))
	for i, measured := 0, false; i < len(names) && !w.Full(); i++ {
		writeValue(w, h, names[i])
		// Fields may repeat, so the hash does not bound the reply.
		if w.Len() > longReply && !measured {
			measured = true
			w.Fits(totalLength(h, names[i+1:]))
		}
	}
	return nil
}

func totalLength(h hash, fields [][]byte) (total int) {
	for _, field := range fields {
		value, _ := h.get(field)
		total += len(value)
	}
	return total
}

func writeValue(w *resp.Writer, h hash, field []byte) (found bool) {
	value, found := h.get(field)
	answer.IfFound(w, value, found)
	return found
}

func hexists(c plugins.Call) error {
	h, err := read(c, c.Args()[1])
	if err != nil {
		return err
	}
	answer.Flag(c.Reply(), h.has(c.Args()[2]))
	return nil
}

func hstrlen(c plugins.Call) error {
	h, err := read(c, c.Args()[1])
	if err != nil {
		return err
	}
	value, _ := h.get(c.Args()[2])
	c.Reply().Int(int64(len(value)))
	return nil
}

func hlen(c plugins.Call) error {
	h, err := read(c, c.Args()[1])
	if err != nil {
		return err
	}
	c.Reply().Int(int64(h.len()))
	return nil
}

// parts says what a reply shows of each pair.
type parts uint8

const (
	fields parts = 1 << iota
	values
)

func (p parts) write(w *resp.Writer, field, value []byte) {
	if p&fields != 0 {
		w.Bulk(field)
	}
	if p&values != 0 {
		w.Bulk(value)
	}
}

func listing(shown parts) plugins.Handler {
	return func(c plugins.Call) error {
		h, err := read(c, c.Args()[1])
		if err != nil {
			return err
		}
		w := c.Reply()
		if shown == fields|values {
			w.Map(h.len())
		} else {
			w.Array(h.len())
		}
		for field, value := range h.all {
			shown.write(w, field, value)
		}
		return nil
	}
}

func hrandfield(c plugins.Call) error {
	if len(c.Args()) > 2 {
		return randomFields(c)
	}
	h, err := read(c, c.Args()[1])
	if err != nil {
		return err
	}
	w := c.Reply()
	if h.empty() {
		w.Null()
		return nil
	}
	h.sample(1, func(field, _ []byte) { w.Bulk(field) })
	return nil
}

func randomFields(c plugins.Call) error {
	count, withValues, err := argument.Sample(c.Args()[2:], "withvalues")
	if err != nil {
		return err
	}
	h, err := read(c, c.Args()[1])
	if err != nil {
		return err
	}
	w, n := c.Reply(), min(count, h.len())
	if count < 0 && !h.empty() {
		n = -count
	}
	n = max(n, 0)
	if withValues && !w.RESP3 {
		w.Array(2 * n)
	} else {
		w.Array(n)
	}
	write := func(field, value []byte) {
		if withValues && w.RESP3 {
			w.Array(2)
		}
		w.Bulk(field)
		if withValues {
			w.Bulk(value)
		}
	}
	if count > 0 {
		h.sample(n, write)
		return nil
	}
	pick := h.picker()
	w.Repeat(n, func() { write(pick()) })
	return nil
}

func hscan(c plugins.Call) error {
	return scan.Collection(c, scan.Hash, read, hash.empty, writeScanned)
}

func writeScanned(h hash, c plugins.Call, cursor uint64, options scan.Options) (written int, next uint64) {
	w, shown, width := c.Reply(), fields|values, 2
	if options.NamesOnly {
		shown, width = fields, 1
	}
	next = h.scan(cursor, options.Count, func(field, value []byte) {
		if options.Matches(field) && !h.hides(field) {
			shown.write(w, field, value)
			written += width
		}
	})
	return written, next
}

// scan visits all of a small hash at once, since its order means nothing to a cursor.
func (h hash) scan(cursor uint64, count int, visit func(field, value []byte)) uint64 {
	if h.table != nil {
		return h.table.Scan(cursor, count, visit)
	}
	for field, value := range h.all {
		visit(field, value)
	}
	return 0
}
