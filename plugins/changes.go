package plugins

import (
	"context"
	"sync/atomic"

	"github.com/troupekv/troupe/keyspace/hashslot"
)

// Changes lets a plugin follow all that happens to the node's keys. Call its methods from Start.
type Changes interface {
	// Observe has observer called for every change of a key, on masters and replicas,
	// inside the turn that makes it. Observers of different slots run in parallel.
	// It is for state that is derived from keys: the change may yet be undone,
	// which is then a change too. See [SlotStates].
	Observe(observer func(Change))
	// Feed has the node keep every write until it is acknowledged under this name.
	// Every node of the cluster must open the same feeds.
	Feed(name string) (Feed, error)
}

// Change tells that a key has a new value or expiry, or none.
type Change struct {
	Cause          Cause
	Database, Slot int
	// Value is the key as it is now, even if it has expired. It is valid until the observer returns.
	Value Value
	// SlotIsEmpty tells that the slot has lost its last key.
	SlotIsEmpty bool
}

// Cause says why a key has changed.
type Cause string

// The causes of a change.
const (
	// ByClient is a command of a client or of a plugin.
	ByClient Cause = "client"
	// ByMaster is any change that a replica copies from its master's stream.
	ByMaster Cause = "master"
	// ByLoad is a key from a file or from a full sync.
	ByLoad Cause = "load"
	// ByImport and ByExport are a key that arrives from another node, and one that has left for it.
	ByImport Cause = "import"
	ByExport Cause = "export"
	// ByExpiry also covers the work of [Type.Expire].
	ByExpiry   Cause = "expiry"
	ByEviction Cause = "eviction"
	// ByFlush is a key that goes with its whole database, also before a load or a SWAPDB.
	ByFlush Cause = "flush"
)

// SlotState is what a plugin derives from the keys of one slot.
type SlotState interface{ KeyChanged(Change) }

// SlotStates holds a state for each slot that has keys on this node. A state is made for
// the slot's first key and dropped after its last, and is only used in the slot's turn.
type SlotStates[S SlotState] struct {
	states [hashslot.Count]atomic.Pointer[S]
}

// NewSlotStates starts to keep states, which create makes. Call it from Start.
func NewSlotStates[S SlotState](changes Changes, create func(slot int) S) *SlotStates[S] {
	s := new(SlotStates[S])
	changes.Observe(func(change Change) {
		held := &s.states[change.Slot]
		if held.Load() == nil {
			held.Store(new(create(change.Slot)))
		}
		if (*held.Load()).KeyChanged(change); change.SlotIsEmpty {
			held.Store(nil)
		}
	})
	return s
}

// Of returns the state of the slot of a key that the call may use, if it has one.
func (s *SlotStates[S]) Of(c Call, key []byte) (state S, found bool) {
	c.Peek(key) // This ends a call that does not have the slot's turn.
	if held := s.states[hashslot.Of(key)].Load(); held != nil {
		return *held, true
	}
	return state, false
}

// Each visits the state of every slot whose keys clients can reach, in that slot's turn.
// peek finds a key of the slot. The call needs the flag NodeWide.
func (s *SlotStates[S]) Each(c Call, visit func(state S, peek func(key []byte) Value)) {
	for slot := range s.states {
		if s.states[slot].Load() == nil {
			continue
		}
		c.Keyspace().Inspect(slot, func(peek func([]byte) Value) {
			if held := s.states[slot].Load(); held != nil {
				visit(*held, peek)
			}
		})
	}
}

// Feed is the committed writes of the slots that this node serves. They are stored in their
// slots until they are acknowledged, so they survive restarts, failovers and slot moves.
type Feed interface {
	// Read waits until there are entries, and returns up to limit of the oldest of some slots.
	// Those of one slot are in order. An entry comes again until it is acknowledged.
	Read(ctx context.Context, limit int) ([]FeedEntry, error)
	// Acknowledge deletes entries of a Read, and all before them in their slots.
	// If a slot has moved meanwhile, its entries come again on its new master.
	Acknowledge(ctx context.Context, entries []FeedEntry) error
}

// FeedEntry is one write.
type FeedEntry struct {
	// Log and Sequence together name the entry, also when it comes again on another node.
	Log      string
	Sequence uint64

	Slot, Database int
	// Time is that of the write, in Unix milliseconds.
	Time int64
	// Command is the write as a replica gets it. One with keys in several slots is an entry of each,
	// and FLUSHALL, FLUSHDB and SWAPDB are entries of every slot that they change.
	Command []string
}
