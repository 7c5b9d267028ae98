package plugins

// Handler runs a command. It writes exactly one reply and returns nil, or
// returns an error, which replaces whatever it wrote. There is no rollback: what it
// has changed by then stays, and is replicated. So it checks its input first.
type Handler func(Call) error

// Command declares a command. Routing, ACL, COMMAND and the command reference
// all derive from it.
type Command struct {
	// Name is in lower case. A subcommand's name is its own word alone.
	Name string
	// Syntax shows the arguments after the name, with keywords in upper case:
	// "key value [NX | XX] [EX seconds] [member ...]".
	Syntax string
	// Summary says in a sentence what the command does.
	Summary string
	// Arity is the number of arguments, counting the name and any subcommand.
	// A negative arity -n means at least n.
	Arity int
	Flags Flags
	// Categories are the ACL categories beyond those that Flags imply.
	Categories Categories
	// Keys says which arguments are keys. In a cluster they must all be in one slot.
	Keys []KeySpec
	// Tips are hints for cluster clients, such as "request_policy:all_shards".
	Tips []string
	// Subcommands are chosen by the second argument. Run, if also set, serves
	// the command without one. HELP is generated. Several plugins may add
	// subcommands to one command.
	Subcommands []Command
	Run         Handler

	// FindKeys, if set, overrides Keys for a syntax that specs cannot describe
	// exactly. It appends to found. The arguments satisfy Arity, no more.
	FindKeys func(args [][]byte, found []KeyRef) []KeyRef
	// KeyUseFor, if set, replaces the Use of Keys for one call, as the option GET does for SET.
	KeyUseFor func(args [][]byte) KeyUse
	// Databases, if set, tells ACL which databases a call uses, given the client's.
	// Without it, that is the client's if the command concerns keys.
	Databases func(args [][]byte, selected int) []int
	// FlagsFor, if set, replaces Flags for one call, as a script's own flags do.
	FlagsFor func(args [][]byte) Flags
	// CheckArgs, if set, returns an error for options that Run would refuse, such as
	// a newer master's. A replica asks first, so as not to apply half a transaction.
	CheckArgs func(args [][]byte) error
	// Secret, if set, reports which arguments MONITOR and SLOWLOG must hide.
	Secret func(args [][]byte, index int) bool
	// Prefetch, if set, may be called before pipelined commands run, with the
	// Object of the first key, which can be of any type. It is called for all
	// of them with step 0, then 1, so that their cache misses overlap. It
	// must change nothing; see [keyspace.PrefetchAt].
	Prefetch func(object Object, args [][]byte, step int)
}

// EveryDatabase stands for all of them in [Command.Databases].
const EveryDatabase = -1

// PrefetchSteps is how many times [Command.Prefetch] is called for a command.
const PrefetchSteps = 2

// Flags describe how a command may run.
type Flags uint32

const (
	// Write commands change data. Replicas refuse them.
	Write Flags = 1 << iota
	// ReadOnly commands read keys and change none.
	ReadOnly
	// DenyOOM commands may take more memory, and are refused over maxmemory.
	DenyOOM
	// Admin commands are for operators.
	Admin
	// PubSub commands belong to publish and subscribe.
	PubSub
	// NoScript commands cannot be invoked by other commands.
	NoScript
	// Blocking commands may call Block.
	Blocking
	// Loading commands are served while data is being loaded.
	Loading
	// Stale commands are served by a replica that refuses to serve stale data.
	Stale
	// SkipMonitor commands are not shown by MONITOR.
	SkipMonitor
	// SkipSlowlog commands are not recorded by SLOWLOG.
	SkipSlowlog
	// Asking commands behave as if ASKING came before them.
	Asking
	// Fast commands take constant or logarithmic time.
	Fast
	// NoAuth commands are served before authentication.
	NoAuth
	// NoMulti commands are refused inside a transaction.
	NoMulti
	// AllowBusy commands are served while a script overruns.
	AllowBusy
	// MayWrite commands change data only at times, as scripts do. They may
	// call Write on a master, and are refused at that point elsewhere.
	MayWrite
	// AllowOOM lets the commands that this one invokes run over maxmemory.
	AllowOOM
	// NodeWide commands use Call.Keyspace, or read other data of the whole node.
	// A transaction with one is Exclusive.
	NodeWide
	// Exclusive commands run while no other touches data, and may use the keys
	// of any slot that the node serves.
	Exclusive
	// Touches commands count as a use of their keys even after CLIENT NO-TOUCH.
	Touches
	// SkipHits commands count neither hits nor misses when they Peek.
	SkipHits
	// AllowPause commands are served during CLIENT PAUSE ALL, as those of replicas must be.
	AllowPause
	// Imports commands receive a key from another node. If this node is sending
	// that key itself, they fail at once, where other commands would wait.
	Imports
	// Migrates commands send keys to another node. They run at either end of a
	// slot's move, whichever keys are there, and cannot be undone.
	Migrates
)

// Categories is a set of ACL categories. Those for reading, writing,
// administration, pub/sub, blocking and speed follow from a command's Flags.
type Categories uint32

// The ACL categories, in the order in which Redis lists them.
const (
	CategoryKeyspace Categories = 1 << iota
	CategoryRead
	CategoryWrite
	CategorySet
	CategorySortedSet
	CategoryList
	CategoryHash
	CategoryString
	CategoryBitmap
	CategoryHyperLogLog
	CategoryGeo
	CategoryStream
	CategoryPubSub
	CategoryAdmin
	CategoryFast
	CategorySlow
	CategoryBlocking
	CategoryDangerous
	CategoryConnection
	CategoryTransaction
	CategoryScripting
)
