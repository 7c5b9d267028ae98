package node

import (
	"errors"

	"github.com/troupekv/troupe/plugins"
)

func (h *host) Moves() (moves []plugins.Move) {
	view := h.engine.View()
	shard := view.Myself().ID
	if master := view.MyMaster(); master != nil {
		shard = master.ID
	}
	for _, open := range view.Moves() {
		move := plugins.Move{Slots: []plugins.SlotRange{{First: open.Slot, Last: open.Slot}}, Source: shard, Target: open.Peer, State: "migrating"}
		if open.Importing {
			move.Source, move.Target, move.State = open.Peer, shard, "importing"
		}
		moves = append(moves, move)
	}
	return moves
}

func (h *host) MoveSlots([]plugins.SlotRange, string) error {
	return errors.New("atomic slot moves are not supported")
}
