package topology

import (
	"strings"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/cluster/quorum"
	"github.com/troupekv/troupe/transport/bus"
)

// usualWait is ample for the waits of a failover or a restart, which are not worth a warning.
const usualWait = time.Second

// standing returns what the record says of this node's copy.
func (m *Machine) standing() msg.Standing {
	switch record := m.guardingRecord(m.me); {
	case record == nil:
		return msg.Unguarded
	case quorum.Admits(record, m.ownCopy()):
		return msg.Member
	}
	return msg.Excluded
}

// markShards sets the flags that show how each shard keeps the promise.
func (m *Machine) markShards() {
	mixed, l := m.foreignVoter() != nil, &m.leadership
	m.me.marks = m.ownMarks()
	for _, p := range m.members {
		record := m.registers.Record(p.ShardID)
		guarded := quorum.Guards(record) && !mixed
		inSync := guarded && quorum.Names(record, p.ID) && p.marks&bus.Excluded == 0
		if l.leading && p.ShardID == m.me.ShardID {
			// The master alone knows which records are saved.
			guarded = l.inSyncEpoch != 0
			inSync = guarded && (p == m.me || inSync && quorum.Among(l.saved.Members, p.ID))
		}
		m.setFlag(p, cluster.InSync, inSync)
		m.setFlag(p, cluster.Unsynced, p.unsynced())
		m.setFlag(p, cluster.Unguarded, p.Is(cluster.Master) && !guarded)
		m.setFlag(p, cluster.Waiting, p.Is(cluster.Master) && p.marks&(bus.Recovering|bus.Stalled) != 0)
		switch p.LinkKey = (cluster.LinkKey{}); {
		case p.MasterID == m.me.ID:
			p.LinkKey = p.issuedKey
		case p.ID == m.me.MasterID && !p.Is(cluster.Foreign):
			p.LinkKey = p.receivedKey
		}
	}
}

// ownPromise returns the state of this node's shard. The flags must be up to date.
func (m *Machine) ownPromise() cluster.Promise {
	waiting := func(reason string, nodes []string) cluster.Promise {
		return cluster.Promise{State: cluster.PromiseWaiting, Reason: reason, WaitingFor: nodes}
	}
	master, l := m.shardMaster(m.me), &m.leadership
	switch {
	case m.recovery != nil:
		return waiting(m.recovery.reason, m.recovery.waitingFor)
	case l.stalled:
		return waiting("a majority of the shard's voters must agree before this master goes on without a replica", m.registers.Own.Awaited())
	case master.Is(cluster.Unguarded):
		return cluster.Promise{State: cluster.PromiseOff, Reason: m.whyUnguarded(master)}
	case master.Is(cluster.Failed|cluster.Waiting) && quorum.Guards(m.ownRecord()):
		return waiting("the master does not serve, and no in-sync replica has taken over", m.absentMembers())
	}
	return cluster.Promise{State: cluster.PromiseOn}
}

func (m *Machine) whyUnguarded(master *member) string {
	switch off := m.whyOff(); {
	case off != "" && (master == m.me || m.foreignVoter() != nil):
		return off
	case master == m.me || m.ownRecord() == nil:
		return "the shard's in-sync set has yet to be saved"
	}
	return "the master keeps no in-sync set, as with replica-ack none"
}

func (m *Machine) absentMembers() (absent []string) {
	for _, named := range m.ownRecord().Members {
		if p := m.known(named.Node); p == nil || !p.healthy() {
			absent = append(absent, named.Node)
		}
	}
	return absent
}

// wait is a time in which the shard does not serve.
type wait struct {
	since time.Time
	// logged holds the nodes that the log has named.
	logged string
}

// reportWait tells the operator, once, for whom the shard waits and how to end that.
func (m *Machine) reportWait() {
	promise := m.view.Promise()
	nodes := strings.Join(promise.WaitingFor, ",")
	switch {
	case promise.State != cluster.PromiseWaiting:
		m.wait = wait{}
	case m.wait.since.IsZero():
		m.wait.since = m.now
	case nodes != "" && nodes != m.wait.logged && m.now.Sub(m.wait.since) > usualWait:
		m.wait.logged = nodes
		m.env.Log.Warn("this shard waits, so that no reply is undone; to go on with this node's data and accept the loss, send it "+cluster.AcceptLoss,
			"waiting_for", nodes, "reason", promise.Reason)
	}
}
