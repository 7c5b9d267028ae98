package topology

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
)

// imports sees a slot that comes here key by key through to its end, whatever its source and failovers do.
type imports struct {
	*table
	records   *records
	role      *role
	ownChange *ownChange
	sender    *sender
	epochs    *epochs
}

// defend returns wanted without the slots just imported from the
// claimant's shard. A source that takes a newer epoch before it hears of the
// handover would otherwise win back a slot whose keys it has given away.
func (im *imports) defend(claimant *member, wanted *cluster.SlotSet) *cluster.SlotSet {
	disputed := new(cluster.SlotSet)
	for slot, move := range im.moves {
		if wanted.Has(slot) && im.imported(move) && im.inShard(move.Peer, claimant.ShardID) {
			disputed.Add(slot)
		}
	}
	// The dispute itself costs this node its lease, so recent answers must do:
	// they would have told it of a successor.
	if disputed.Len() > 0 && !im.role.unsettled() && !im.epochs.mayOutrankBid() &&
		im.now.Sub(im.majority(func(p *member) time.Time { return p.informed })) < im.timeout()/2 {
		im.epochs.bump("the source of an imported slot claims it still")
	}
	return wanted.Minus(disputed)
}

// leave is for a replaced master, which must not defend what it has imported: its successor may have
// newer keys of those slots, or have moved them on. An in-sync successor knows of the imports and
// ends them itself, so it is left the slots too. Any other might never claim them.
func (im *imports) leave(successor *member) {
	claimed, wasInSync := successor.claimed, im.role.successorWasInSync()
	for slot, move := range im.moves {
		if !move.Importing || im.inShard(move.Peer, im.me.ShardID) {
			continue
		}
		if delete(im.moves, slot); wasInSync && im.me.slots.Has(slot) {
			im.give(oneSlot(slot), successor)
		}
	}
	successor.claimed = claimed
}

// noteReleased ends the imports of slots that their source has ceased to claim.
func (im *imports) noteReleased(p *member) {
	if len(im.moves) == 0 || im.me.Is(cluster.Replica) {
		return
	}
	taken := new(cluster.SlotSet)
	for slot, move := range im.moves {
		switch owner := im.owner(slot); {
		case !move.Importing || p.claimed.Has(slot):
		case im.imported(move):
			if im.inShard(move.Peer, p.ShardID) && im.claimIsSafe() {
				delete(im.moves, slot)
			}
		case move.Peer != p.ID || owner == nil || !im.isUpToDateWith(p):
		case owner == p || owner.ShardID == im.me.ShardID: // The latter is the master that this one has replaced.
			taken.Add(slot)
		case owner.ShardID != p.ShardID:
			delete(im.moves, slot) // It has gone to a third shard.
			im.changed()
		}
	}
	if taken.Len() > 0 && im.epochs.mayBump() {
		im.give(taken, im.me)
		im.epochs.bump("the source of an import has let its slot go")
	}
}

// claimIsSafe reports whether any successor would inherit this master's slots. Until then an
// import must stay, or a master that turns out to be replaced would keep the slot for itself.
func (im *imports) claimIsSafe() bool {
	im.ownChange.notice()
	l := &im.role.leadership
	return l.leading && !slices.ContainsFunc(l.counted, func(id string) bool {
		p := im.peer(id)
		return p == nil || !p.echoedAfter(im.ownChange.slotsSeq)
	})
}

// isUpToDateWith reports whether an import's source has answered since the import began, and otherwise
// asks it. A heartbeat from before then may also be from before the source got the slot.
func (im *imports) isUpToDateWith(source *member) bool {
	if im.ownChange.notice(); source.informed.Before(im.ownChange.at) {
		im.sender.pingAfter(source, im.ownChange.seq)
		return false
	}
	return true
}
