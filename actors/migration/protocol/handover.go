package protocol

import (
	"fmt"
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

const (
	// LinkTimeout is how long either end of a move may be stuck while the bus shows it healthy.
	LinkTimeout = time.Minute
	// maxPause is how long writes wait for a target that is slow to catch up.
	maxPause = 5 * time.Second
)

// Move is an atomic move of slots between two masters, named by their ids.
type Move struct {
	Slots          *cluster.SlotSet
	Source, Target string
}

// Check returns why a move cannot go on under a view.
func (move Move) Check(view *cluster.View) error {
	for _, id := range []string{move.Source, move.Target} {
		switch end := view.Node(id); {
		case end == nil:
			return fmt.Errorf("node %s is not known", id)
		case end.Is(cluster.Replica):
			return fmt.Errorf("node %s is no longer a master", id)
		case end.Is(cluster.Suspected | cluster.Failed):
			return fmt.Errorf("node %s does not answer", id)
		}
	}
	if owned := view.Slots(move.Source); move.Slots.Minus(&owned).Len() > 0 {
		return fmt.Errorf("the slots do not all belong to node %s", move.Source)
	}
	for _, open := range view.Moves() {
		if move.Slots.Has(open.Slot) {
			return fmt.Errorf("slot %d is being moved key by key", open.Slot)
		}
	}
	return nil
}

// handover is what the two ends of a move have in common.
type handover struct {
	*Machine
	Move
	// recorded holds the slot that bears the record, once it has been asked for.
	recorded []int
}

// owns reports whether this node has any of the slots.
func (h *handover) owns() bool {
	view := h.env.View()
	owned := view.Slots(view.Myself().ID)
	return owned.Overlaps(h.Slots)
}

// must is do for an effect whose failure ends the move.
func (h *handover) must(effect Effect, then func()) {
	h.do(effect, func(d Done) {
		if d.Err != nil {
			h.finish(End{Err: d.Err})
		} else {
			then()
		}
	})
}

// record makes sure that whoever leads this shard next knows that the other end may claim the slots.
// It would otherwise take writes, and lose them when that claim arrives. The record is a move of
// one of the slots to or from this node itself.
func (h *handover) record(action msg.SlotAction, then func()) {
	view := h.env.View()
	// A successor that runs Redis would take the record for a migration.
	if view.Promise().State == cluster.PromiseOff {
		then()
		return
	}
	for slot := range h.Slots.All() {
		h.recorded = []int{slot}
		break
	}
	ask := func(command msg.Command, then func()) {
		h.do(Ask{command}, func(d Done) {
			if d.Err != nil {
				h.finish(End{Err: fmt.Errorf("cannot record the handover: %w", d.Err)})
			} else {
				then()
			}
		})
	}
	ask(msg.SetSlot{Slot: h.recorded[0], Action: action, Node: view.Myself().ID, HasKeys: true}, func() {
		ask(msg.AwaitReplicas{Timeout: maxPause}, then)
	})
}

// settle is for an end that has lost the other. It goes on once this node has lost the slots or won a bid for them.
func (h *handover) settle(then func()) {
	h.env.Log.Warn("the other end of a slot move is lost; the slots stay paused until their owner is certain")
	h.bid(h.owns, then)
}

// finish is for an end at which the slots' owner is certain.
func (h *handover) finish(end End) {
	h.try(Resume{}, func() { h.erase(h.recorded, func() { h.end(end) }) })
}

// erase removes the records of handovers. That fails on a replica, whose master does it.
func (m *Machine) erase(slots []int, then func()) {
	for i, slot := range slots {
		if slices.Contains(m.env.View().Handovers(), slot) {
			m.try(Ask{msg.SetSlot{Slot: slot, Action: msg.Stable, HasKeys: true}}, func() { m.erase(slots[i+1:], then) })
			return
		}
	}
	then()
}

// NewSuccessor is for a master that has restarted or been promoted, and finds handovers recorded on
// some slots. It ends once the claims that may be out have arrived, or cannot win. Until then
// the node must take no write at all, since a record does not tell which other slots its move had.
func NewSuccessor(env Env, now time.Time, slots []int) *Machine {
	m := newMachine(env, now)
	env.Log.Warn("a slot move was cut off in its handover; writes wait until the slots' owner is certain")
	atStake := func() bool { return slices.ContainsFunc(slots, env.View().Serves) }
	erase := func() { m.erase(slots, func() { m.end(End{}) }) }
	m.awaitKnown(func() { m.bid(atStake, erase) })
	return m
}
