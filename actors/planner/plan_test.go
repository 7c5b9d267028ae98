package planner

import (
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

var shape = cluster.Shape{Replicas: 2, Databases: 16}

// empty returns nodes a, b, c and so on that have met and have no slots.
func empty(count int) (nodes []*cluster.Node) {
	for i := range count {
		id := string(rune('a' + i))
		nodes = append(nodes, &cluster.Node{
			ID: id, ShardID: id, Address: cluster.Address{IP: id, BusPort: 1}, Flags: cluster.Master | cluster.Agrees, Shape: shape,
		})
	}
	return nodes
}

// formed returns a shard in which a is the master, and the first three nodes are in sync and vote.
func formed(count int) []*cluster.Node {
	nodes := empty(count)
	for i, n := range nodes[:3] {
		if n.Flags, n.ShardID = cluster.InSync|cluster.Voter|cluster.Master, "a"; i > 0 {
			n.Flags, n.MasterID = n.Flags^cluster.Master|cluster.Replica, "a"
		}
	}
	nodes[0].SlotCount = hashslot.Count
	return nodes
}

func viewOf(me int, nodes []*cluster.Node, silentSeeds ...string) *cluster.View {
	layout := cluster.Layout{Roster: 7, SilentSeeds: silentSeeds}
	for _, n := range nodes {
		if layout.Nodes = append(layout.Nodes, new(*n)); n.OwnsSlots() {
			layout.Ranges = []cluster.Range{{Last: hashslot.Count - 1, Owner: n.ID}}
		}
	}
	layout.Nodes[me].Flags |= cluster.Myself
	return cluster.NewView(layout)
}

func next(view *cluster.View) Step {
	return Next(view, func(n *cluster.Node) bool { return n.Is(cluster.Failed) })
}

func TestOneNodeFoundsTheShard(t *testing.T) {
	nodes, found := empty(3), Step{Proposal: msg.Found{Roster: 7}}
	assert.Equal(t, found, next(viewOf(0, nodes)))
	assert.Nil(t, next(viewOf(1, nodes)).Proposal)

	nodes[2].Flags |= cluster.HasKeys
	assert.Equal(t, found, next(viewOf(2, nodes)), "the one with data")
	assert.Nil(t, next(viewOf(0, nodes)).Proposal)
}

func TestNoNodeFoundsWhileAShardOrOtherDataMayExist(t *testing.T) {
	for reason, spoil := range map[string]func(b, c *cluster.Node){
		"the node b at b:1 does not answer":      func(b, _ *cluster.Node) { b.Flags |= cluster.Suspected },
		"the node c at c:1 does not answer":      func(_, c *cluster.Node) { c.Shape = cluster.Shape{} },
		"but the one at b:1 has 4 and 16":        func(b, _ *cluster.Node) { b.Shape.Replicas = 4 },
		"b:1 and c:1 both hold keys":             func(b, c *cluster.Node) { b.Flags, c.Flags = b.Flags|cluster.HasKeys, c.Flags|cluster.HasKeys },
		"have yet to agree":                      func(b, _ *cluster.Node) { b.Flags &^= cluster.Agrees },
		"2 of the shard's 3 nodes have met":      func(b, _ *cluster.Node) { b.Flags = cluster.Handshake },
		"a shard whose master has yet to answer": func(b, c *cluster.Node) { b.Flags, c.Flags = cluster.Replica, cluster.NoAddress },
	} {
		nodes := empty(3)
		spoil(nodes[1], nodes[2])
		step := next(viewOf(0, nodes))
		assert.Nil(t, step.Proposal, reason)
		assert.Contains(t, step.Waits, reason)
	}
	assert.Equal(t, Step{Waits: "no node has answered at d:1"}, next(viewOf(0, empty(3), "d:1")))
}

func TestANewNodeJoinsUnlessThatWouldCostItsKeys(t *testing.T) {
	nodes := formed(4)
	assert.Equal(t, Step{Proposal: msg.Join{Master: "a"}}, next(viewOf(3, nodes)))
	assert.Zero(t, next(viewOf(1, nodes)))

	nodes[3].Flags |= cluster.HasKeys
	assert.Contains(t, next(viewOf(3, nodes)).Waits, "this node holds keys")
	nodes[3].Shape.Databases = 2
	assert.Contains(t, next(viewOf(3, nodes)).Waits, "databases 2")
}

func TestADeadNodeIsForgottenInTimeIfItHasBeenReplaced(t *testing.T) {
	m, now := New(msg.Env{Config: msg.Config{ForgetAfter: time.Minute}, Log: hclog.NewNullLogger()}), time.Unix(1, 0)
	after := func(wait time.Duration, nodes []*cluster.Node) []msg.Effect {
		now = now.Add(wait)
		m.Step(now, msg.Viewed{View: viewOf(0, nodes)})
		effects, _ := m.Flush(now)
		return effects
	}
	nodes := formed(4)
	nodes[3].Flags = cluster.Replica | cluster.Failed
	assert.Empty(t, after(0, nodes))
	assert.Empty(t, after(59*time.Second, nodes))

	nodes[2].Flags &^= cluster.InSync
	assert.Empty(t, after(time.Second, nodes), "the shard is short of a copy")
	nodes[2].Flags |= cluster.InSync
	effects := after(0, nodes)
	require.Len(t, effects, 1)
	assert.Equal(t, "d", effects[0].(msg.Tell).Message.(msg.Retire).Peer)
}
