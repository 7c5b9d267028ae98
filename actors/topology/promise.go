package topology

import (
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// usualWait is ample for the waits of a failover or a restart, which are not worth a warning.
const usualWait = time.Second

// wait is a time in which the shard does not serve.
type wait struct {
	since time.Time
	// logged holds the nodes that the log has named.
	logged string
}

// markShards sets the flags that show how each shard keeps the promise.
func (pr *presenter) markShards() {
	mixed, l := pr.foreignVoter() != nil, &pr.role.leadership
	pr.me.marks = pr.role.marks()
	for _, p := range pr.members {
		record := pr.records.Record(p.ShardID)
		guarded := quorum.Guards(record) && !mixed
		inSync := guarded && quorum.Names(record, p.ID) && p.marks&bus.Excluded == 0
		if l.leading && p.ShardID == pr.me.ShardID {
			// The master alone knows which records are saved.
			guarded = l.inSyncEpoch != 0
			inSync = guarded && (p == pr.me || inSync && quorum.Among(l.saved.Members, p.ID))
		}
		pr.setFlag(p, cluster.InSync, inSync)
		pr.setFlag(p, cluster.Unsynced, p.unsynced())
		pr.setFlag(p, cluster.Unguarded, p.Is(cluster.Master) && !guarded)
		pr.setFlag(p, cluster.Waiting, p.Is(cluster.Master) && p.marks&(bus.Recovering|bus.Stalled) != 0)
		switch p.LinkKey = (cluster.LinkKey{}); {
		case p.MasterID == pr.me.ID:
			p.LinkKey = p.issuedKey
		case p.ID == pr.me.MasterID && !p.Is(cluster.Foreign):
			p.LinkKey = p.receivedKey
		}
	}
}

// ownPromise returns the state of this node's shard. The flags must be up to date.
func (pr *presenter) ownPromise() cluster.Promise {
	waiting := func(reason string, nodes []string) cluster.Promise {
		return cluster.Promise{State: cluster.PromiseWaiting, Reason: reason, WaitingFor: nodes}
	}
	master, l := pr.shardMaster(pr.me), &pr.role.leadership
	switch {
	case pr.role.recovery != nil:
		return waiting(pr.role.recovery.reason, pr.role.recovery.waitingFor)
	case l.stalled:
		return waiting("a majority of the shard's voters must agree before this master goes on without a replica", pr.records.Own.Awaited())
	case master.Is(cluster.Unguarded):
		return cluster.Promise{State: cluster.PromiseOff, Reason: pr.whyUnguarded(master)}
	case master.Is(cluster.Failed|cluster.Waiting) && quorum.Guards(pr.records.own()):
		if voters := pr.records.own().Voters; !quorum.Majority(voters, pr.present) {
			return waiting("the master does not serve, and a majority of the shard's voters must agree before a replica takes over",
				slices.DeleteFunc(slices.Clone(voters), pr.present))
		}
		return waiting("the master does not serve, and no in-sync replica has taken over", pr.absentMembers())
	}
	return cluster.Promise{State: cluster.PromiseOn, Voters: l.voters}
}

func (pr *presenter) whyUnguarded(master *member) string {
	switch off := pr.records.whyOff(); {
	case off != "" && (master == pr.me || pr.foreignVoter() != nil):
		return off
	case master == pr.me || pr.records.own() == nil:
		return "the shard's in-sync set has yet to be saved"
	}
	return "the master keeps no in-sync set, as with replica-ack none"
}

func (pr *presenter) present(id string) bool {
	p := pr.known(id)
	return p != nil && p.healthy()
}

func (pr *presenter) absentMembers() (absent []string) {
	for _, named := range pr.records.own().Members {
		if !pr.present(named.Node) {
			absent = append(absent, named.Node)
		}
	}
	return absent
}

// reportWait tells the operator, once, for whom the shard waits and how to end that.
func (pr *presenter) reportWait() {
	promise := pr.view.Promise()
	nodes := strings.Join(promise.WaitingFor, ",")
	switch {
	case promise.State != cluster.PromiseWaiting:
		pr.wait = wait{}
	case pr.wait.since.IsZero():
		pr.wait.since = pr.now
	case nodes != "" && nodes != pr.wait.logged && pr.now.Sub(pr.wait.since) > usualWait:
		pr.wait.logged = nodes
		pr.env.Log.Warn("this shard waits, so that no reply is undone; to go on with this node's data and accept the loss, send it "+cluster.AcceptLoss,
			"waiting_for", nodes, "reason", promise.Reason)
	}
}
