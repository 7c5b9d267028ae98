package replication

import (
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/engine"
	"github.com/troupekv/troupe/actors/msg"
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
	// diverged tells that the stream could not be applied, so only a full sync will do.
	diverged bool
	// downSince is when the link was last known to work.
	downSince time.Time
}

// OnView follows a change of role or master. It does not block. Writes stay
// closed until the change is through, so a promoted replica takes none while
// its old master's stream is still being applied.
func (r *Replication) OnView(old, next *cluster.View) {
	if r.source(old) == r.source(next) {
		return
	}
	r.mu.Lock()
	if old.Myself().MasterID != next.Myself().MasterID {
		r.standing.whole = r.standing.whole && staysInShard(old, next)
	}
	if r.link != nil {
		r.link.cancel(errRoleChanged)
	}
	r.mu.Unlock()
	r.mailbox.PostUserMessage(roleChanged{old, next, r.Engine.Gate.Close(commitlog.Writes)})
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
	r.dropFeeds()
	// Writes that were routed by the old view must be in the stream before its offset is used.
	r.Engine.Gate.Drain()
	switch me := next.Myself(); {
	case me.Is(cluster.Replica):
		r.follow(next.MyMaster())
	case me.SlotCount == 0 && len(next.Nodes()) == 1:
		r.forgetData()
	default:
		r.Engine.Stream.Branch(commitlog.NewID())
		history, offset := r.Engine.Stream.Position()
		r.Logger.Info("now a master", "replaces", old.Myself().MasterID, "offset", offset, "history", history.ID)
	}
	r.askedUpTo.Store(0)
	_ = r.reviewRefusals()
}

func (r *Replication) forgetData() {
	r.Logger.Info("dropping all data", "reason", "this replica was reset")
	r.runner.Begin()
	if err := r.Engine.Empty().Commit(r.runner, func() { r.Engine.Stream.Restart(commitlog.NewID(), 0) }); err != nil {
		r.Engine.Fatal(err)
	}
	_ = r.runner.End() // It has no replies to hold back.
}

// Standing tells the control plane where this node is in its shard's history. It does not block.
func (r *Replication) Standing() msg.Replication {
	history, offset := r.Engine.Stream.Position()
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
	case r.link != nil && r.link.state() == linkUp:
		if silence := r.link.silence(); silence > r.settings.pingPeriod()+time.Second {
			return silence
		}
		return 0
	case r.standing.downSince.IsZero():
		return neverLinked
	}
	return time.Since(r.standing.downSince)
}

// reviewRefusals applies min-replicas-to-write and replica-serve-stale-data. It never fails.
func (r *Replication) reviewRefusals() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var tooFew, stale error
	if !r.Engine.IsReplica() {
		if r.settings.maxLag.Get() > 0 && r.goodReplicas() < r.settings.minReplicas.Get() {
			tooFew = errTooFewReplicas
		}
	} else if !r.settings.serveStale.Get() && (r.link == nil || r.link.state() != linkUp) {
		stale = errMasterDown
	}
	r.Engine.Refuse(engine.TooFewReplicas, tooFew)
	r.Engine.Refuse(engine.Stale, stale)
	return nil
}

// goodReplicas counts those that have reported recently. The caller holds the lock.
func (r *Replication) goodReplicas() (good int64) {
	for _, f := range r.feeds {
		if f.online && int64(time.Since(f.heard)/time.Second) <= r.settings.maxLag.Get() {
			good++
		}
	}
	return good
}
