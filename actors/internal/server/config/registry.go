// Package config gives a node's declared keys their values: from a file and
// flags at start, and from CONFIG SET afterwards.
//
// Add, Load and Set belong to the start, before anything else uses the Registry.
// Everything else is safe for concurrent use.
package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/plugins/setting"
)

// Registry holds the configuration keys of one node.
type Registry struct {
	keys      map[string]*key // by name and by alias
	protected clients.Permit
	file      string
	redacted  []string
	changing  sync.Mutex // held by CONFIG GET, SET and REWRITE
}

type key struct {
	setting.Key
	initial string
	// foreign is set for a key of Redis or Valkey that nothing has declared.
	foreign *foreignKey
	// included is set if an included file gave the key a value.
	included bool
	// file is set for a secret key, and isOffered for the key that names its file, which a plugin may declare itself.
	file      *secretFile
	isOffered bool
}

func (k *key) names() []string { return append([]string{k.Name}, k.Aliases...) }

func (k *key) isInert() bool { return k.foreign != nil && !k.foreign.refused }

// NewRegistry returns a registry that knows only enable-protected-configs, and
// the keys of Redis and Valkey that Troupe tolerates or refuses.
func NewRegistry() *Registry {
	r := &Registry{keys: map[string]*key{}, protected: clients.NewPermit()}
	for _, foreign := range foreignKeys() {
		r.index(&key{Key: foreign.declaration(), foreign: &foreign})
	}
	r.index(&key{Key: setting.Key{
		Name: "enable-protected-configs", Value: r.protected, Immutable: true,
		Doc: "Who may use CONFIG SET on the keys that name files: no, yes, or local clients.",
	}})
	return r
}

func (r *Registry) index(k *key) {
	k.initial = k.Value.String()
	for _, name := range k.names() {
		r.keys[name] = k
	}
}

// Add declares keys. It fails on a name or alias that is already declared.
func (r *Registry) Add(keys ...setting.Key) error {
	for _, declared := range keys {
		k := &key{Key: declared}
		if k.Value == nil {
			return fmt.Errorf("config key %q has no value", k.Name)
		}
		for _, name := range k.names() {
			if name == "" || name == "include" || name != strings.ToLower(name) || strings.ContainsAny(name, " \t\r\n\"'#") {
				return fmt.Errorf("%q is not a valid name for a config key", name)
			}
			old := r.keys[name]
			if old != nil && old.foreign == nil && !old.isOffered {
				return fmt.Errorf("config key %q is declared twice", name)
			}
			if old != nil {
				k.inherit(old)
			}
		}
		r.index(k)
		r.offerFile(k)
	}
	return nil
}

// inherit keeps the other spellings of a foreign key that k replaces.
func (k *key) inherit(old *key) {
	for _, name := range old.names() {
		if !slices.Contains(k.names(), name) {
			k.Aliases = append(slices.Clip(k.Aliases), name)
		}
	}
}

// Set gives a key a value before the node starts, as a flag would.
func (r *Registry) Set(name, value string) error {
	k := r.find(name)
	if k == nil {
		return fmt.Errorf("unknown config key %q", name)
	}
	return k.describe(k.Value.Set(value), value)
}

// describe adds the key, and its value unless that is secret, to an error.
func (k *key) describe(err error, value string) error {
	switch {
	case err == nil:
		return nil
	case k.Secret:
		return fmt.Errorf("%s: %w", k.Name, err)
	case k.isDirective():
		// Only the first word is sure to be no secret, as in "sentinel auth-pass".
		value, _, _ = strings.Cut(value, " ")
	}
	return fmt.Errorf("%s %.100q: %w", k.Name, value, err)
}

// Get returns a key's current value.
func (r *Registry) Get(name string) (value string, ok bool) {
	k := r.find(name)
	if k == nil {
		return "", false
	}
	return k.Value.String(), true
}

// File returns the absolute path of the configuration file, or "".
func (r *Registry) File() string { return r.file }

func (r *Registry) find(name string) *key { return r.keys[strings.ToLower(name)] }

// sorted returns each key once, by name.
func (r *Registry) sorted() []*key {
	var keys []*key
	for name, k := range r.keys {
		if name == k.Name {
			keys = append(keys, k)
		}
	}
	slices.SortFunc(keys, func(a, b *key) int { return cmp.Compare(a.Name, b.Name) })
	return keys
}
