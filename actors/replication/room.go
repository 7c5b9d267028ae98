package replication

import (
	"context"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

// oldData is what a replica holds while it loads a snapshot beside it.
type oldData struct {
	*Replication
	// size is 0 once it has been dropped. room is what memory had left when the snapshot began.
	size, room int64
	ofShard    bool
	warned     bool
}

func (r *Replication) measureOldData() *oldData {
	old, view := &oldData{Replication: r, room: r.Room()}, r.Data.View()
	for slot := range hashslot.Count {
		if totals := r.Data.Slots.Store.Totals(slot); totals.Keys > 0 {
			old.size, old.ofShard = old.size+totals.Bytes, old.ofShard || view.ShardOwns(slot)
		}
	}
	return old
}

// makeRoom drops the old data if the new would not fit beside it, unless the shard
// depends on it. The new is taken to be as large as the old until it proves larger.
func (o *oldData) makeRoom(ctx context.Context) error {
	loaded := o.Data.Used() - o.Data.Slots.Overhead() - o.size
	// The allocator takes more than it hands out.
	if need := max(o.size, loaded); o.size == 0 || need+need/4 <= o.room {
		return nil
	}
	if !o.giveUp(ctx) {
		if !o.warned {
			o.Logger.Warn("memory may not hold the master's snapshot beside the old data, which stays because the shard has no other replica's copy",
				"old_bytes", o.size, "free_bytes", o.room)
		}
		o.warned = true
		return nil
	}
	o.Logger.Warn("dropping the old data, since memory would not hold the master's snapshot beside it", "old_bytes", o.size, "free_bytes", o.room)
	o.size = 0
	// At offset 0, the files do not pass for a copy after a restart.
	return o.replaceData(ctx, o.Data.Exec.NewRunner(exec.Client{}), o.Data.Snapshots.Empty(), commitlog.NewID(), 0)
}

// giveUp ends this node's standing as a copy, if the shard can spare it. It does so under the
// lock, so an election has either begun, which the view shows, or will find this node unfit.
func (o *oldData) giveUp(ctx context.Context) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if ctx.Err() != nil || o.ofShard && !isSpareCopy(o.Data.View()) {
		return false
	}
	o.setWhole(false, "")
	return true
}

// isSpareCopy reports whether this replica's master and some other replica hold the shard's data.
// Of replicas that may all be syncing, the one with the lowest id is no spare.
func isSpareCopy(view *cluster.View) bool {
	const absent = cluster.Suspected | cluster.Failed | cluster.Unsynced
	me, master := view.Myself(), view.MyMaster()
	if master == nil || master.Is(absent) || me.Is(cluster.InSync) {
		return false
	}
	return slices.ContainsFunc(view.Replicas(master.ID), func(other *cluster.Node) bool {
		return !other.Is(absent) && (other.Is(cluster.InSync) || other.ID < me.ID)
	})
}
