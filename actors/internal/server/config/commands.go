package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/server/calls"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/keyspace/glob"
	"github.com/troupekv/troupe/plugins"
)

// Hooks are what the CONFIG command needs from the node.
type Hooks struct {
	// ResetStats serves CONFIG RESETSTAT.
	ResetStats func()
	// Inert is told of each key that CONFIG SET took although it does not apply.
	Inert func(name, reason string)
}

// Commands returns CONFIG.
func (r *Registry) Commands(hooks Hooks) []plugins.Command {
	const flags = plugins.Admin | plugins.NoScript | plugins.Loading | plugins.Stale
	everywhere := []string{"request_policy:all_nodes", "response_policy:all_succeeded"}
	return []plugins.Command{{
		Name: "config", Summary: "Reads and changes the node's configuration.", Arity: -2,
		Subcommands: []plugins.Command{{
			Name: "get", Syntax: "parameter [parameter ...]", Arity: -3, Flags: flags,
			Summary: "Returns the keys that match the patterns, with their values.",
			Run:     r.get,
		}, {
			Name: "set", Syntax: "parameter value [parameter value ...]", Arity: -4, Flags: flags, Tips: everywhere,
			Summary: "Changes all of the given keys, or none.",
			Secret:  func(args [][]byte, i int) bool { return i > 2 && i%2 == 1 && r.isSecret(string(args[i-1])) },
			Run: func(call plugins.Call) error {
				err := r.change(call.Args()[2:], clients.IsLocal(call.Client()))
				if err == nil {
					r.reportInert(call.Args()[2:], hooks.Inert)
				}
				return calls.ReplyOK(call, err)
			},
		}, {
			Name: "rewrite", Arity: 2, Flags: flags, Tips: everywhere,
			Summary: "Writes the current values into the configuration file.",
			Run:     func(call plugins.Call) error { return calls.ReplyOK(call, r.rewrite()) },
		}, {
			Name: "resetstat", Arity: 2, Flags: flags, Tips: everywhere,
			Summary: "Sets the counters of INFO back to zero.",
			Run: func(call plugins.Call) error {
				hooks.ResetStats()
				return calls.ReplyOK(call, nil)
			},
		}},
	}}
}

func (r *Registry) get(call plugins.Call) error {
	found := r.match(call.Args()[2:])
	reply := call.Reply()
	reply.Map(len(found))
	for _, name := range slices.Sorted(maps.Keys(found)) {
		reply.BulkString(name)
		reply.BulkString(found[name])
	}
	return nil
}

func (r *Registry) match(patterns [][]byte) map[string]string {
	r.changing.Lock()
	defer r.changing.Unlock()
	found := map[string]string{}
	for _, pattern := range patterns {
		for name, k := range r.keys {
			if !k.isDirective() && glob.Match(pattern, []byte(name), true) {
				found[name] = k.Value.String()
			}
		}
	}
	return found
}

// assignment is one pair of a CONFIG SET.
type assignment struct {
	key             *key
	name, text, old string
}

func (a assignment) failed(err error) error {
	return plugins.Errorf("ERR CONFIG SET failed (possibly related to argument '%s') - %v", a.name, err)
}

func errUnknownKey(name string) error {
	return plugins.Errorf("ERR Unknown option or number of arguments for CONFIG SET - '%.128s'", name)
}

// order puts a password last, behind other secrets too. Applying it cannot fail, and cannot
// be undone: the old value need not be the password that the user had.
func (a assignment) order() int {
	if a.key.Secret && a.key.AlwaysApply {
		return 1
	}
	return 0
}

// change sets every pair, then applies those that changed. On any failure it restores them all.
func (r *Registry) change(pairs [][]byte, isLocal bool) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	assignments, err := r.assignments(pairs, isLocal)
	if err != nil {
		return err
	}
	for i, a := range assignments {
		if err := a.key.Value.Set(a.text); err != nil {
			restore(assignments[:i])
			return a.failed(err)
		}
	}
	changed := slices.DeleteFunc(assignments, func(a assignment) bool { return a.key.Value.String() == a.old && !a.key.AlwaysApply })
	slices.SortStableFunc(changed, func(a, b assignment) int { return a.order() - b.order() })
	for i, a := range changed {
		if err := a.key.apply(); err != nil {
			restore(changed)
			for _, applied := range changed[:i+1] {
				_ = applied.key.apply() // The client is told of the first failure.
			}
			return a.failed(err)
		}
	}
	return nil
}

func (r *Registry) reportInert(pairs [][]byte, report func(name, reason string)) {
	for pair := range slices.Chunk(pairs, 2) {
		if k := r.find(string(pair[0])); k.isInert() {
			report(k.Name, k.foreign.reason)
		}
	}
}

func (k *key) apply() error {
	if k.Apply == nil {
		return nil
	}
	return k.Apply()
}

func restore(assignments []assignment) {
	for _, a := range assignments {
		_ = a.key.Value.Set(a.old) // A Value accepts whatever its String returned.
	}
}

func (r *Registry) assignments(pairs [][]byte, isLocal bool) ([]assignment, error) {
	if len(pairs)%2 != 0 {
		return nil, plugins.ErrSyntax
	}
	var assignments []assignment
	for pair := range slices.Chunk(pairs, 2) {
		a := assignment{name: string(pair[0]), text: string(pair[1])}
		switch a.key = r.find(a.name); {
		case a.key == nil || a.key.isDirective():
			return nil, errUnknownKey(a.name)
		case a.key.Immutable:
			return nil, a.failed(errors.New("can't set immutable config"))
		case a.key.Protected && !r.protected.Allows(isLocal):
			return nil, a.failed(errors.New("can't set protected config"))
		case slices.ContainsFunc(assignments, func(earlier assignment) bool { return earlier.key == a.key }):
			return nil, a.failed(errors.New("duplicate parameter"))
		}
		a.old = a.key.Value.String()
		assignments = append(assignments, a)
	}
	return assignments, nil
}

// Change is CONFIG SET for the node itself.
func (r *Registry) Change(pairs ...string) error { return r.change(exec.Arguments(pairs), false) }

// Shareable returns a key's main name, or why it cannot be set for the whole cluster.
func (r *Registry) Shareable(name string) (string, error) {
	switch k := r.find(name); {
	case k == nil || k.isDirective():
		return "", errUnknownKey(name)
	case k.Immutable || k.Protected || k.PerNode || k.fromFile():
		return "", fmt.Errorf("%s cannot be set for the whole cluster; give it to each node", k.Name)
	default:
		return k.Name, nil
	}
}
