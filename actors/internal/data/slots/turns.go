package slots

import (
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/mailbox"
)

// Barrier is the message that does nothing: once it is handled, so is all before it.
type Barrier struct{}

// Visit is the message that has a slot's actor do work that is no command.
type Visit struct {
	gate *commitlog.Gate
	work func()
	// turnedAway means that the gate was held exclusively.
	turnedAway bool
	panicked   any
}

// SetSpawner gives the set the means to start a slot's actor on first use.
func (s *Set) SetSpawner(spawn func(index int)) { s.spawn = spawn }

// Actor returns the mailbox of a slot's actor, which it starts if need be.
func (s *Set) Actor(index int) *mailbox.Mailbox {
	box := &s.slots[index].Mailbox
	if !box.Started() {
		s.spawn(index)
	}
	return box
}

// Visit runs work in a turn of the slot. The work may read the slot's keys and
// change their marks, but no value. Visit must not be called from a turn.
func (s *Set) Visit(index int, work func()) {
	v := &Visit{gate: s.gate, work: work}
	send := func() { s.Actor(index).Run(v) }
	if send(); v.turnedAway {
		s.gate.Shared(send)
	}
	if v.panicked != nil {
		panic(v.panicked)
	}
}

// Turn is what a slot's actor does with the visit.
func (v *Visit) Turn() {
	if v.turnedAway = v.gate.Closed()&commitlog.Exclusive != 0; v.turnedAway {
		return
	}
	// The turn may run on another sender's goroutine.
	defer func() { v.panicked = recover() }()
	v.work()
}

// Drain waits for the turns that are running.
func (s *Set) Drain() {
	for index := range s.slots {
		if box := &s.slots[index].Mailbox; !box.Idle() && box.Started() {
			box.Run(Barrier{})
		}
	}
}

// Queued is the number of messages that wait for slots' actors.
func (s *Set) Queued() (queued int) {
	for index := range s.slots {
		queued += s.slots[index].Mailbox.UserMessageCount()
	}
	return queued
}
