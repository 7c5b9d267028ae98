package plugins

// Value is a key and what it holds, for reading. Slices that it returns must
// not be changed, and are valid until the key is.
type Value interface {
	Exists() bool
	Key() []byte
	// Type is the name of the value's type, or "" if the key does not exist.
	Type() string
	// Label is what TYPE answers, which is Type unless that has a [Type.Label].
	Label() string
	// Bytes returns a packed value, or nil.
	Bytes() []byte
	// Object returns a value that is not packed, or nil.
	Object() Object
	// ExpiresAt is the expiry in Unix milliseconds, or 0 if there is none.
	ExpiresAt() int64

	// Encoding is what OBJECT ENCODING answers.
	Encoding() string
	// Size is the memory that the key and its value take, in bytes.
	Size() int
	// Idle is the time since the key's last use, in seconds. It is known
	// unless the eviction policy goes by frequency.
	Idle() (seconds int64, known bool)
	// Frequency is the logarithmic count of the key's uses, from 0 to 255. It
	// is known if the eviction policy goes by frequency.
	Frequency() (count int, known bool)
}

// Entry is a key that may be changed. Its Object may be changed in place.
// Two Entries for one key see each other's changes.
type Entry interface {
	Value

	// SetBytes stores a copy of value, packed, and keeps the expiry.
	SetBytes(value []byte)
	// SetObject stores value and keeps the expiry.
	SetObject(value Object)
	// Put is SetBytes and SetExpiry in one step.
	Put(value []byte, expiresAt int64)
	// Splice replaces remove bytes at offset with a gap of insert bytes, whose
	// content is undefined, and returns the whole packed value for writing. A
	// missing key is created empty first. Splice(0, 0, 0) edits in place.
	Splice(offset, remove, insert int) []byte
	// Edit returns the whole packed value, for writing in the n bytes at offset
	// and nowhere else. A missing or shorter value is padded with zeros first.
	// While a snapshot reads a long value, it is much cheaper than Splice.
	Edit(offset, n int) []byte
	// SetExpiry sets an existing key's expiry in Unix milliseconds; 0 clears it.
	SetExpiry(at int64)
	// Delete removes the key.
	Delete()

	// Changed reports a change, and publishes the keyspace notification event
	// unless it is "". The methods above report theirs without an event. An Object
	// that a handler takes from an Entry counts as changed too, unless its plugin is Unguarded.
	Changed(class EventClass, event string)
	// ChangedQuietly is Changed for a change that can serve no client that waits
	// with a [Wait.Class], as when a stream's entry is acknowledged.
	ChangedQuietly(class EventClass, event string)

	// SetIdle and SetFrequency set what the eviction policy knows of the key.
	// The one that the policy does not use has no effect.
	SetIdle(seconds int64)
	SetFrequency(count int)
}

// Adopter is an Entry that can store a very long argument without copying it.
type Adopter interface {
	// Adopt is Put for one of the command's own arguments. The handler must not
	// edit the value afterwards, since that would change the argument too.
	Adopt(arg []byte, expiresAt int64)
}

// EventClass is a class of keyspace notifications, by its letter in
// notify-keyspace-events.
type EventClass byte

// The classes of events. The node itself reports the last four, but for
// the expiry of a key that a command gives a time in the past.
const (
	EventGeneric   EventClass = 'g'
	EventString    EventClass = '$'
	EventList      EventClass = 'l'
	EventSet       EventClass = 's'
	EventHash      EventClass = 'h'
	EventSortedSet EventClass = 'z'
	EventStream    EventClass = 't'
	EventPlugin    EventClass = 'd'
	EventExpired   EventClass = 'x'
	EventEvicted   EventClass = 'e'
	EventMiss      EventClass = 'm'
	EventNew       EventClass = 'n'
)
