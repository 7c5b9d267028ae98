package planner

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/transport/bus"
)

var (
	oneShard  = cluster.Shape{Replicas: 2, Databases: 16}
	twoShards = cluster.Shape{Shards: 2, Replicas: 1, Databases: 1}
)

// empty returns nodes a, b, c and so on that have met and have no slots.
func empty(shape cluster.Shape, count int) (nodes []*cluster.Node) {
	for i := range count {
		id := string(rune('a' + i))
		nodes = append(nodes, &cluster.Node{
			ID: id, ShardID: id, Address: cluster.Address{IP: id, Port: 1}, Flags: cluster.Master | cluster.Troupe | cluster.Agrees,
			Profile: bus.Profile{Shape: shape, Place: bus.Place{Host: id, Priority: 100}, State: bus.InSync},
		})
	}
	return nodes
}

func follow(master *cluster.Node, replicas ...*cluster.Node) {
	for _, n := range replicas {
		n.Flags, n.MasterID, n.ShardID = n.Flags&^cluster.Master|cluster.Replica, master.ID, master.ShardID
	}
}

// standalone returns a shard of a, b and c, and a new node d.
func standalone() []*cluster.Node {
	nodes := empty(oneShard, 4)
	nodes[0].SlotCount = hashslot.Count
	follow(nodes[0], nodes[1], nodes[2])
	return nodes
}

// sharded returns the masters a and b, their replicas c and d, and a spare e.
func sharded() []*cluster.Node {
	nodes := empty(twoShards, 5)
	nodes[0].SlotCount, nodes[1].SlotCount = hashslot.Count/2, hashslot.Count/2
	follow(nodes[0], nodes[2])
	follow(nodes[1], nodes[3])
	return nodes
}

func viewOf(me int, nodes []*cluster.Node, silentSeeds ...string) *cluster.View {
	layout, next := cluster.Layout{Digest: 7, SilentSeeds: silentSeeds, Standalone: nodes[me].Shape.Shards == 0}, 0
	for _, n := range nodes {
		if layout.Nodes = append(layout.Nodes, new(*n)); n.OwnsSlots() {
			layout.Ranges = append(layout.Ranges, cluster.Range{First: next, Last: next + n.SlotCount - 1, Owner: n.ID})
			next += n.SlotCount
		}
	}
	layout.Nodes[me].Flags |= cluster.Myself
	return cluster.NewView(layout)
}

func next(view *cluster.View) Step {
	return Next(view, Facts{LongDead: (*cluster.Node).IsGone})
}

func TestOneNodeFounds(t *testing.T) {
	nodes := empty(oneShard, 3)
	assert.Equal(t, msg.Found{}, next(viewOf(0, nodes)).Change)
	assert.Len(t, next(viewOf(0, nodes)).Needs, 3)
	assert.Nil(t, next(viewOf(1, nodes)).Change)

	nodes[2].State |= bus.HasKeys
	assert.Equal(t, msg.Found{}, next(viewOf(2, nodes)).Change, "the one with data")
	assert.Nil(t, next(viewOf(0, nodes)).Change)
}

func TestNoNodeFoundsWhileAClusterOrOtherDataMayExist(t *testing.T) {
	for reason, spoil := range map[string]func(b, c *cluster.Node){
		"b:1 does not answer":                    func(b, _ *cluster.Node) { b.Flags |= cluster.Suspected },
		"c:1 has no cluster-shards":              func(_, c *cluster.Node) { c.Shape = cluster.Shape{} },
		"b:1 has cluster-shards 4":               func(b, _ *cluster.Node) { b.Shape.Shards = 4 },
		"b:1 and c:1 both hold keys":             func(b, c *cluster.Node) { b.State, c.State = bus.HasKeys, bus.HasKeys },
		"3 of the 4 nodes have met":              func(b, _ *cluster.Node) { b.Flags = cluster.Handshake },
		"a shard whose master has yet to answer": func(b, c *cluster.Node) { b.Flags, c.Flags = cluster.Replica, cluster.NoAddress },
	} {
		nodes := empty(twoShards, 4)
		spoil(nodes[1], nodes[2])
		step := next(viewOf(0, nodes))
		assert.Nil(t, step.Change, reason)
		assert.Contains(t, step.Waits, reason)
	}
	assert.Equal(t, Step{Waits: "no node has answered at e:1"}, next(viewOf(0, empty(twoShards, 4), "e:1")))
}

func TestANewNodeJoinsAShardUnlessThatWouldCostItsKeys(t *testing.T) {
	nodes := standalone()
	assert.Equal(t, msg.Join{Master: "a"}, next(viewOf(3, nodes)).Change)
	assert.Zero(t, next(viewOf(1, nodes)))

	nodes[3].State |= bus.HasKeys
	assert.Contains(t, next(viewOf(3, nodes)).Waits, "this node holds keys")
	nodes[3].Shape.Databases = 2
	assert.Contains(t, next(viewOf(3, nodes)).Waits, "databases 2")
}

func TestASpareTakesADeadReplicasPlaceWhileTheClusterIsCalm(t *testing.T) {
	short := func() []*cluster.Node {
		nodes := sharded()
		nodes[3].Flags |= cluster.Failed
		return nodes
	}
	assert.Zero(t, next(viewOf(4, sharded())))
	assert.Equal(t, msg.Join{Master: "b"}, next(viewOf(4, short())).Change)

	for reason, spoil := range map[string]func(a, c, e *cluster.Node){
		"the master a:1 has failed":    func(a, _, _ *cluster.Node) { a.Flags |= cluster.Failed },
		"a:1 does not answer":          func(a, _, _ *cluster.Node) { a.Flags |= cluster.Suspected },
		"a:1 has yet to learn":         func(a, _, _ *cluster.Node) { a.Flags |= cluster.Waiting },
		"some slots have no owner":     func(a, _, _ *cluster.Node) { a.SlotCount-- },
		"changing hands on a:1":        func(a, _, _ *cluster.Node) { a.State |= bus.Moving },
		"e:1 holds keys of no shard":   func(_, _, e *cluster.Node) { e.State |= bus.HasKeys },
		"but e:1 has cluster-shards 3": func(_, _, e *cluster.Node) { e.Shape.Shards = 3 },
	} {
		nodes := short()
		spoil(nodes[0], nodes[2], nodes[4])
		step := next(viewOf(4, nodes))
		assert.Nil(t, step.Change, reason)
		assert.Contains(t, step.Doing+step.Waits, reason)
	}
}

func TestNoNodeIsForgottenWhileAnythingDependsOnIt(t *testing.T) {
	replaced := func() []*cluster.Node {
		nodes := sharded()
		follow(nodes[1], nodes[4])
		nodes[3].Flags |= cluster.Failed
		return nodes
	}
	assert.Equal(t, msg.Retire{Peer: "d"}, next(viewOf(0, replaced())).Change)
	unknownToMasters := replaced()
	unknownToMasters[3].Flags ^= cluster.Failed | cluster.Suspected
	assert.Equal(t, msg.Retire{Peer: "d"}, next(viewOf(4, unknownToMasters)).Change)
	for reason, spoil := range map[string]func(b, e *cluster.Node){
		"its successor lags":       func(_, e *cluster.Node) { e.State = 0 },
		"a record still names it":  func(b, _ *cluster.Node) { b.State |= bus.NamesDead },
		"its master is dead too":   func(b, _ *cluster.Node) { b.Flags |= cluster.Failed },
		"its successor is as dead": func(_, e *cluster.Node) { e.Flags |= cluster.Failed },
	} {
		nodes := replaced()
		spoil(nodes[1], nodes[4])
		assert.Nil(t, next(viewOf(0, nodes)).Change, reason)
	}
}

// run is a machine on a virtual clock.
type run struct {
	*Machine
	now time.Time
}

func start() *run {
	config := msg.Config{ForgetAfter: time.Minute, NodeTimeout: 10 * time.Second, SlotsPerMove: 100}
	return &run{New(msg.Env{Config: config, Log: hclog.NewNullLogger(), HasKeys: func() bool { return true }}), time.Unix(1, 0)}
}

// after returns the effects of a message, but for what is only shown.
func (r *run) after(wait time.Duration, in msg.Message) []msg.Effect {
	r.now = r.now.Add(wait)
	r.Step(r.now, in)
	effects, _ := r.Flush(r.now)
	return slices.DeleteFunc(effects, func(e msg.Effect) bool { _, shows := e.(msg.Activity); return shows })
}

func TestADeadNodeIsForgottenInTime(t *testing.T) {
	r, nodes := start(), standalone()
	nodes[3].Flags = cluster.Replica | cluster.Failed
	assert.Empty(t, r.after(0, msg.Viewed{View: viewOf(0, nodes)}))
	assert.Empty(t, r.after(59*time.Second, msg.Viewed{View: viewOf(0, nodes)}))
	effects := r.after(time.Second, msg.Viewed{View: viewOf(0, nodes)})
	require.Len(t, effects, 1)
	assert.Equal(t, msg.Retire{Peer: "d"}, effects[0].(msg.Tell).Message.(msg.Planned).Change)
}

func TestAStepWaitsForAFailureToLastAndForAllToAgree(t *testing.T) {
	r, nodes := start(), sharded()
	nodes[3].Flags |= cluster.Failed
	nodes[0].Flags &^= cluster.Agrees
	assert.Empty(t, r.after(0, msg.Viewed{View: viewOf(4, nodes)}))
	assert.Equal(t, "d:1 has just failed, and may be back soon", r.shown.Waits)
	assert.Equal(t, []msg.Effect{msg.Tell{To: msg.Topology, Message: msg.Probe{Peer: "a"}}}, r.after(10*time.Second, msg.Viewed{View: viewOf(4, nodes)}))

	nodes[0].Flags |= cluster.Agrees
	join := msg.Planned{Digest: 7, Change: msg.Join{Master: "b"}, Reason: "e:1 becomes a replica of b:1, whose shard lacks a copy"}
	assert.Equal(t, []msg.Effect{msg.Tell{To: msg.Topology, Message: join}}, r.after(0, msg.Viewed{View: viewOf(4, nodes)}))
	assert.Empty(t, r.after(0, msg.Viewed{View: viewOf(4, nodes)}), "once is enough for now")
}

func TestSlotsMoveABatchAtATimeAndAFailureIsShown(t *testing.T) {
	r, nodes := start(), sharded()
	nodes[0].SlotCount, nodes[1].SlotCount = hashslot.Count, 0
	view, batch := msg.Viewed{View: viewOf(0, nodes)}, new(cluster.SlotSet)
	batch.AddRange(8192, 8291)
	move := []msg.Effect{msg.MoveSlots{Slots: batch, Target: "b"}}
	assert.Equal(t, move, r.after(0, view))
	assert.Empty(t, r.after(time.Hour, view))
	assert.Empty(t, r.after(0, msg.Moved{Err: errors.New("no room")}))
	assert.Equal(t, "the last move failed: no room", r.shown.Waits)
	assert.Equal(t, move, r.after(time.Second, view))
}
