package slots

import (
	"slices"
	"sync"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
)

// Pause parks the Writes or all Clients of some slots, and the writes that may
// touch any slot, until resume is called. None is in flight when it returns. If
// allowed, which runs while no turn does, says no, nothing is paused and resume is nil.
func (s *Set) Pause(slots *cluster.SlotSet, what commitlog.Closure, allowed func() bool) (resume func()) {
	paused := make(chan struct{})
	s.gate.Exclusively(func() {
		if !allowed() {
			return
		}
		for index := range slots.All() {
			x := s.slots[index].extras()
			x.paused, x.readsPaused = paused, what == commitlog.Clients
		}
		s.pauses = append(s.pauses, paused)
		resume = sync.OnceFunc(func() { s.resume(slots, paused) })
	})
	return resume
}

func (s *Set) resume(slots *cluster.SlotSet, paused chan struct{}) {
	s.gate.Exclusively(func() {
		for index := range slots.All() {
			s.slots[index].extra.paused = nil
			s.slots[index].tidy()
		}
		s.pauses = slices.DeleteFunc(s.pauses, func(other chan struct{}) bool { return other == paused })
	})
	close(paused)
}

// IsPaused reports whether Pause has parked the slot's writes.
func (s *Slot) IsPaused() bool { return s.extra != nil && s.extra.paused != nil }

// fences holds a channel for each slot that is fenced, which closes when it no longer is.
type fences struct {
	mu     sync.Mutex
	bySlot map[int]chan struct{}
}

// Fence parks the writes of one slot, from within its turn, unless it is fenced already.
// It returns the fence that stands. Whoever set that closes it after Unfence.
func (s *Set) Fence(index int, wanted chan struct{}) <-chan struct{} {
	x := s.slots[index].extras()
	if x.fence == nil {
		x.fence = wanted
		s.fences.mu.Lock()
		defer s.fences.mu.Unlock()
		s.fences.bySlot[index] = wanted
	}
	return x.fence
}

// Unfence removes a slot's fence, from within its turn.
func (s *Set) Unfence(index int) {
	s.slots[index].extra.fence = nil
	s.slots[index].tidy()
	s.fences.mu.Lock()
	defer s.fences.mu.Unlock()
	delete(s.fences.bySlot, index)
}

// Obstacle returns the pause or the fence that a command on the slot has to wait for, or nil.
func (s *Slot) Obstacle(writes bool) <-chan struct{} {
	switch x := s.extra; {
	case x == nil:
		return nil
	case x.paused != nil && (writes || x.readsPaused):
		return x.paused
	case writes:
		return x.fence
	}
	return nil
}

// AnyObstacle is Obstacle for a write that may touch any slot. It needs the exclusive gate.
func (s *Set) AnyObstacle() <-chan struct{} {
	for _, paused := range s.pauses {
		return paused
	}
	for _, fence := range s.fences.bySlot {
		return fence
	}
	return nil
}
