// Package plugins is the API through which a node gets its commands and data
// types. The core knows no data command: GET and XADD use what is here, and
// nothing else.
//
// A plugin declares what it adds in a [Manifest]. The node then routes each
// [Command] by its declared keys, and runs it in the actor of their hash slot,
// one command at a time. A handler therefore needs no locks for the values
// that it reaches through its [Call]. Handlers of different slots run in
// parallel, so any other state of a plugin must be safe for concurrent use.
//
// Replication, persistence, expiry, migration, transactions, ACL and memory
// limits follow from the declarations.
//
// [Call], [Value], [Entry], [Keyspace], [Client], [Host] and the interfaces that
// those return are implemented by the node alone, and may gain methods.
package plugins

import (
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins/setting"
	"github.com/troupekv/troupe/transport/resp"
)

// Plugin extends one node. Each node needs an instance of its own.
type Plugin interface {
	// Manifest is called once, before the configuration is read.
	Manifest() Manifest
}

// Starter is a Plugin that needs the node. Start runs after the configuration
// is read and before any data is loaded; an error stops the node.
type Starter interface {
	Start(Host) error
}

// Stopper is a Plugin that holds resources. Stop runs when the node closes,
// and must make the plugin's running commands return; see [ErrInterrupted].
type Stopper interface {
	Stop()
}

// StatsResetter is a Plugin with counters that CONFIG RESETSTAT sets to zero.
type StatsResetter interface {
	ResetStats()
}

// Manifest lists what a plugin adds. A name that is taken, or a missing
// requirement, stops the node at start.
type Manifest struct {
	// Name identifies the plugin, as in MODULE LIST.
	Name string
	// Requires names plugins that must be present. They start first.
	Requires []string

	Commands []Command
	Types    []Type
	Settings []setting.Key
	Info     []InfoSection
	Metrics  []Metric
	Routes   []Route

	// DeclaredKeysOnly promises that the commands use no keys but those that they
	// declare. That spares them a copy of each value that they change while its
	// slot moves key by key; see [ErrSlotMoving]. With cluster-enabled no, it lets
	// them run in parallel: those that may use any key run one at a time.
	DeclaredKeysOnly bool

	// Unguarded turns off the node's guards against the plugin's mistakes, for speed. Each handler
	// must then write exactly one reply, and call Entry.Changed for an Object that it changes.
	// It must give Effects for all that it changes, or do just the same when a replica runs it.
	Unguarded bool

	// Intercept, if set, is called at start for each command of the node, by a
	// name such as "get" or "config|set". It returns a handler that wraps next,
	// or nil to leave the command alone at no cost. Replayed commands are not intercepted.
	// For "exec", next runs the whole transaction. The Call's Values outlast next, unless the
	// plugin is Unguarded and next runs a transaction or invokes a command.
	Intercept func(name string, command Command, next Handler) Handler

	// Libraries is set by the one plugin that implements FUNCTION.
	Libraries Libraries
}

// Type declares a data type. A value is either packed, as bytes that the node
// stores beside the key at no cost to the garbage collector, or an [Object].
// One type may use both forms: packed while small, an Object once large.
type Type struct {
	// Name is what TYPE answers, and what [Call.Read] and [Call.Write] take.
	Name string
	// Kind is the type's form in RDB files. A plugin's own type is rdb.Module.
	Kind rdb.Kind
	// Save writes a value's body without changing the value.
	Save func(*rdb.Encoder, Value)
	// Load reads what Save wrote, and stores it with SetBytes or SetObject.
	// The input is untrusted. If Load stores nothing, the value was empty.
	Load func(*rdb.Value, Entry) error
	// Version, from 0 to 1023, is stored with each value of a plugin's own type. Raise it when
	// Save changes. Load finds it in [rdb.Value.TypeVersion], and is never given a newer one.
	Version int
	// NeverEvicted keeps the type's keys whatever the maxmemory-policy.
	NeverEvicted bool
	// Label, if set, is what TYPE answers for a value in place of Name. HasLabel then tells which SCAN may ask for.
	Label    func(Value) string
	HasLabel func(string) bool
	// Encoding, if set, answers OBJECT ENCODING.
	Encoding func(Value) string

	// Expire is needed if an Object of the type is [Timed]. A master calls it once a part
	// has expired, again and again until none has. It removes a few such parts, and
	// may give an Effect for that. The Call has no arguments and takes no reply.
	// If it panics before it has changed anything, the value is tried again a minute later.
	Expire func(Call, Entry)

	// The rest is optional, and keeps a large value from holding up other clients.

	// Freeze quickly fixes what Save would write of an Object now, so that a
	// snapshot can save it in steps while commands go on changing it.
	Freeze func(Value) Frozen
	// Verbatim does the same for packed values. It tells that Kind is
	// rdb.String, and that Save writes the packed bytes as they are.
	Verbatim bool
	// Rebuild reads what Save wrote, and passes run small commands that make the
	// same value at key. A slot move's target stores and replicates those.
	Rebuild func(in *rdb.Value, key []byte, run func(*resp.Request)) error
}

// Frozen writes the body of a value as it was when it was frozen. It is called
// once, later, outside the slot's turn. To look at the Object, which may have
// changed or lost its key, it passes a short step to inTurn.
type Frozen func(out *rdb.Encoder, inTurn func(step func()))

// Object is a value that lives on the Go heap. Its one method, Size() int,
// estimates the bytes held, in constant time.
type Object = keyspace.Object

// Timed is an Object with parts that expire. Its method NextExpiry() int64 returns
// when the first does, in Unix milliseconds, or 0 if none does. See [Type.Expire].
type Timed = keyspace.Timed

// Extended is an Object of the kind rdb.Stream that at times must be saved as an rdb.ExtendedStream.
type Extended interface{ IsExtended() bool }

// Cloner is an Object that can copy itself faster than by Save and Load.
type Cloner interface {
	// Clone returns a copy that no change of the original affects, nor the reverse.
	Clone() Object
}

// InfoSection adds fields to a section of INFO, new or existing.
type InfoSection struct {
	// Name is the section's title, such as "Memory".
	Name string
	// Fields calls add for each field. It may run at any time.
	Fields func(add func(name, value string))
}

// Libraries is the store of function libraries, which snapshots carry beside the keys.
type Libraries interface {
	// Sources returns the code of every library.
	Sources() [][]byte
	// Replace swaps all libraries for the given ones, or changes nothing.
	Replace(sources [][]byte) error
}
