package sortedsets

import (
	"bytes"
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/argument"
	"github.com/troupekv/troupe/plugins/internal/zset"
)

func (p *plugin) algebraCommands() []plugins.Command {
	const inputs, weighting = "numkeys key [key ...]", " [WEIGHTS weight [weight ...]] [AGGREGATE SUM | MIN | MAX | COUNT]"
	list := func(name, options, summary string, run plugins.Handler) plugins.Command {
		return plugins.Command{
			Name: name, Syntax: inputs + options, Summary: summary, Arity: -3, Flags: plugins.ReadOnly,
			Keys: []plugins.KeySpec{{Use: reads, Index: 1, Counted: true}}, Run: run,
		}
	}
	store := func(name, options, summary string, op operation) plugins.Command {
		return plugins.Command{
			Name: name, Syntax: "destination " + inputs + options, Summary: summary,
			Arity: -4, Flags: plugins.Write | plugins.DenyOOM,
			Keys: []plugins.KeySpec{{Use: replaces, Index: 1}, {Use: reads, Index: 2, Counted: true}},
			Run:  func(c plugins.Call) error { return op.store(c, p.limits(), name) },
		}
	}
	return []plugins.Command{
		list("zunion", weighting+" [WITHSCORES]", "Lists the members that are in any of the sets.", union.list),
		list("zinter", weighting+" [WITHSCORES]", "Lists the members that are in all of the sets.", intersection.list),
		list("zdiff", " [WITHSCORES]", "Lists the members that only the first set has.", difference.list),
		list("zintercard", " [LIMIT limit]", "Counts the members that are in all of the sets.", zintercard),
		store("zunionstore", weighting, "Stores the members that are in any of the sets.", union),
		store("zinterstore", weighting, "Stores the members that are in all of the sets.", intersection),
		store("zdiffstore", "", "Stores the members that only the first set has.", difference),
	}
}

type operation uint8

const (
	union operation = iota
	intersection
	difference
)

// options is a set of the options that a command accepts.
type options uint8

const (
	allowWeighting options = 1 << iota
	allowWithScores
	allowLimit
)

func (op operation) options() options {
	if op == difference {
		return 0
	}
	return allowWeighting
}

func (op operation) list(c plugins.Call) error {
	m, err := parseCombination(c, c.Args()[1:], op.options()|allowWithScores)
	if err != nil {
		return err
	}
	w, elements := c.Reply(), op.apply(m)
	layout := layoutFor(w, m.withScores)
	layout.begin(w, len(elements))
	for _, e := range elements {
		layout.write(w, e.Member, e.Score)
	}
	return nil
}

// store replicates as it came, since the order of its additions is fixed. Only Redis 8 has COUNT.
func (op operation) store(c plugins.Call, limits zset.Limits, event string) error {
	m, err := parseCombination(c, c.Args()[2:], op.options())
	if err != nil {
		return err
	}
	elements := op.apply(m)
	if m.aggregate == tally {
		zset.ReplicateStore(c, c.Args()[1], elements)
	}
	zset.Store(c, c.Args()[1], elements, limits, event)
	c.Reply().Int(int64(len(elements)))
	return nil
}

func zintercard(c plugins.Call) error {
	m, err := parseCombination(c, c.Args()[1:], allowLimit)
	if err != nil {
		return err
	}
	count := 0
	for range m.intersection {
		if count++; count == m.limit {
			break
		}
	}
	c.Reply().Int(int64(count))
	return nil
}

func (op operation) apply(m *combination) []zset.Element {
	var result results
	switch op {
	case union:
		result = m.union()
	case intersection:
		for member, score := range m.intersection {
			result.add(member, score)
		}
	case difference:
		result = m.difference()
	}
	slices.SortFunc(result.elements, zset.Compare)
	return result.elements
}

// parseCombination takes the arguments from numkeys on, and reads the keys.
func parseCombination(c plugins.Call, args [][]byte, allowed options) (*combination, error) {
	numKeys, err := plugins.Int(args[0])
	switch {
	case err != nil:
		return nil, err
	case numKeys < 1:
		return nil, plugins.Errorf("ERR at least 1 input key is needed for '%s' command", bytes.ToLower(c.Args()[0]))
	case numKeys >= int64(len(args)):
		return nil, plugins.ErrSyntax
	}
	m := &combination{inputs: make([]input, numKeys)}
	for i := range m.inputs {
		if m.inputs[i], err = readInput(c, args[1+i]); err != nil {
			return nil, err
		}
	}
	for args = args[1+numKeys:]; len(args) > 0 && err == nil; {
		args, err = m.parseOption(args[0], args[1:], allowed)
	}
	return m, err
}

// parseOption returns the arguments that follow the option's own.
func (m *combination) parseOption(word []byte, args [][]byte, allowed options) (rest [][]byte, err error) {
	is := func(name string, kind options, values int) bool {
		return allowed&kind != 0 && len(args) >= values && plugins.Is(word, name)
	}
	switch {
	case is("weights", allowWeighting, len(m.inputs)):
		for i := range m.inputs {
			if m.inputs[i].weight, err = plugins.Float(args[i]); err != nil {
				return nil, plugins.Error("ERR weight value is not a float")
			}
		}
		return args[len(m.inputs):], nil
	case is("aggregate", allowWeighting, 1):
		m.aggregate, err = parseAggregate(args[0])
		return args[1:], err
	case is("withscores", allowWithScores, 0):
		m.withScores = true
		return args, nil
	case is("limit", allowLimit, 1):
		m.limit, err = argument.Limit(args[0])
		return args[1:], err
	}
	return nil, plugins.ErrSyntax
}

func parseAggregate(arg []byte) (aggregate, error) {
	switch {
	case plugins.Is(arg, "sum"):
		return sum, nil
	case plugins.Is(arg, "min"):
		return minimum, nil
	case plugins.Is(arg, "max"):
		return maximum, nil
	case plugins.Is(arg, "count"):
		return tally, nil
	}
	return 0, plugins.ErrSyntax
}
