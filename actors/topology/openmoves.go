package topology

import (
	"maps"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/transport/bus"
)

// openMoves returns the moves that clients and operators see.
func (t *table) openMoves() []cluster.Move { return slices.DeleteFunc(t.sortedMoves(), t.imported) }

func (t *table) sortedMoves() []cluster.Move {
	if len(t.moves) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Values(t.moves), func(a, b cluster.Move) int { return a.Slot - b.Slot })
}

// imported reports whether an import has given this shard its slot. Such a move is
// over for clients. It is kept, saved and inherited until its source has let the slot go.
func (t *table) imported(move cluster.Move) bool {
	return move.Importing && t.shardMaster(t.me).slots.Has(move.Slot) && !t.inShard(move.Peer, t.me.ShardID)
}

// dropOvertakenImports is called before slots go to a third shard. It closes their imports if those
// are over, or if the source is left with nothing. Any other waits for the source's own word, since
// this may be old news from before the source got the slot.
func (t *table) dropOvertakenImports(winner *member, gained *cluster.SlotSet) {
	maps.DeleteFunc(t.moves, func(slot int, move cluster.Move) bool {
		if !move.Importing || !gained.Has(slot) || t.inShard(move.Peer, winner.ShardID) {
			return false
		}
		source := t.known(move.Peer)
		return t.shardMaster(t.me).slots.Has(slot) || source == nil || source.slots.Minus(gained).Len() == 0
	})
}

// redirectMoves points open migrations at the successor of their other end. The record of this
// node's own handover stays as it is, or it would read as a migration if the two became different shards.
func (t *table) redirectMoves(from, to *member) {
	for slot, move := range t.moves {
		if move.Peer == from.ID && from != t.me {
			move.Peer = to.ID
			t.moves[slot] = move
		}
	}
}

// current returns a move as it stands now, or false if it has lost its meaning.
func (t *table) current(move cluster.Move) (cluster.Move, bool) {
	peer := t.known(move.Peer)
	if peer == nil {
		return move, false
	}
	move.Peer = t.successorOrSelf(t.shardMaster(peer)).ID
	if move.Importing {
		// An import from this shard's own master is the record of a handover.
		return move, peer.Is(cluster.Master) || !t.inShard(move.Peer, t.me.ShardID)
	}
	return move, t.shardMaster(t.me).slots.Has(move.Slot)
}

// successorOrSelf looks past a replaced master, which whoever named it may have taken for the present one.
func (t *table) successorOrSelf(p *member) *member {
	if p.OwnsSlots() {
		return p
	}
	for _, successor := range t.members {
		if successor.OwnsSlots() && successor.ShardID == p.ShardID && p.ConfigEpoch < successor.ConfigEpoch && p.claimed.Overlaps(successor.slots) {
			return successor
		}
	}
	return p
}

func (t *table) tidyMoves() {
	for slot, move := range t.moves {
		if move, open := t.current(move); open {
			t.moves[slot] = move
		} else {
			delete(t.moves, slot)
		}
	}
}

// copyMoves takes over the master's open migrations, so that they survive a failover.
func (t *table) copyMoves(told []bus.Move) {
	if len(told) == 0 && len(t.moves) == 0 {
		return
	}
	moves := make(map[int]cluster.Move, len(told))
	for _, move := range told {
		if move, open := t.current(cluster.Move(move)); open {
			moves[move.Slot] = move
		}
	}
	if !maps.Equal(moves, t.moves) {
		t.moves = moves
		t.changed()
	}
}
