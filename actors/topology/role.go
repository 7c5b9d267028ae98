package topology

import (
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// role is what this node is doing in its shard. Other parts change that, and its packets show it.
type role struct {
	*table
	records *records

	// A master has either a recovery or a leadership, and a replica may have a candidacy.
	recovery   *recovery
	leadership leadership
	candidacy  *candidacy
	past       pastLeadership
	pause      *pause
	// leaving tells that this node is about to stop, and so must not be elected.
	leaving bool
	// graceful keeps the lease of a master that has handed its shard over.
	graceful bool
}

// campaigning reports whether this replica may yet win its last election.
func (ro *role) campaigning() bool {
	return ro.candidacy != nil && ro.now.Before(ro.candidacy.until)
}

// unsettled reports whether a replica may be taking this master's place, lease or no lease.
// Any news of a successor counts from the packet that brings it: its record, or only its claim.
func (ro *role) unsettled() bool {
	record := ro.records.own()
	return ro.recovery != nil || ro.pause != nil || record != nil && record.Master != ro.me.ID || slices.ContainsFunc(ro.members, ro.maySucceedMe)
}

func (ro *role) maySucceedMe(p *member) bool {
	return p.ConfigEpoch > ro.me.ConfigEpoch && p.ShardID == ro.me.ShardID && p.Is(cluster.Master) && p.claimed.Overlaps(ro.me.slots)
}

func (ro *role) noteGeneration() {
	if record := ro.records.own(); record != nil && record.Master == ro.me.ID {
		ro.past.generation, ro.past.record = record.Ballot.Generation, record
	}
}

// successorWasInSync reports whether whoever has replaced this master knows of all its slots that ever counted.
func (ro *role) successorWasInSync() bool {
	record := ro.records.own()
	return quorum.Guards(record) && record.Ballot.Generation == ro.past.generation
}

// keptItsCopy reports whether this node is sure to have all that it had as master.
func (ro *role) keptItsCopy() bool {
	return ro.past.record != nil && quorum.Admits(ro.past.record, ro.records.ownCopy())
}

func (ro *role) marks() bus.Marks {
	marks, standing := bus.IsTroupe|bus.KeepsRecords, ro.records.standing()
	if ro.env.Config.Standalone {
		marks |= bus.Standalone
	}
	if standing == msg.Excluded {
		// That need not last, and a master that hands over can wait for it.
		marks, standing = marks|bus.Excluded, msg.Unguarded
	}
	if ro.leadership.stalled {
		marks |= bus.Stalled
	}
	if ro.recovery != nil {
		marks |= bus.Recovering
		if ro.recovery.yielding {
			marks |= bus.Yielding
		}
	}
	if ro.me.Is(cluster.Replica) {
		r := ro.env.Replication()
		// The data plane speaks of the shard in the last view, which this node may just have left.
		left := ro.view != nil && ro.view.Myself().ShardID != ro.me.ShardID
		if r.Synced = r.Synced && !left; !r.Synced || r.Loading {
			marks |= bus.Unsynced
		}
		if ro.leaving || r.Objection(ro.env.Config, standing, ro.shardMaster(ro.me).marks&bus.Recovering != 0) != "" {
			marks |= bus.Unfit
		}
	}
	return marks
}

// followShard makes the register of the shard that this node is in now its own.
func (ro *role) followShard() {
	if ro.records.Join(ro.now, ro.me.ID, ro.me.ShardID) {
		ro.leadership = leadership{}
		ro.changed()
	}
}

// registerFor returns this shard's register, if the member needs it.
func (ro *role) registerFor(to *member) []bus.Register {
	own, master := ro.records.Own.Register, ro.shardMaster(ro.me)
	switch {
	case to.ShardID == ro.me.ShardID:
	case master != ro.me:
		// A voter may know better who is in sync than a replica whose master has gone.
		if master.healthy() && !ro.campaigning() {
			return nil
		}
	case !quorum.HasVoter(own.Record, to.ID) && sameMembers(to.recordSent, own.Record):
		return nil
	}
	to.recordSent = own.Record
	return []bus.Register{own}
}
