package replication

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/plugins"
)

const (
	errTooFewReplicas plugins.Error = "NOREPLICAS Not enough good replicas to write."
	errMasterDown     plugins.Error = "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."

	// neverLinked is the age of a link that has not been up since the node started.
	neverLinked = 10 * 365 * 24 * time.Hour
)

// standing is how far a replica can be trusted to replace its master.
type standing struct {
	// whole tells that the data is a full copy of the shard, as of some time.
	whole bool
	// downSince is when the link was last known to work.
	downSince time.Time
}

// setWhole says whether the data is a full copy of a master's shard. The caller holds the lock.
func (r *Replication) setWhole(whole bool, master string) {
	r.standing.whole = whole
	r.Data.Exec.SetCopyOf(either(whole, master, ""))
}

// OnView follows a change of role or master. It does not block. Writes stay
// closed until the change is through, so a promoted replica takes none while
// its old master's stream is still being applied.
func (r *Replication) OnView(old, next *cluster.View) {
	if next.Recovering() && !old.Recovering() {
		r.mailbox.PostUserMessage(stopFeeding{errRecovering})
	}
	if r.source(old) == r.source(next) {
		r.noticeKey(old.MyMaster(), next.MyMaster())
		r.reviewRefusals()
		return
	}
	// Not in the actor's turn, which may come only after the node has begun its next tenure.
	if next.Myself().Is(cluster.Replica) {
		r.Data.Watermark.EndTenure()
	}
	r.mu.Lock()
	if old.Myself().MasterID != next.Myself().MasterID {
		r.setWhole(r.standing.whole && staysInShard(old, next), next.Myself().MasterID)
	}
	if r.link != nil {
		r.link.cancel(errRoleChanged)
	}
	r.mu.Unlock()
	r.mailbox.PostUserMessage(roleChanged{old, next, r.Data.Gate.Close(commitlog.Writes)})
}

// noticeKey has the link start over when there is a new way for the master to prove itself.
func (r *Replication) noticeKey(was, is *cluster.Node) {
	if is == nil || was.LinkKey == is.LinkKey && was.Is(cluster.Foreign) == is.Is(cluster.Foreign) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, heard := keyOf(is); heard && r.link != nil && r.link.restart != nil {
		r.link.restart(errNewKey)
	}
}

// source names where a view has this node's writes come from.
func (r *Replication) source(view *cluster.View) [2]string {
	if master := view.MyMaster(); master != nil {
		return [2]string{master.ID, r.MasterAddr(master)}
	}
	if view.Myself().Is(cluster.Replica) {
		return [2]string{"unknown"}
	}
	return [2]string{}
}

// staysInShard reports whether a replica's new master has taken the place of its old one.
func staysInShard(old, next *cluster.View) bool {
	was, is := old.MyMaster(), next.MyMaster()
	if was == nil || is == nil {
		return false
	}
	before := old.Node(is.ID)
	return was.ShardID != "" && was.ShardID == is.ShardID || was.MasterID == is.ID || before != nil && before.MasterID == was.ID
}

func (r *Replication) changeRole(old, next *cluster.View) {
	r.unfollow()
	r.dropFeeds(errRoleChanged)
	// Writes that were routed by the old view must be in the stream before its offset is used.
	r.Data.Gate.Drain()
	switch me := next.Myself(); {
	case me.Is(cluster.Replica):
		r.follow(next.MyMaster())
	case me.SlotCount == 0 && me.ShardID != old.Myself().ShardID:
		r.forgetData()
	default:
		r.Data.Stream.Branch(commitlog.NewID())
		history, offset := r.Data.Stream.Position()
		r.Logger.Info("now a master", "replaces", old.Myself().MasterID, "offset", offset, "history", history.ID)
	}
	r.askedUpTo.Store(0)
	r.reviewRefusals()
}

func (r *Replication) forgetData() {
	r.Logger.Info("dropping all data", "reason", "this replica has left its shard")
	// The offset is kept, since the tenure that has just begun counts from it.
	if err := r.replaceData(context.Background(), r.runner, r.Data.Snapshots.Empty(), commitlog.NewID(), r.Data.Stream.Offset()); err != nil {
		r.Data.Exec.Fatal(err)
	}
}

// replaceData puts staged in place of the node's data. The node first takes a new copy id, and
// so leaves the in-sync set: after a crash halfway, it must not pass for the copy that it was.
// If ctx ends before the swap, the data stays: a replica that has been promoted leads from it.
func (r *Replication) replaceData(ctx context.Context, runner *exec.Runner, staged *snapshot.Staged, historyID string, offset int64) (err error) {
	if err := r.RenewCopy(); err != nil {
		staged.Discard()
		return fmt.Errorf("cannot save a new copy id: %w", err)
	}
	runner.Begin()
	runner.Exclusively(func() {
		if err = context.Cause(ctx); err != nil {
			staged.Discard()
			return
		}
		err = runner.Install(staged, func() {
			moves := offset != r.Data.Stream.Offset()
			if r.Data.Stream.Restart(historyID, offset); moves {
				r.Data.Watermark.EndTenure() // One that began during the swap counts from the old offset.
			}
			r.Data.Stream.SetDatabase(snapshot.StreamDatabase(staged.Aux))
			r.Data.Slots.SetUnplaced(cluster.UnpackSlots(staged.Aux[unplacedField]))
		})
	})
	return errors.Join(err, runner.End())
}

// Standing tells the control plane where this node is in its shard's history. It does not block.
func (r *Replication) Standing() msg.Replication {
	history, offset := r.Data.Stream.Position()
	r.mu.Lock()
	defer r.mu.Unlock()
	return msg.Replication{
		ID: history.ID, Offset: offset, PreviousID: history.PreviousID, PreviousOffset: history.PreviousOffset,
		Synced: r.standing.whole, LinkDown: r.linkDown(),
	}
}

// linkDown is how long the master has not been heard, beyond the pauses
// between its pings. The caller holds the lock.
func (r *Replication) linkDown() time.Duration {
	switch {
	case r.linkIsUp():
		if silence := r.link.silence(); silence > r.settings.pingPeriod()+time.Second {
			return silence
		}
		return 0
	case r.standing.downSince.IsZero():
		return neverLinked
	}
	return time.Since(r.standing.downSince)
}

// reviewRefusals applies min-replicas-to-write and replica-serve-stale-data. It also refuses
// the writes that a linked replica is too old to hold.
func (r *Replication) reviewRefusals() {
	r.mu.Lock()
	defer r.mu.Unlock()
	var tooFew, stale error
	if !r.Data.IsReplica() {
		if r.settings.maxLag.Get() > 0 && r.goodReplicas() < r.settings.minReplicas.Get() {
			tooFew = errTooFewReplicas
		}
	} else if !r.settings.serveStale.Get() && !r.linkIsUp() {
		stale = errMasterDown
	}
	r.Data.Exec.Refuse(exec.TooFewReplicas, tooFew)
	r.Data.Exec.Refuse(exec.Stale, stale)
	r.Data.Exec.Refuse(exec.OldReplica, r.replicaThat(syncKind.lacksFieldExpiry, "a field with an expiry, which needs Troupe 0.2, Valkey 9 or Redis 8"))
	r.Data.Exec.Refuse(exec.PlainStreamReplica, r.replicaThat(syncKind.lacksExtendedStreams, "what XNACK, XCFGSET or XADD IDMP leave, which needs Troupe 0.2 or Redis 8.8"))
	r.Data.Exec.Refuse(exec.OneDatabaseReplica, r.replicaThat(syncKind.lacksDatabases, "a database other than 0, which needs Troupe 0.2 or Valkey 9"))
}

// replicaThat names a replica that would garble some kind of data. The caller holds the lock.
func (r *Replication) replicaThat(lacks func(syncKind) bool, what string) error {
	for _, f := range r.feeds {
		if lacks(f.kind) {
			return fmt.Errorf("replica %s cannot hold %s", f.name(), what)
		}
	}
	return nil
}

// goodReplicas counts the in-sync replicas or, while the promise is off, those
// that have reported recently. The caller holds the lock.
func (r *Replication) goodReplicas() (good int64) {
	if view := r.Data.View(); promised(view) {
		_, replicas := members(view)
		return int64(replicas)
	}
	for _, f := range r.feeds {
		if f.online && int64(time.Since(f.heard)/time.Second) <= r.settings.maxLag.Get() {
			good++
		}
	}
	return good
}
