// Package command indexes the commands that a node's plugins declare, and
// derives from each declaration its keys, categories, help and COMMAND replies.
package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/troupekv/troupe/plugins"
)

// Spec is a registered command or subcommand. It does not change once clients can find it.
type Spec struct {
	plugins.Command
	// ID is the spec's index in Table.At, and in Table.Fixed if it is there.
	ID int
	// FullName is "config|get" for a subcommand.
	FullName string
	// Plugin names the plugin that declared the command.
	Plugin   string
	Parent   *Spec
	Children []*Spec
	// OnlyKey is the index of the command's key if it always has exactly one, or 0.
	OnlyKey int
	// DeclaredKeysOnly is as in the manifest of the command's plugin.
	DeclaredKeysOnly bool
	// Confined is the same, whatever its interceptors do.
	Confined bool
	// GuardedPlugin is Plugin, unless that is Unguarded.
	GuardedPlugin string
	// Installed tells that the command came while the node was running, and may go.
	Installed bool
	// Intercepted tells that Run is an interceptor.
	Intercepted bool
}

// Table holds a node's commands. Add must not run at the same time as anything else.
type Table struct {
	all     []*Spec
	buckets [1024][]*Spec
	// replayed holds the commands that no client sees.
	replayed  *Table
	installed installed
}

// Add registers a plugin's commands. It fails if a name is taken or a declaration is unsound.
func (t *Table) Add(manifest *plugins.Manifest) error {
	first := len(t.all)
	for _, c := range manifest.Commands {
		if err := t.add(manifest.Name, c, nil); err != nil {
			return fmt.Errorf("plugin %s: %w", manifest.Name, err)
		}
	}
	for _, spec := range t.all[first:] {
		if spec.DeclaredKeysOnly, spec.Confined = manifest.DeclaredKeysOnly, manifest.DeclaredKeysOnly; !manifest.Unguarded {
			spec.GuardedPlugin = manifest.Name
		}
	}
	return nil
}

func (t *Table) add(plugin string, c plugins.Command, parent *Spec) error {
	c.Name = strings.ToLower(c.Name)
	spec := t.Find([]byte(c.Name))
	if parent != nil {
		spec = parent.Child([]byte(c.Name))
	}
	switch {
	case c.Name == "" || strings.ContainsAny(c.Name, " |\r\n"):
		return fmt.Errorf("%q is not a command name", c.Name)
	case c.Run == nil && len(c.Subcommands) == 0:
		return fmt.Errorf("command %s has no handler", c.Name)
	case c.Run != nil && c.Arity == 0:
		return fmt.Errorf("command %s has no arity", c.Name)
	case spec == nil:
		spec = t.insert(plugin, c, parent)
	case c.Run != nil || len(spec.Children) == 0:
		return fmt.Errorf("command %s is already declared by plugin %s", spec.FullName, spec.Plugin)
	case spec.Summary == "":
		// The plugin that describes a shared command speaks for it.
		spec.Summary, spec.Flags, spec.Categories = c.Summary, c.Flags, c.Categories|impliedCategories(c)
	}
	if _, err := spec.arguments(); err != nil {
		return err
	}
	if len(c.Subcommands) > 0 && len(spec.Children) == 0 {
		t.insert(plugin, helpCommand(spec, c.Subcommands), spec)
	}
	for _, sub := range c.Subcommands {
		if sub.Name == "help" {
			continue
		}
		if err := t.add(plugin, sub, spec); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) insert(plugin string, c plugins.Command, parent *Spec) *Spec {
	spec := &Spec{Command: c, ID: len(t.all), FullName: c.Name, Plugin: plugin, Parent: parent}
	spec.Subcommands = nil
	spec.Arity = cmp.Or(c.Arity, -2)
	spec.Categories |= impliedCategories(c)
	if len(c.Keys) == 1 && c.FindKeys == nil {
		if k := c.Keys[0]; k.Keyword == "" && !k.Counted && k.Last == 0 && k.Index < max(c.Arity, -c.Arity) {
			spec.OnlyKey = k.Index
		}
	}
	t.all = append(t.all, spec)
	if parent != nil {
		spec.FullName = parent.Name + "|" + c.Name
		parent.Children = append(parent.Children, spec)
	} else {
		bucket := &t.buckets[t.bucket([]byte(c.Name))]
		*bucket = append(*bucket, spec)
	}
	return spec
}

func (t *Table) bucket(name []byte) int {
	var hash uint32
	for _, c := range name {
		hash = hash*31 + uint32(c|0x20)
	}
	return int(hash % uint32(len(t.buckets)))
}

// AddForReplay registers commands that only a recorded stream may use, unless their names are taken. It comes after every Add.
func (t *Table) AddForReplay(plugin string, commands ...plugins.Command) {
	t.replayed = &Table{all: slices.Clip(t.all)}
	for _, c := range commands {
		if t.Find([]byte(c.Name)) == nil {
			t.replayed.insert(plugin, c, nil)
		}
	}
}

// ResolveForReplay is Resolve for the commands of AddForReplay.
func (t *Table) ResolveForReplay(args [][]byte) (*Spec, error) {
	return cmp.Or(t.replayed, t).Resolve(args)
}

// Len is the number of IDs, with those that are kept for Install.
func (t *Table) Len() int { return t.fixedIDs() + maxInstalled }

func (t *Table) fixedIDs() int { return len(cmp.Or(t.replayed, t).all) }

// At returns the command that has or last had the given ID.
func (t *Table) At(id int) *Spec {
	if id >= t.fixedIDs() {
		return t.installed.byID[id-t.fixedIDs()].Load()
	}
	return cmp.Or(t.replayed, t).all[id]
}

// Fixed returns the commands and subcommands that the node started with and clients see, by ID.
func (t *Table) Fixed() []*Spec { return t.all }

// All returns those and the installed ones.
func (t *Table) All() []*Spec {
	if late := t.installed.table.Load(); late != nil {
		return slices.Concat(t.all, late.all)
	}
	return t.all
}

// TopLevel returns the commands without their subcommands, by name.
func (t *Table) TopLevel() []*Spec {
	top := slices.DeleteFunc(slices.Clone(t.All()), func(s *Spec) bool { return s.Parent != nil })
	slices.SortFunc(top, func(a, b *Spec) int { return strings.Compare(a.Name, b.Name) })
	return top
}

// Find returns the top-level command of that name in any letter case, or nil.
func (t *Table) Find(name []byte) *Spec {
	if spec := named(t.buckets[t.bucket(name)], name); spec != nil {
		return spec
	}
	return t.installed.find(name)
}

// FindFull is Find for names such as "config|get".
func (t *Table) FindFull(name string) *Spec {
	top, sub, nested := strings.Cut(name, "|")
	spec := t.Find([]byte(top))
	if spec != nil && nested {
		return spec.Child([]byte(sub))
	}
	return spec
}

// Child returns the subcommand of that name, or nil.
func (s *Spec) Child(name []byte) *Spec { return named(s.Children, name) }

func named(specs []*Spec, name []byte) *Spec {
	for _, spec := range specs {
		if plugins.Is(name, spec.Name) {
			return spec
		}
	}
	return nil
}

// Resolve finds the command that args call. The error is
// plugins.ErrUnknownCommand, or plugins.ErrWrongArity together with the spec.
func (t *Table) Resolve(args [][]byte) (*Spec, error) {
	spec := t.Find(args[0])
	if spec != nil && spec.Children != nil && len(args) > 1 {
		spec = spec.Child(args[1])
	}
	switch {
	case spec == nil:
		return nil, plugins.ErrUnknownCommand
	case spec.Run == nil || len(args) != spec.Arity && (spec.Arity > 0 || len(args) < -spec.Arity):
		return spec, plugins.ErrWrongArity
	}
	return spec, nil
}

// Unknown is the full error for args that name no command.
func (t *Table) Unknown(args [][]byte) error {
	const shown = 128
	if spec := t.Find(args[0]); spec != nil {
		return fmt.Errorf("unknown subcommand '%.*s'. Try %s HELP.", shown, args[1], strings.ToUpper(spec.Name))
	}
	var rest strings.Builder
	for _, arg := range args[1:] {
		if rest.Len() >= shown {
			break
		}
		fmt.Fprintf(&rest, "'%.*s' ", shown-rest.Len(), arg)
	}
	return fmt.Errorf("unknown command '%.*s', with args beginning with: %s", shown, args[0], rest.String())
}

// WrongArity is the full error for a call with the wrong number of arguments.
func (s *Spec) WrongArity() error {
	return fmt.Errorf("wrong number of arguments for '%s' command", s.FullName)
}

// FlagsOf returns the flags of one call.
func (s *Spec) FlagsOf(args [][]byte) plugins.Flags {
	if s.FlagsFor != nil {
		return s.FlagsFor(args)
	}
	return s.Flags
}
