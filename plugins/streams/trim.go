package streams

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

type strategy uint8

const (
	noTrimming strategy = iota
	byLength
	byID
)

// trimRule holds the trimming options of XADD and XTRIM.
type trimRule struct {
	strategy    strategy
	approximate bool // whether only whole nodes go
	limitGiven  bool
	policy      referencePolicy
	maxLen      int64
	minID       id
	limit       int64 // on the entries removed, or 0
}

// removes reports whether the oldest entry of a stream of some length must go.
func (r *trimRule) removes(length int64, oldest id) bool {
	return r.strategy == byLength && length > r.maxLen || r.strategy == byID && oldest.before(r.minID)
}

// parseOption returns how many arguments it has used, which is 0 if they do not
// start with a trimming option.
func (r *trimRule) parseOption(args [][]byte) (used int, err error) {
	switch {
	case policyNamed(args[0]) != 0 && r.policy == 0:
		r.policy = policyNamed(args[0])
		return 1, nil
	case len(args) < 2:
		return 0, nil
	case plugins.Is(args[0], "MAXLEN"):
		return r.parseThreshold(byLength, args)
	case plugins.Is(args[0], "MINID"):
		return r.parseThreshold(byID, args)
	case plugins.Is(args[0], "LIMIT"):
		r.limitGiven = true
		r.limit, err = atLeast(args[1], 0, "ERR The LIMIT argument must be >= 0.")
		return 2, err
	}
	return 0, nil
}

func (r *trimRule) parseThreshold(by strategy, args [][]byte) (used int, err error) {
	if r.strategy != noTrimming {
		return 0, plugins.Error("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	r.strategy, used = by, 2
	if len(args) > 2 && (string(args[1]) == "~" || string(args[1]) == "=") {
		r.approximate, used = args[1][0] == '~', 3
	}
	if by == byLength {
		r.maxLen, err = atLeast(args[used-1], 0, "ERR The MAXLEN argument must be >= 0.")
	} else {
		r.minID, err = parseID(args[used-1])
	}
	return used, err
}

// complete checks the options together, and fills in the limit.
func (r *trimRule) complete(c plugins.Call, nodes nodeLimit) error {
	const nodesAtOnce, usualNode, largestNode = 100, 100, 10_000
	switch {
	case r.limit > 0 && r.strategy == noTrimming:
		return plugins.Error("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case !r.limitGiven && !r.approximate:
	case c.Replaying():
		// A master sends its exact outcome, but may leave the LIMIT beside it.
		r.limit = 0
	case !r.approximate:
		return plugins.Error("ERR syntax error, LIMIT cannot be used without the special ~ option")
	case r.limitGiven:
	case nodes.entries == 0:
		r.limit = nodesAtOnce * usualNode
	default:
		r.limit = nodesAtOnce * int64(min(nodes.entries, largestNode))
	}
	return nil
}

// looksAtGroups reports whether the trimming makes effects of its own.
func (r *trimRule) looksAtGroups() bool { return r.policy > keepReferences }

func (e *editor) trimAndReport(rule trimRule) int64 {
	var removed int64
	if rule.looksAtGroups() {
		removed = e.trimByPolicy(rule)
	} else {
		removed = e.trim(rule)
	}
	if removed > 0 {
		e.changed("xtrim")
	}
	return removed
}

// addTo adds the exact options that repeat what the rule has just done to s,
// since a replica's nodes may be of other sizes.
func (r *trimRule) addTo(effect *resp.Request, s *stream) *resp.Request {
	switch {
	case r.strategy == noTrimming:
		return effect
	case r.strategy == byLength && !r.approximate:
		return effect.Text("MAXLEN", "=").Int(r.maxLen)
	case r.strategy == byLength:
		return effect.Text("MAXLEN", "=").Int(s.length)
	case !r.approximate || s.length == 0:
		return r.minID.addTo(effect.Text("MINID", "="))
	}
	return s.first.addTo(effect.Text("MINID", "="))
}

// parse reads the options of XTRIM.
func (r *trimRule) parse(options [][]byte) error {
	for len(options) > 0 {
		used, err := r.parseOption(options)
		if err != nil {
			return err
		}
		if used == 0 {
			return plugins.ErrSyntax
		}
		options = options[used:]
	}
	return nil
}

func (p *plugin) xtrim(c plugins.Call) error {
	var rule trimRule
	if err := rule.parse(c.Args()[2:]); err != nil {
		return err
	}
	if rule.strategy == noTrimming && rule.limit == 0 {
		return plugins.Error("ERR syntax error, XTRIM must be called with a trimming strategy")
	}
	if err := rule.complete(c, p.nodeLimit()); err != nil {
		return err
	}
	s, err := edit(c, c.Args()[1])
	if s.stream == nil {
		c.Reply().Int(0)
		return err
	}
	removed := s.trimAndReport(rule)
	if removed > 0 && (rule.approximate || rule.policy == keepReferences) && !rule.looksAtGroups() {
		rule.addTo(c.Effect("XTRIM").Bytes(s.key), s.stream)
	}
	c.Reply().Int(removed)
	return nil
}
