package acl

import (
	"bytes"
	"slices"
	"strings"

	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/keyspace/glob"
	"github.com/troupekv/troupe/plugins"
)

// selector is a set of commands, together with the keys and channels that they may use.
type selector struct {
	// allCommands is the state before rules.
	allCommands bool
	rules       []commandRule
	// commands is the outcome of those, by command.Spec.ID.
	commands []grant

	databases            databases
	allKeys, allChannels bool
	keys                 []keyPattern
	channels             [][]byte
}

// commandRule allows or denies a category, a command with its subcommands, or one first argument of a command.
type commandRule struct {
	allow bool
	// name is the rule without its sign.
	name     string
	category plugins.Categories
	spec     *command.Spec
	firstArg string
}

type grant struct {
	always    bool
	firstArgs []string
}

// access is a set of rights to a key.
type access uint8

const (
	read access = 1 << iota
	write
)

type keyPattern struct {
	glob   []byte
	access access
}

func (s selector) clone() selector {
	s.rules, s.keys, s.channels = slices.Clone(s.rules), slices.Clone(s.keys), slices.Clone(s.channels)
	return s
}

// compile works out commands.
func (s *selector) compile(fixed []*command.Spec) {
	s.commands = make([]grant, len(fixed))
	for id, spec := range fixed {
		s.commands[id] = s.grantOf(spec)
	}
}

// grantOf applies the rules, of which a later one overrides an earlier.
func (s *selector) grantOf(spec *command.Spec) grant {
	g := grant{always: s.allCommands}
	for _, rule := range s.rules {
		switch {
		case rule.firstArg != "":
			if rule.names(spec) {
				g.firstArgs = append(g.firstArgs, rule.firstArg)
			}
		case rule.category&spec.Categories != 0, rule.names(spec), spec.Parent != nil && rule.names(spec.Parent):
			g = grant{always: rule.allow}
		}
	}
	return g
}

// names goes by the name for an installed command, which may have come after the rule.
func (r commandRule) names(spec *command.Spec) bool {
	return r.spec == spec || spec.Installed && r.name == spec.FullName
}

func (s *selector) allowsEverything() bool {
	return s.allCommands && len(s.rules) == 0 && s.allKeys && s.allChannels && !s.databases.limited
}

func (s *selector) check(spec *command.Spec, args [][]byte, selected int) verdict {
	if !s.allowsCommand(spec, args) {
		return verdict{reason: badCommand}
	}
	if database, found := s.databases.denied(spec, args, selected); found {
		return verdict{badDatabase, database}
	}
	if index := s.deniedKey(spec, args); index > 0 {
		return verdict{badKey, index}
	}
	if index := s.deniedChannel(spec, args); index > 0 {
		return verdict{badChannel, index}
	}
	return verdict{}
}

func (s *selector) allowsCommand(spec *command.Spec, args [][]byte) bool {
	var g grant
	if spec.Installed {
		g = s.grantOf(spec)
	} else {
		g = s.commands[spec.ID]
	}
	return g.always || len(args) > 1 && slices.ContainsFunc(g.firstArgs, func(arg string) bool { return plugins.Is(args[1], arg) })
}

// deniedKey returns the index of the first key that is not allowed, or 0.
func (s *selector) deniedKey(spec *command.Spec, args [][]byte) int {
	if s.allKeys {
		return 0
	}
	// Most commands have one key, and finding that takes no allocation.
	if spec.OnlyKey > 0 && s.allowsKey(args[spec.OnlyKey], spec.UseOf(&spec.Keys[0], args)) {
		return 0
	}
	for _, key := range spec.KeysIn(args, nil) {
		if !s.allowsKey(args[key.Index], key.Use) {
			return key.Index
		}
	}
	return 0
}

func (s *selector) allowsKey(key []byte, use plugins.KeyUse) bool {
	var needed access
	if use&plugins.Access != 0 {
		needed |= read
	}
	if use&(plugins.Update|plugins.Insert|plugins.Delete) != 0 {
		needed |= write
	}
	return use&plugins.NotKey != 0 || slices.ContainsFunc(s.keys, func(p keyPattern) bool {
		return p.access&needed == needed && glob.Match(p.glob, key, false)
	})
}

// deniedChannel returns the index of the first channel that is not allowed, or 0.
func (s *selector) deniedChannel(spec *command.Spec, args [][]byte) int {
	switch spec.FullName {
	case "publish", "spublish":
		args = args[:2]
	case "subscribe", "ssubscribe", "psubscribe":
	default:
		return 0
	}
	isPattern := spec.Name == "psubscribe"
	return 1 + slices.IndexFunc(args[1:], func(name []byte) bool { return !s.allowsChannel(name, isPattern) })
}

// allowsChannel allows a pattern only if a rule spells it the same way.
func (s *selector) allowsChannel(name []byte, isPattern bool) bool {
	return s.allChannels || slices.ContainsFunc(s.channels, func(pattern []byte) bool {
		if isPattern {
			return bytes.Equal(pattern, name)
		}
		return glob.Match(pattern, name, false)
	})
}

func (s *selector) commandRules() []string {
	sign := map[bool]string{true: "+", false: "-"}
	words := []string{sign[s.allCommands] + "@all"}
	if s.databases.limited {
		words = slices.Insert(words, 0, s.databases.String())
	}
	for _, rule := range s.rules {
		words = append(words, sign[rule.allow]+rule.name)
	}
	return words
}

func (s *selector) keyRules() (words []string) {
	if s.allKeys {
		return []string{"~*"}
	}
	prefix := [...]string{read: "%R~", write: "%W~", read | write: "~"}
	for _, p := range s.keys {
		words = append(words, prefix[p.access]+string(p.glob))
	}
	return words
}

func (s *selector) channelRules() (words []string) {
	if s.allChannels {
		return []string{"&*"}
	}
	for _, pattern := range s.channels {
		words = append(words, "&"+string(pattern))
	}
	return words
}

func (s *selector) String() string {
	words := s.keyRules()
	if !s.allChannels {
		words = append(words, "resetchannels") // The reader's acl-pubsub-default may differ.
	}
	return strings.Join(slices.Concat(words, s.channelRules(), s.commandRules()), " ")
}
