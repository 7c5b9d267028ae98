// Package setting declares configuration keys.
//
// A key is declared once, by the node or by a plugin. The configuration file,
// the command line, CONFIG GET, SET and REWRITE, --help and the reference all
// derive from that declaration. The values of this package may be read from
// any goroutine without a lock.
package setting

// Key is one configuration key.
type Key struct {
	// Name is the key's name, in lower case.
	Name string
	// Aliases are other names that are accepted, such as older spellings.
	Aliases []string
	// Doc says in a sentence what the key does.
	Doc string
	// Value holds the key's value. What it holds when declared is the default.
	Value Value
	// Immutable keys are set only at start.
	Immutable bool
	// Secret keys' values stay out of logs and error messages.
	Secret bool
	// Protected keys, such as those that name files, need the operator's
	// permission (enable-protected-configs) before CONFIG SET changes them.
	Protected bool
	// PerNode keys, such as an address, cannot be set for the whole cluster.
	PerNode bool
	// Multi keys take several words, which reach Value joined by spaces.
	Multi bool
	// Apply, if set, runs after CONFIG SET has changed the value. If it fails,
	// the old value is restored and Apply runs again. It does not run at start.
	Apply func() error
	// AlwaysApply runs Apply also when CONFIG SET leaves the value as it was, as
	// for the name of a file that may have changed.
	AlwaysApply bool
}

// Value is a key's value. Set either takes the whole text or changes nothing,
// and accepts whatever String returns. Calls to Set are never concurrent with
// each other, but may be with reads.
type Value interface {
	Set(string) error
	String() string
}

// Accumulator is a Value whose key may be repeated in the configuration, as
// save is. The first line goes to Set, and each later one to Add.
type Accumulator interface {
	Value
	Add(string) error
}
