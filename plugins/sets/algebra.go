package sets

import (
	"iter"
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/argument"
	"github.com/troupekv/troupe/plugins/internal/change"
	"github.com/troupekv/troupe/plugins/internal/packed"
)

// operation yields each member of its result once.
type operation func(operands []set) iter.Seq[[]byte]

func (p *plugin) algebraCommands() []plugins.Command {
	const reads = plugins.RO | plugins.Access
	commands := []plugins.Command{{
		Name: "sintercard", Syntax: "numkeys key [key ...] [LIMIT limit]", Summary: "Counts the members that all the sets have.",
		Arity: -3, Flags: plugins.ReadOnly, Keys: []plugins.KeySpec{{Use: reads, Index: 1, Counted: true}}, Run: sintercard,
	}}
	for _, op := range []struct {
		name, result string
		run          operation
	}{
		{"sinter", "the members that all the sets have.", intersection},
		{"sunion", "the members that any of the sets has.", p.union},
		{"sdiff", "the members that only the first set has.", p.difference},
	} {
		commands = append(commands, plugins.Command{
			Name: op.name, Syntax: "key [key ...]", Summary: "Lists " + op.result,
			Arity: -2, Flags: plugins.ReadOnly, Keys: plugins.AllKeys(reads), Tips: []string{tipAnyOrder}, Run: answering(op.run),
		}, plugins.Command{
			Name: op.name + "store", Syntax: "destination key [key ...]", Summary: "Replaces a key with " + op.result,
			Arity: -3, Flags: plugins.Write | plugins.DenyOOM, Run: p.storing(op.run, op.name+"store"),
			Keys: []plugins.KeySpec{{Use: plugins.OW | plugins.Update, Index: 1}, {Use: reads, Index: 2, Last: -1}},
		})
	}
	return commands
}

func readAll(c plugins.Call, keys [][]byte) ([]set, error) {
	operands := make([]set, len(keys))
	for i, key := range keys {
		var err error
		if operands[i], err = read(c, key); err != nil {
			return nil, err
		}
	}
	return operands, nil
}

func answering(op operation) plugins.Handler {
	return func(c plugins.Call) error {
		operands, err := readAll(c, c.Args()[1:])
		if err != nil {
			return err
		}
		w := c.Reply()
		start, n := w.Len(), 0
		for member := range op(operands) {
			w.Bulk(member)
			n++
		}
		w.SetAt(start, n)
		return nil
	}
}

func (p *plugin) storing(op operation, event string) plugins.Handler {
	return func(c plugins.Call) error {
		operands, err := readAll(c, c.Args()[2:])
		if err != nil {
			return err
		}
		var result packed.Draft
		for member := range op(operands) {
			p.add(&result, member)
		}
		destination, n := c.Overwrite(c.Args()[1], TypeName), view(&result).len()
		if n > 0 {
			result.StoreIn(destination)
			destination.SetExpiry(0)
			destination.Changed(plugins.EventSet, event)
		} else if destination.Exists() {
			change.Delete(destination)
		}
		c.Reply().Int(int64(n))
		return nil
	}
}

func sintercard(c plugins.Call) error {
	numKeys, err := argument.NumKeys(c.Args()[1])
	if err != nil {
		return err
	}
	args := c.Args()[2:]
	if numKeys > len(args) {
		return plugins.Error("ERR Number of keys can't be greater than number of args")
	}
	var limit, n int
	for option := range slices.Chunk(args[numKeys:], 2) {
		if len(option) < 2 || !plugins.Is(option[0], "limit") {
			return plugins.ErrSyntax
		}
		if limit, err = argument.Limit(option[1]); err != nil {
			return err
		}
	}
	operands, err := readAll(c, args[:numKeys])
	if err != nil {
		return err
	}
	for range intersection(operands) {
		if n++; n == limit {
			break
		}
	}
	c.Reply().Int(int64(n))
	return nil
}

func intersection(operands []set) iter.Seq[[]byte] {
	// The smallest set has the fewest members to try, and the next rejects the most.
	slices.SortStableFunc(operands, func(a, b set) int { return a.len() - b.len() })
	return filter(operands[0], operands[1:], true)
}

func (p *plugin) union(operands []set) iter.Seq[[]byte] { return p.merge(operands).all }

func (p *plugin) difference(operands []set) iter.Seq[[]byte] {
	first, others := operands[0], operands[1:]
	members := 0
	for _, s := range others {
		members += s.len()
	}
	// Asking many small sets about each member would take quadratic time.
	const lookupsPerInsert = 4
	if len(others) > lookupsPerInsert && first.len()*len(others) > members*lookupsPerInsert {
		others = []set{p.merge(others)}
	}
	return filter(first, others, false)
}

func (p *plugin) merge(operands []set) set {
	var merged packed.Draft
	for _, s := range operands {
		for member := range s.all {
			p.add(&merged, member)
		}
	}
	return view(&merged)
}

// filter yields the members of s that are in all the others, or in none.
func filter(s set, others []set, inAll bool) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for member := range s.all {
			rejects := func(other set) bool { return other.has(member) != inAll }
			if !slices.ContainsFunc(others, rejects) && !yield(member) {
				return
			}
		}
	}
}
