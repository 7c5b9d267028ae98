package command

import (
	"errors"
	"slices"

	"github.com/troupekv/troupe/keyspace/glob"
	"github.com/troupekv/troupe/plugins"
)

// Command declares COMMAND, which describes the table to clients.
func (t *Table) Command() plugins.Command {
	const call = "command [arg [arg ...]]"
	const names = "[command-name [command-name ...]]"
	unordered := []string{"nondeterministic_output_order"}
	commands := []plugins.Command{
		{Name: "command", Arity: -1, Tips: unordered, Run: t.info, Summary: "Describes every command to a client."},
		{Name: "count", Arity: 2, Run: t.count, Summary: "Counts the commands."},
		{Name: "info", Syntax: names, Arity: -2, Tips: unordered, Run: t.info,
			Summary: "Gives the arity, flags and key positions of commands."},
		{Name: "docs", Syntax: names, Arity: -2, Tips: unordered, Run: t.docs,
			Summary: "Gives the summary and arguments of commands."},
		{Name: "list", Syntax: "[FILTERBY <MODULE plugin | ACLCAT category | PATTERN pattern>]", Arity: -2, Tips: unordered, Run: t.list,
			Summary: "Names the commands and subcommands."},
		{Name: "getkeys", Syntax: call, Arity: -3, Run: t.getKeys, Summary: "Picks the keys out of a call."},
		{Name: "getkeysandflags", Syntax: call, Arity: -3, Run: t.getKeysAndFlags,
			Summary: "Picks the keys out of a call, and says what it does with each."},
	}
	for i := range commands {
		commands[i].Flags, commands[i].Categories = plugins.Loading|plugins.Stale, plugins.CategoryConnection
	}
	commands[0].Subcommands = commands[1:]
	return commands[0]
}

func (t *Table) count(c plugins.Call) error {
	c.Reply().Int(int64(len(t.TopLevel())))
	return nil
}

// asked returns the commands that a call names, with nil for each unknown one.
func (t *Table) asked(c plugins.Call) (specs []*Spec) {
	if len(c.Args()) <= 2 {
		return t.TopLevel()
	}
	for _, name := range c.Args()[2:] {
		specs = append(specs, t.FindFull(string(name)))
	}
	return specs
}

func (t *Table) info(c plugins.Call) error {
	writeInfos(c.Reply(), t.asked(c))
	return nil
}

func (t *Table) docs(c plugins.Call) error {
	writeDocs(c.Reply(), slices.DeleteFunc(t.asked(c), func(s *Spec) bool { return s == nil }))
	return nil
}

func (t *Table) list(c plugins.Call) error {
	wanted, err := listFilter(c.Args()[2:])
	if err != nil {
		return err
	}
	var names []string
	for _, s := range t.All() {
		if wanted(s) {
			names = append(names, s.FullName)
		}
	}
	c.Reply().Strings(names...)
	return nil
}

func listFilter(args [][]byte) (func(*Spec) bool, error) {
	switch {
	case len(args) == 0:
		return func(*Spec) bool { return true }, nil
	case len(args) != 3 || !plugins.Is(args[0], "filterby"):
		return nil, plugins.ErrSyntax
	case plugins.Is(args[1], "module"):
		return func(s *Spec) bool { return plugins.Is(args[2], s.Plugin) }, nil
	case plugins.Is(args[1], "aclcat"):
		category := Category(string(args[2]))
		return func(s *Spec) bool { return s.Categories&category != 0 }, nil
	case plugins.Is(args[1], "pattern"):
		return func(s *Spec) bool { return glob.Match(args[2], []byte(s.FullName), true) }, nil
	}
	return nil, plugins.ErrSyntax
}

func (t *Table) getKeys(c plugins.Call) error {
	args := c.Args()[2:]
	keys, err := t.keysOf(args)
	c.Reply().Array(len(keys))
	for _, key := range keys {
		c.Reply().Bulk(args[key.Index])
	}
	return err
}

func (t *Table) getKeysAndFlags(c plugins.Call) error {
	args := c.Args()[2:]
	keys, err := t.keysOf(args)
	c.Reply().Array(len(keys))
	for _, key := range keys {
		c.Reply().Array(2)
		c.Reply().Bulk(args[key.Index])
		writeStatuses(c.Reply(), "", bitNames(useNames, uint32(key.Use)))
	}
	return err
}

func (t *Table) keysOf(args [][]byte) ([]plugins.KeyRef, error) {
	s, err := t.Resolve(args)
	switch {
	case s == nil:
		return nil, errors.New("Invalid command specified")
	case s.FindKeys == nil && !slices.ContainsFunc(s.Keys, func(k plugins.KeySpec) bool { return k.Use&plugins.NotKey == 0 }):
		return nil, errors.New("The command has no key arguments")
	case err != nil:
		return nil, errors.New("Invalid number of arguments specified for command")
	}
	keys := s.KeysIn(args, nil)
	if len(keys) == 0 && !s.keysAreOptional() {
		return nil, errors.New("Invalid arguments specified for command")
	}
	return keys, nil
}
