package exec

import (
	"github.com/troupekv/troupe/plugins"
)

// FenceSlot runs fn while no client adds a key to a slot, and passes it the slot's
// number of keys in all databases. Unlike Keyspace.Hold it takes no turn for that long, so fn may
// wait for the disk: the slot's writes are parked, and all else goes on.
func FenceSlot(c plugins.Call, slot int, fn func(keys int)) {
	r := RunnerOf(c)
	if r.exclusive || r.slot != noSlot {
		r.hold(slot, func(t Turn) { fn(t.Len()) }) // A transaction cannot give up its turn.
		return
	}
	keys, mine := 0, make(chan struct{})
	for holder := (<-chan struct{})(nil); holder != mine; {
		if holder != nil {
			<-holder
		}
		r.hold(slot, func(t Turn) { keys, holder = t.Len(), r.executor.Slots.Fence(slot, mine) })
	}
	defer close(mine)
	defer r.Visit(slot, func(Turn) { r.executor.Slots.Unfence(slot) })
	fn(keys)
}
