// Package standalone takes topology's place in a node with cluster-enabled no.
//
// It is a pure machine with no bus and no file. Its views give every slot to this
// node, or to the server that REPLICAOF names, so the data plane works as in a
// cluster of one shard. Nobody can replace its master, whose leases never end.
package standalone

import (
	"errors"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

const forever = 100 * 365 * 24 * time.Hour

// ErrNoCluster is the answer to what only a member of a cluster can do.
var ErrNoCluster = errors.New("ERR This instance has cluster support disabled")

// Machine implements msg.Machine.
type Machine struct {
	env  msg.Env
	out  msg.Outbox
	id   string
	view *cluster.View
	// tenures counts the times that this node has become master. leading tells whether the last goes on.
	tenures          int
	started, leading bool
}

// New returns a machine whose view follows the configuration.
func New(env msg.Env) *Machine {
	m := &Machine{env: env, id: env.RandomID()}
	m.view = m.buildView()
	return m
}

// View returns the latest view.
func (m *Machine) View() *cluster.View { return m.view }

// Step implements msg.Machine.
func (m *Machine) Step(now time.Time, in msg.Message) {
	if !m.started {
		m.started = true
		m.out.Add(msg.Lease{Until: now.Add(forever), Unreplaced: now.Add(forever)})
	}
	switch in := in.(type) {
	case msg.Configure:
		m.env.Config = in.Config
		m.view = m.buildView()
		m.out.Add(msg.Show{View: m.view})
		m.tellLeadership()
	case msg.Request:
		m.out.Add(msg.Reply{To: in.ReplyTo, Result: m.answer(in.Command)})
	}
}

// Flush implements msg.Machine. Nothing falls due with time.
func (m *Machine) Flush(now time.Time) ([]msg.Effect, time.Time) {
	effects, _ := m.out.Drain()
	return effects, now.Add(time.Hour)
}

func (m *Machine) answer(command msg.Command) msg.Result {
	switch command.(type) {
	case msg.Inspect:
		return msg.Result{Report: &msg.Report{View: m.view}}
	case msg.SaveConfig, msg.AwaitReplicas, msg.Handover, msg.Stay:
		return msg.Result{}
	}
	return msg.Result{Err: ErrNoCluster}
}

func (m *Machine) tellLeadership() {
	isMaster := m.view.MyMaster() == nil
	if isMaster == m.leading {
		return
	}
	var leadership msg.Leadership
	if m.leading = isMaster; isMaster {
		m.tenures++
		leadership.Tenure = m.tenures
	}
	m.out.Tell(msg.InSync, leadership)
}

func (m *Machine) buildView() *cluster.View {
	config := m.env.Config
	me := &cluster.Node{ID: m.id, ShardID: m.id, Address: config.Announce, Endpoint: config.Announce.IP, Flags: cluster.Myself | cluster.Troupe}
	layout, owner := cluster.Layout{Nodes: []*cluster.Node{me}, Up: true, Standalone: true, Alone: true}, me
	if master := config.ReplicaOf; master.IP == "" {
		me.Flags |= cluster.Master | cluster.InSync
		layout.Promise.State = cluster.PromiseOn
	} else {
		owner = &cluster.Node{ID: master.ClientAddr(false), ShardID: m.id, Address: master, Endpoint: master.IP, Flags: cluster.Master | cluster.Foreign}
		me.Flags, me.MasterID = me.Flags|cluster.Replica, owner.ID
		layout.Nodes, layout.Promise = append(layout.Nodes, owner), cluster.AsynchronousPromise()
	}
	owner.SlotCount, layout.Ranges = hashslot.Count, []cluster.Range{{Last: hashslot.Count - 1, Owner: owner.ID}}
	return cluster.NewView(layout)
}
