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
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/mailbox"
	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

// slotActor is every slot's behaviour. All share one value, which stays in cache.
type slotActor struct{}

func (slotActor) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *exec.Runner:
		message.Turn()
	case *slots.Visit:
		message.Turn()
	}
}

// supervisor is the parent of the slots' actors.
type supervisor struct {
	data    *data.Plane
	mailbox mailbox.Mailbox
	props   *actor.Props
	// spawning is the slot being spawned.
	spawning int
}

// spawn asks for the actors of a range of slots.
type spawn struct{ first, last int }

// Spawn starts the slots' supervisor as a child of ctx's actor. Unless eager,
// a slot's actor starts on first use, which suits many short-lived nodes.
func Spawn(ctx actor.Context, e *data.Plane, eager bool) error {
	s := &supervisor{data: e}
	s.props = actor.PropsFromProducer(func() actor.Actor { return slotActor{} },
		actor.WithMailbox(func() actor.Mailbox { return &e.Slots.At(s.spawning).Mailbox }))
	_, err := ctx.SpawnNamed(s.mailbox.Props(s), "slots")
	if err != nil {
		return err
	}
	e.Slots.SetSpawner(func(slot int) { s.mailbox.Run(spawn{slot, slot}) })
	if eager {
		s.mailbox.Run(spawn{0, hashslot.Count - 1})
	}
	return nil
}

func (s *supervisor) Receive(ctx actor.Context) {
	request, ok := ctx.Message().(spawn)
	for slot := request.first; ok && slot <= request.last; slot++ {
		if s.data.Slots.At(slot).Mailbox.Started() {
			continue
		}
		s.spawning = slot
		if _, err := ctx.SpawnNamed(s.props, strconv.Itoa(slot)); err != nil {
			panic(err)
		}
	}
}

// HandleFailure stops the node. The runner answers for a handler's panic
// itself, so one that gets this far has left the slot in an unknown state.
func (s *supervisor) HandleFailure(_ *actor.ActorSystem, _ actor.Supervisor, child *actor.PID,
	_ *actor.RestartStatistics, reason, _ any) {
	s.data.Exec.Fatal(fmt.Errorf("actor %s panicked: %v", child.Id, reason))
}
