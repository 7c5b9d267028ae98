package engine

import (
	"sync"

	"github.com/troupekv/troupe/plugins"
)

// fences holds a channel for each slot that is fenced, which closes when it no longer is.
type fences struct {
	mu     sync.Mutex
	bySlot map[int]chan struct{}
}

// FenceSlot runs fn while no client adds a key to a slot, and passes it the slot's
// number of keys. Unlike Keyspace.Hold it takes no turn for that long, so fn may
// wait for the disk: the slot's writes are parked, and all else goes on.
func FenceSlot(c plugins.Call, slot int, fn func(keys int)) {
	r := RunnerOf(c)
	if r.exclusive || r.slot != noSlot {
		c.Keyspace().Hold(slot, fn) // A transaction cannot give up its turn.
		return
	}
	keys, mine := 0, make(chan struct{})
	for holder := (<-chan struct{})(nil); holder != mine; {
		if holder != nil {
			<-holder
		}
		c.Keyspace().Hold(slot, func(count int) { keys, holder = count, r.engine.fence(slot, mine) })
	}
	defer close(mine)
	defer r.Visit(slot, func(Turn) { r.engine.unfence(slot) })
	fn(keys)
}

// fence returns the slot's fence, which is wanted unless there is one already.
func (e *Engine) fence(slot int, wanted chan struct{}) <-chan struct{} {
	x := e.slots[slot].extras()
	if x.fence == nil {
		x.fence = wanted
		e.fences.mu.Lock()
		defer e.fences.mu.Unlock()
		e.fences.bySlot[slot] = wanted
	}
	return x.fence
}

func (e *Engine) unfence(slot int) {
	e.slots[slot].extra.fence = nil
	e.slots[slot].tidy()
	e.fences.mu.Lock()
	defer e.fences.mu.Unlock()
	delete(e.fences.bySlot, slot)
}

// anyPause returns what a write that may touch any slot has to wait for, or nil. It belongs to the exclusive gate.
func (e *Engine) anyPause() <-chan struct{} {
	for _, paused := range e.pauses {
		return paused
	}
	for _, fence := range e.fences.bySlot {
		return fence
	}
	return nil
}
