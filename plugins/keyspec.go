package plugins

// KeyUse says what a command does with a key. It has one of RO, RW, OW and RM,
// and any of the rest. ACL asks for read permission on Access, and for write
// permission on Update, Insert and Delete.
type KeyUse uint16

const (
	// RO reads the key.
	RO KeyUse = 1 << iota
	// RW reads and changes the key.
	RW
	// OW overwrites the key.
	OW
	// RM removes the key.
	RM
	// Access returns or copies the user's data.
	Access
	// Update changes existing data.
	Update
	// Insert only adds data.
	Insert
	// Delete removes data.
	Delete
	// NotKey marks an argument that is routed like a key but names none, such
	// as a shard channel.
	NotKey
)

// KeySpec locates keys among a command's arguments, where the name is at 0.
type KeySpec struct {
	Use KeyUse
	// Index is where the keys start, or where the search for Keyword does. If
	// negative, the search runs backwards from the end. Zero tells clients of
	// keys that only Command.FindKeys can locate.
	Index int
	// Keyword, if set, is the argument after which the keys start.
	Keyword string
	// Counted means that the keys start with their number.
	Counted bool
	// Last is the last key's distance from the first. If negative, it counts
	// from the end: -1 is the last argument.
	Last int
	// Step is the distance between keys. Zero means 1.
	Step int
	// Limit, with a Last of -1, keeps only the first 1/Limit of the arguments.
	Limit int
}

// KeyRef is one key among a command's arguments.
type KeyRef struct {
	Index int
	Use   KeyUse
}

// FirstKey declares that the first argument, and no other, is a key.
func FirstKey(use KeyUse) []KeySpec { return []KeySpec{{Use: use, Index: 1}} }

// AllKeys declares that every argument is a key.
func AllKeys(use KeyUse) []KeySpec { return []KeySpec{{Use: use, Index: 1, Last: -1}} }
