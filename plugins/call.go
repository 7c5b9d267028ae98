package plugins

import (
	"context"
	"time"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/transport/resp"
)

// Any stands for every type in [Call.Read] and [Call.Write].
const Any = ""

// Call is one run of a command. The Call, and every slice, Value and Entry
// that comes from it, is valid only until the handler returns.
//
// Keys need not be declared. In a cluster they must be in the slot of those that
// are, and a key of another slot ends the command with an error. See also [ErrSlotMoving].
type Call interface {
	// Args returns the arguments, the command's name first. Do not change them.
	Args() [][]byte
	// Reply is where the answer goes.
	Reply() *resp.Writer
	// Now is the time in Unix milliseconds. It stands still during a command,
	// a transaction or a script.
	Now() int64
	// Scratch returns an empty buffer with room for n bytes, for building a
	// value without allocating. Each call returns the same memory.
	Scratch(n int) []byte

	// Standalone reports that the node has cluster-enabled no, so that a command may use keys of any slots.
	Standalone() bool
	// Database is the number of the database that the call works in: at first, the client's.
	Database() int
	// Select has the rest of this call, with its effects, work in another database.
	// Open Values and Entries stay in theirs. See also [Command.Databases].
	Select(database int) error

	// Read looks up a key. The Value is never nil, and exists only if the key
	// does. If it holds another type than typ, the error is ErrWrongType.
	Read(key []byte, typ string) (Value, error)
	// Peek looks up a key of any type without counting as a use of it.
	Peek(key []byte) Value
	// Write is Read for a key that may be changed or created. It needs the
	// flag Write or MayWrite.
	Write(key []byte, typ string) (Entry, error)
	// Overwrite is Write without the check: whatever the key holds now, the
	// value stored through the Entry has the type typ.
	Overwrite(key []byte, typ string) Entry

	// Effect starts a command that makes the same change on replicas and in the
	// append-only file. Add its arguments before the next call of Effect. The node
	// replicates the new value of each key that a handler changes; effects that name
	// the key take its place if it is above 4 KB. See also [Manifest.Unguarded].
	// The result is nil, and discards its arguments, while nobody follows this node.
	Effect(name string) *resp.Request
	// Replicate makes the command, as it came, its own Effect. That suits one which does not
	// depend on time, chance or its client, and one which changes the plugin's state and no key.
	// It does nothing if the call gives an Effect, or has changed a key before or through an Invoke.
	Replicate()
	// Replaying reports that the command comes from the master or from the
	// append-only file. It must then do what it did there: no key is expired
	// for it, and an expiry in the past is stored like any other.
	Replaying() bool
	// AfterCommit has tell called once all that the turn has read and written is
	// committed, and never if that fails. tell runs on any goroutine, and must not block.
	AfterCommit(tell func())

	// HasPassed reports that what is given this expiry must be deleted at once.
	// That is never so for 0, while replaying, or in import-mode.
	HasPassed(expiresAt int64) bool
	// CanBlock is false inside transactions and scripts, and while replaying.
	CanBlock() bool
	// Block parks the client; return its result from the handler. The handler
	// runs again, in order of arrival, when one of the keys changes. If it
	// blocks again, the client keeps its place and its deadline. Its own changes
	// do not wake it, and commands that keep waking each other fail. On timeout,
	// and at once if CanBlock is false or the command names no key, the reply is a null array.
	// An Exclusive command with keys gets an error in place of a wait.
	Block(Wait) error
	// Defer has work write the reply later, outside any slot; return its
	// result from the handler. The client waits, and ctx ends if it leaves or
	// is unblocked. work must not use the Call. If CanBlock is false, work
	// runs at once with a ctx that has ended.
	Defer(work func(ctx context.Context, reply *resp.Writer) error) error

	// Invoke runs another command inside this one, with the client's
	// permissions, and writes its answer to reply unless it fails. Its changes
	// and this call's own replicate in order, as one transaction.
	// The Values and Entries of this Call are invalid afterwards.
	Invoke(reply *resp.Writer, args [][]byte) error
	// Permitted returns why the client may not run a command, or nil. The
	// error is ErrUnknownCommand or ErrWrongArity if it is not a command.
	Permitted(args [][]byte) error
	// Changed reports whether this command, or one that it invoked, has
	// changed anything yet.
	Changed() bool

	// Move gives one key the value and the expiry of another, which must exist,
	// and deletes that other. It takes the same time for a value of any size.
	Move(to, from Entry)
	// Copy replaces a key with a copy of another, which must exist, and its expiry.
	Copy(to Entry, from Value) error
	// Dump serializes a value as DUMP does.
	Dump(Value) []byte
	// Replicable returns an error if a replica of this node is too old to hold a
	// value of the kind. Ask before a key first becomes an rdb.TimedHash or an rdb.ExtendedStream.
	Replicable(key []byte, kind rdb.Kind) error
	// EffectStore makes it an Effect that a key now holds its present value and
	// expiry, in commands that all of this node's replicas can read.
	EffectStore(Value)
	// Restore replaces key, and its expiry, with the value in a DUMP payload.
	// If the payload is bad, nothing changes.
	Restore(key, payload []byte) (Entry, error)

	// Keyspace reaches the keys of all slots. It needs the flag NodeWide.
	Keyspace() Keyspace
	// Client is who sent the command.
	Client() Client
}

// Wait is what a blocked client waits for.
type Wait struct {
	// Keys are the command's first key if none are given.
	Keys [][]byte
	// Type is the type that a key must hold to wake the client.
	Type string
	// Timeout is the longest wait. Zero means no limit.
	Timeout time.Duration
	// Poll, if set, also runs the handler again this often, while the first key would wake it.
	Poll time.Duration
	// Until, if set, also runs it again when Call.Now has reached this time, whatever the keys hold. Each call of Block sets it anew.
	Until int64
	// WakeOnDelete also wakes the client when a key is deleted or changes type.
	WakeOnDelete bool
	// Class, if set, names what the client wants of the keys, such as the entries
	// of one consumer group. Once a client blocks again after a key's change, that
	// change wakes no other of the same command and class.
	Class string
	// Args, if set, replace the command's arguments when it runs again, as
	// when "$" must keep the meaning that it had at first.
	Args [][]byte
}

// Keyspace is all the keys that the node has in the call's database. Outside an Exclusive command, other
// clients' commands run between its steps.
type Keyspace interface {
	// Len is the number of keys.
	Len() int64
	// Scan visits about count keys, starting at cursor 0, and returns the next
	// cursor, which is 0 at the end. A key that exists throughout is visited.
	Scan(cursor uint64, count int, visit func(Value)) uint64
	// ScanSlot is Scan within one slot.
	ScanSlot(slot int, cursor uint64, count int, visit func(Value)) uint64
	// Hold runs fn while no other command runs in the slot, and passes it the
	// slot's number of keys. fn must not use the Keyspace.
	Hold(slot int, fn func(keys int))
	// Inspect is Hold for a slot whose keys clients can reach here; for any other, fn is not called.
	// peek looks up a key of the slot. Its Value is valid until the next.
	Inspect(slot int, fn func(peek func(key []byte) Value))
	// Random returns a copy of a random key, or nil if there is none.
	Random() []byte
	// HasType reports whether the node has a type of that name, as given or in lower case.
	HasType(name string) bool
	// Databases lists the databases that have keys, in order.
	Databases() []int

	// The rest needs the flags Write and Exclusive.

	// Flush deletes every key of all databases.
	Flush()
	// FlushDatabase deletes those of the call's.
	FlushDatabase()
	// Swap exchanges the keys of the call's database with those of another. It fails in a cluster.
	Swap(database int) error
}

// Client is who sent a command. See also [Connection].
type Client interface {
	// ID is what CLIENT ID answers.
	ID() int64
	// User is the name of the ACL user.
	User() string
}
