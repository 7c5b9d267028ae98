// Package slot is the actors of the 16384 hash slots, their supervisor, and
// the sweeper that expires keys and compacts memory in their turns.
//
// A slot's actor has one slots.Slot to itself: its keys, blocked clients, watches
// and locks. Its mailbox is what makes every command on the slot atomic.
package slot

import (
	"fmt"
	"strconv"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/mailbox"
)

// slotActor is every slot's behaviour. It needs no cases, since each message
// to a slot, an exec.Runner or a slots.Visit, is a mailbox.Turner.
type slotActor struct{}

func (slotActor) Receive(actor.Context) {}

// supervisor is the parent of the slots' actors.
type supervisor struct {
	data    *data.Plane
	mailbox mailbox.Mailbox
	props   *actor.Props
	// spawning is the slot being spawned.
	spawning int
}

// spawn asks for the actor of a slot.
type spawn int

// Spawn starts the slots' supervisor as a child of ctx's actor. A slot's actor starts on
// first use, so a node pays only for the slots that it serves.
func Spawn(ctx actor.Context, e *data.Plane) error {
	s := &supervisor{data: e}
	s.props = actor.PropsFromProducer(func() actor.Actor { return slotActor{} },
		actor.WithMailbox(func() actor.Mailbox { return &e.Slots.At(s.spawning).Mailbox }))
	e.Slots.SetSpawner(func(slot int) { s.mailbox.Run(spawn(slot)) })
	_, err := ctx.SpawnNamed(s.mailbox.Props(s), "slots")
	return err
}

func (s *supervisor) Receive(ctx actor.Context) {
	slot, ok := ctx.Message().(spawn)
	if !ok || s.data.Slots.At(int(slot)).Mailbox.Started() {
		return
	}
	s.spawning = int(slot)
	if _, err := ctx.SpawnNamed(s.props, strconv.Itoa(s.spawning)); err != nil {
		panic(err)
	}
}

// HandleFailure stops the node. The runner answers for a handler's panic
// itself, so one that gets this far has left the slot in an unknown state.
func (s *supervisor) HandleFailure(_ *actor.ActorSystem, _ actor.Supervisor, child *actor.PID,
	_ *actor.RestartStatistics, reason, _ any) {
	s.data.Exec.Fatal(fmt.Errorf("actor %s panicked: %v", child.Id, reason))
}
