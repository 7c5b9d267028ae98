package node

import (
	"cmp"
	"fmt"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/migration"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
)

func (h *host) Moves() []plugins.Move {
	moves := keyByKeyMoves(h.data.View())
	for _, m := range h.migration.Moves() {
		move := plugins.Move{
			ID: m.Name, Updated: m.Updated, Source: m.Source, Target: m.Target,
			Atomic: true, State: string(m.State), Done: m.State == migration.Success,
		}
		if m.State == migration.Failed || m.State == migration.Cancelled {
			move.Done, move.Failure = true, cmp.Or(m.Message, move.State)
		}
		for first, last := range m.Slots.Runs() {
			move.Slots = append(move.Slots, plugins.SlotRange{First: first, Last: last})
		}
		moves = append(moves, move)
	}
	return moves
}

func keyByKeyMoves(view *cluster.View) (moves []plugins.Move) {
	shard := cmp.Or(view.MyMaster(), view.Myself()).ID
	for _, open := range view.Moves() {
		move := plugins.Move{Slots: []plugins.SlotRange{{First: open.Slot, Last: open.Slot}}, Source: shard, Target: open.Peer, State: "migrating"}
		if open.Importing {
			move.Source, move.Target, move.State = open.Peer, shard, "importing"
		}
		moves = append(moves, move)
	}
	return moves
}

func (h *host) MoveSlots(ranges []plugins.SlotRange, toNodeID string) error {
	if err := h.refuseInTurn(); err != nil {
		return err
	}
	var slots cluster.SlotSet
	for _, r := range ranges {
		if r.First < 0 || r.First > r.Last || r.Last >= hashslot.Count {
			return fmt.Errorf("%d-%d is not a range of slots", r.First, r.Last)
		}
		slots.AddRange(r.First, r.Last)
	}
	return h.migration.Move(migration.Plan{Slots: &slots, Target: toNodeID})
}
