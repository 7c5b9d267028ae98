package engine

import (
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupekv/troupe/actors/internal/data/mailbox"
)

// slot is the state of one slot's actor. It fills one cache line, and lives
// outside the actor so that no restart can lose it.
type slot struct {
	mailbox  mailbox.Mailbox
	commands atomic.Uint32

	// The rest belongs to the turn.

	// lanes has a bit for each snapshot that has yet to finish this slot.
	lanes uint8
	extra *extras
	// lastWrite is the position of the slot's last write, which its reads wait for.
	lastWrite int64
}

// extras is what few slots have at any one time.
type extras struct {
	waiters  map[string]*waitQueue
	watchers map[string][]watcher
	// locks holds the keys that are being migrated. A channel closes on unlocking.
	locks map[string]<-chan struct{}
	// paused, if set, parks the slot's writes until it closes.
	paused      <-chan struct{}
	readsPaused bool
	// fence, if set, parks its writes too; see FenceSlot.
	fence <-chan struct{}
}

func (s *slot) extras() *extras {
	if s.extra == nil {
		s.extra = &extras{}
	}
	return s.extra
}

// tidy puts the slot back on the fast path once nothing is left in its extras.
func (s *slot) tidy() {
	if x := s.extra; x != nil && len(x.waiters)+len(x.watchers)+len(x.locks) == 0 && x.paused == nil && x.fence == nil {
		s.extra = nil
	}
}

// held reports that key may not be changed now.
func (s *slot) held(key []byte) bool {
	return s.extra != nil && (s.extra.paused != nil || s.extra.locks[string(key)] != nil)
}

func (s *slot) locked(key []byte) bool { return s.extra != nil && s.extra.locks[string(key)] != nil }

// SetSpawner gives the engine the means to start a slot's actor on first use.
func (e *Engine) SetSpawner(spawn func(slot int)) { e.spawn = spawn }

// Mailbox returns the mailbox that a slot's actor must be spawned with.
func (e *Engine) Mailbox(slot int) actor.Mailbox { return &e.slots[slot].mailbox }

// Spawned reports whether a slot's actor has been started.
func (e *Engine) Spawned(slot int) bool { return e.slots[slot].mailbox.Started() }

// Barrier is the message that does nothing: once it is handled, so is all before it.
type Barrier struct{}

func (e *Engine) drain() {
	for index := range e.slots {
		if s := &e.slots[index]; !s.mailbox.Idle() && s.mailbox.Started() {
			s.mailbox.Run(Barrier{})
		}
	}
	// A batch that waits at the gate has not told the replicas of its writes so far.
	e.Stream.Notify()
}

// SlotCommands counts, modulo 2^32, the commands that a slot has run for clients.
func (e *Engine) SlotCommands(slot int) uint32 { return e.slots[slot].commands.Load() }

// Queued is the number of messages that wait for slots' actors.
func (e *Engine) Queued() (queued int) {
	for index := range e.slots {
		queued += e.slots[index].mailbox.UserMessageCount()
	}
	return queued
}
