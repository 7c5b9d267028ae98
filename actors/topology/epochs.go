package topology

import (
	"errors"
	"fmt"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

// epochs gives this master a new config epoch where no election does.
type epochs struct {
	*table
	role  *role
	lease *lease

	// collision is a master that has the same epoch.
	collision *member
	// recordedAt holds, by slot, the current epoch when this master recorded or claimed a handover.
	recordedAt map[int]uint64
}

var errReplaceable = errors.New("CLUSTERDOWN This node cannot take slots while it may have been replaced")

func (e *epochs) setConfigEpoch(epoch uint64) error {
	switch {
	case len(e.members) > 1:
		return errors.New("ERR The user can assign a config epoch only when the node does not know any other node.")
	case e.me.ConfigEpoch != 0:
		return errors.New("ERR Node config epoch is already non-zero")
	}
	e.me.ConfigEpoch, e.currentEpoch = epoch, max(e.currentEpoch, epoch)
	e.changed()
	return nil
}

func (e *epochs) bumpEpoch() string {
	verdict := "STILL"
	if e.me.ConfigEpoch == 0 || e.me.ConfigEpoch != e.currentEpoch {
		verdict = "BUMPED"
		e.bump("CLUSTER BUMPEPOCH")
	}
	return fmt.Sprintf("%s %d", verdict, e.me.ConfigEpoch)
}

// bump takes a new highest epoch without an election.
func (e *epochs) bump(reason string) {
	e.currentEpoch++
	e.take(reason)
}

func (e *epochs) take(reason string) {
	e.me.ConfigEpoch = e.currentEpoch
	e.env.Log.Info("took a new config epoch", "epoch", e.currentEpoch, "reason", reason)
	e.changed()
	e.announce(everyone)
}

// mayBump reports whether this master may take a new epoch on its own.
func (e *epochs) mayBump() bool { return e.mayBid() && !e.mayOutrankBid() }

// mayOutrankBid reports whether a new epoch could lift this master's claim in a handover, of which
// nobody need have heard, above a bid that the other end wins. Every bid makes the current epoch leap.
func (e *epochs) mayOutrankBid() bool {
	for slot, move := range e.moves {
		if e.inShard(move.Peer, e.me.ShardID) && e.me.slots.Has(slot) && e.currentEpoch > e.recordedAt[slot]+msg.BidMargin/2 {
			return true
		}
	}
	return false
}

// noteHandovers is told that the handovers recorded on some slots begin or reach their claim.
func (e *epochs) noteHandovers(among *cluster.SlotSet) {
	recordedAt := map[int]uint64{}
	for slot, move := range e.moves {
		if recordedAt[slot] = e.recordedAt[slot]; move.Peer == e.me.ID && among.Has(slot) {
			recordedAt[slot] = e.currentEpoch
		}
	}
	e.recordedAt = recordedAt
}

// mayBid reports whether this master can be sure that it has not been
// replaced. If it has, a new epoch would take its slots back from its successor.
func (e *epochs) mayBid() bool {
	return e.me.Is(cluster.Master) && !e.role.unsettled() && (!e.me.OwnsSlots() || e.now.Before(e.lease.end()))
}

// breakCollision parts two masters with one epoch: the lower id takes a new one.
func (e *epochs) breakCollision() {
	p := e.collision
	switch {
	case p == nil:
	case !p.Is(cluster.Master) || p.ConfigEpoch != e.me.ConfigEpoch || !e.me.Is(cluster.Master):
		e.collision = nil
	case e.mayBump():
		e.collision = nil
		e.bump("its epoch equals that of " + p.ID)
	}
}
