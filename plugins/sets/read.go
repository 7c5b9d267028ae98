package sets

import (
	"math/rand/v2"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/answer"
	"github.com/troupekv/troupe/plugins/internal/argument"
	"github.com/troupekv/troupe/plugins/internal/dict"
	"github.com/troupekv/troupe/plugins/internal/scan"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	tipAnyOrder = "nondeterministic_output_order"
	tipRandom   = "nondeterministic_output"

	// memberRoom is enough scratch space for a member of most packed sets.
	memberRoom = 64
)

func readCommands() []plugins.Command {
	const fast = plugins.ReadOnly | plugins.Fast
	reads, inspects := plugins.FirstKey(plugins.RO|plugins.Access), plugins.FirstKey(plugins.RO)
	return []plugins.Command{{
		Name: "scard", Syntax: "key", Summary: "Counts the members of a set.",
		Arity: 2, Flags: fast, Keys: inspects, Run: scard,
	}, {
		Name: "sismember", Syntax: "key member", Summary: "Tells whether a set has a member.",
		Arity: 3, Flags: fast, Keys: inspects, Run: sismember,
		Prefetch: dict.PrefetchArgument(2),
	}, {
		Name: "smismember", Syntax: "key member [member ...]", Summary: "Tells which of several members a set has.",
		Arity: -3, Flags: fast, Keys: reads, Run: smismember,
	}, {
		Name: "smembers", Syntax: "key", Summary: "Reads a whole set.",
		Arity: 2, Flags: plugins.ReadOnly, Keys: reads, Tips: []string{tipAnyOrder}, Run: smembers,
	}, {
		Name: "srandmember", Syntax: "key [count]", Summary: "Picks members of a set at random; a negative count allows repeats.",
		Arity: -2, Flags: plugins.ReadOnly, Keys: reads, Tips: []string{tipRandom}, Run: srandmember,
	}, {
		Name: "sscan", Syntax: "key cursor [MATCH pattern] [COUNT count]", Summary: "Walks through a set, a few members at a time.",
		Arity: -3, Flags: plugins.ReadOnly, Keys: reads, Tips: []string{tipRandom}, Run: sscan,
	}}
}

func scard(c plugins.Call) error {
	s, err := read(c, c.Args()[1])
	if err != nil {
		return err
	}
	c.Reply().Int(int64(s.len()))
	return nil
}

func sismember(c plugins.Call) error {
	s, err := read(c, c.Args()[1])
	if err != nil {
		return err
	}
	answer.Flag(c.Reply(), s.has(c.Args()[2]))
	return nil
}

func smismember(c plugins.Call) error {
	s, err := read(c, c.Args()[1])
	if err != nil {
		return err
	}
	w, members := c.Reply(), c.Args()[2:]
	w.Array(len(members))
	for _, member := range members {
		answer.Flag(w, s.has(member))
	}
	return nil
}

func smembers(c plugins.Call) error {
	s, err := read(c, c.Args()[1])
	if err != nil {
		return err
	}
	writeSet(c.Reply(), s)
	return nil
}

func writeSet(w *resp.Writer, s set) {
	w.Set(s.len())
	for member := range s.all {
		w.Bulk(member)
	}
}

func srandmember(c plugins.Call) error {
	args := c.Args()
	if len(args) > 3 {
		return plugins.ErrSyntax
	}
	if len(args) == 3 {
		return randomMembers(c)
	}
	s, err := read(c, args[1])
	switch {
	case err != nil:
		return err
	case s.empty():
		c.Reply().Null()
	default:
		c.Reply().Bulk(s.random(c.Scratch(memberRoom)))
	}
	return nil
}

func randomMembers(c plugins.Call) error {
	count, err := argument.Signed(c.Args()[2])
	if err != nil {
		return err
	}
	s, err := read(c, c.Args()[1])
	if err != nil {
		return err
	}
	w := c.Reply()
	if count < 0 && !s.empty() {
		w.Array(-count)
		pick := s.picker()
		w.Repeat(-count, func() { w.Bulk(pick()) })
		return nil
	}
	members := s.sample(max(count, 0))
	w.Array(len(members))
	for _, member := range members {
		w.Bulk(member)
	}
	return nil
}

// picker returns a function that picks a member at random in constant time.
func (s set) picker() func() []byte {
	if s.table != nil {
		return func() []byte { return s.random(nil) }
	}
	members := s.sample(s.len())
	return func() []byte { return members[rand.IntN(len(members))] }
}

func sscan(c plugins.Call) error { return scan.Collection(c, scan.Set, read, set.empty, writeScanned) }

func writeScanned(s set, c plugins.Call, cursor uint64, options scan.Options) (written int, next uint64) {
	w := c.Reply()
	next = s.scan(cursor, options.Count, func(member []byte) {
		if options.Matches(member) {
			w.Bulk(member)
			written++
		}
	})
	return written, next
}
