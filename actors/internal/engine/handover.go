package engine

import (
	"fmt"
	"slices"
	"sync"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
)

// PauseSlots parks the Writes or all Clients of some slots, and the writes that may
// touch any slot, until resume is called. None is in flight when it returns. If
// allowed, which runs while no turn does, says no, nothing is paused and resume is nil.
func (e *Engine) PauseSlots(slots *cluster.SlotSet, what commitlog.Closure, allowed func() bool) (resume func()) {
	paused := make(chan struct{})
	e.Gate.Exclusively(func() {
		if !allowed() {
			return
		}
		for index := range slots.All() {
			x := e.slots[index].extras()
			x.paused, x.readsPaused = paused, what == commitlog.Clients
		}
		e.pauses = append(e.pauses, paused)
		resume = sync.OnceFunc(func() { e.resumeSlots(slots, paused) })
	})
	return resume
}

func (e *Engine) resumeSlots(slots *cluster.SlotSet, paused chan struct{}) {
	e.Gate.Exclusively(func() {
		for index := range slots.All() {
			e.slots[index].extra.paused = nil
			e.slots[index].tidy()
		}
		e.pauses = slices.DeleteFunc(e.pauses, func(other chan struct{}) bool { return other == paused })
	})
	close(paused)
}

// Concerns reports whether a command of the stream changes the given slots and
// no others. It is an error if it may change both.
func (r *Runner) Concerns(args [][]byte, slots *cluster.SlotSet) (bool, error) {
	req := Request{Args: args}
	switch r.resolve(&req); {
	case req.err != nil || req.Spec.Flags&plugins.PubSub != 0:
		return false, nil
	case req.slot >= 0:
		return slots.Has(req.slot), nil
	}
	inside := func(ref plugins.KeyRef) bool { return slots.Has(hashslot.Of(args[ref.Index])) }
	keyless := req.slot == noSlot && req.Spec.Flags&mayChange != 0 && req.Spec.Categories&plugins.CategoryScripting == 0
	if keyless || slices.ContainsFunc(r.keysOf(&req), inside) {
		return false, fmt.Errorf("the command %s may have changed these slots along with others", req.Spec.FullName)
	}
	return false, nil
}
