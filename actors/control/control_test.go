package control

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/election"
	"github.com/troupekv/troupe/actors/failure"
	"github.com/troupekv/troupe/actors/gossip"
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/actors/replication"
	"github.com/troupekv/troupe/actors/topology"
	"github.com/troupekv/troupe/transport"
	"github.com/troupekv/troupe/transport/membus"
)

// rig is a set of control planes on an in-memory bus, with no data.
type rig struct {
	t       *testing.T
	network membus.Network
	faults  *membus.Faults
	ports   int
}

type rigNode struct {
	*Plane
	opts      Options
	fatal     chan error
	onView    func()
	published atomic.Int64
	disorder  atomic.Bool
	plugin    chan string
	gaps      atomic.Int64
}

func (n *rigNode) Replication() Replication        { return Replication{Synced: true} }
func (n *rigNode) OnView(_, _ *cluster.View)       { n.onView() }
func (n *rigNode) PauseWrites(drained func(int64)) { drained(0) }
func (n *rigNode) ResumeWrites()                   {}

func newRig(t *testing.T) *rig { return &rig{t: t, faults: membus.NewFaults(1)} }

func (r *rig) prepare(dir string) *rigNode {
	r.ports++
	n := &rigNode{fatal: make(chan error, 1), onView: func() {}, plugin: make(chan string, 1)}
	addr, settings := fmt.Sprintf("127.0.0.1:%d", 17000+r.ports), NewSettings()
	require.NoError(r.t, settings.LinkSendBufferLimit.Set("1mb"))
	limit := transport.Options{QueueLimit: settings.LinkSendBufferLimit.Get}
	n.opts = Options{
		Settings: settings, Logger: hclog.NewNullLogger(), Dir: dir, Port: 7000 + r.ports, BusPort: 17000 + r.ports,
		Transport: r.faults.Wrap(addr, r.network.New(limit), limit), BusAddrs: []string{addr},
		Data: n, Fatal: func(err error) { n.fatal <- err },
		NewTopology: newTopology, NewMachine: newMachine, Workers: workers.New(func(err error) { n.fatal <- err }),
	}
	return n
}

func (r *rig) start(n *rigNode) *rigNode {
	var err error
	n.Plane, err = Open(n.opts)
	require.NoError(r.t, err)
	n.OnPublish(func(m Message) {
		if string(m.Channel) != strconv.FormatInt(n.published.Add(1), 10) {
			n.disorder.Store(true)
		}
	})
	n.OnGap(func(Gap) { n.gaps.Add(1) })
	n.OnPlugin(func(from, plugin string, payload []byte) { n.plugin <- from + " " + plugin + " " + string(payload) })
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	spawned := make(chan error)
	system.Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if _, ok := ctx.Message().(*actor.Started); ok {
			spawned <- n.Spawn(ctx)
		}
	}))
	r.t.Cleanup(func() { n.Close(); system.Shutdown() })
	require.NoError(r.t, <-spawned)
	return n
}

func (r *rig) mesh(size int) (nodes []*rigNode) {
	for range size {
		nodes = append(nodes, r.start(r.prepare(r.t.TempDir())))
	}
	for _, n := range nodes[1:] {
		require.NoError(r.t, n.ask(msg.Meet{Address: cluster.Address{IP: "127.0.0.1", BusPort: nodes[0].opts.BusPort}}).Err)
	}
	for _, n := range nodes {
		for _, other := range nodes {
			r.eventually(func() bool {
				seen := n.View().Node(other.View().Myself().ID)
				return seen != nil && seen.Is(cluster.Troupe) && len(*n.bus.routes.Load()) == size-1
			})
		}
	}
	return nodes
}

func (r *rig) eventually(done func() bool) {
	r.t.Helper()
	require.Eventually(r.t, done, 30*time.Second, time.Millisecond)
}

func TestADirTakesOneNodeAtATimeAndKeepsItsID(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	first := r.start(r.prepare(dir))
	_, err := Open(r.prepare(dir).opts)
	require.ErrorContains(t, err, "already used by another node")
	first.Close()
	require.Equal(t, first.View().Myself().ID, r.start(r.prepare(dir)).View().Myself().ID)
}

func TestADamagedFileIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "nodes.conf")
	require.NoError(t, os.WriteFile(path, []byte("not a node\n"), 0o600))
	_, err := Open(newRig(t).prepare(dir).opts)
	require.EqualError(t, err, "the cluster configuration "+path+" is damaged: line 1: a node needs 8 fields, not 3")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "not a node\n", string(text))
}

func TestAFailedSaveStopsTheNodeBeforeTheChangeShows(t *testing.T) {
	r, dir := newRig(t), t.TempDir()
	n := r.start(r.prepare(dir))
	require.True(t, n.LeaseValid(time.Now()))
	require.NoError(t, os.RemoveAll(dir))
	require.Error(t, n.ask(msg.BumpEpoch{}).Err)
	require.ErrorContains(t, <-n.fatal, "cannot save the cluster configuration")
	require.Zero(t, n.View().CurrentEpoch())
	require.False(t, n.LeaseValid(time.Now()))
}

func TestAPanicInTopologyStopsTheNode(t *testing.T) {
	r := newRig(t)
	var armed atomic.Bool
	n := r.prepare(t.TempDir())
	n.onView = func() {
		if armed.Load() {
			panic("boom")
		}
	}
	r.start(n)
	armed.Store(true)
	require.Error(t, n.ask(msg.BumpEpoch{}).Err)
	require.ErrorContains(t, <-n.fatal, "topology panicked: boom")
}

func TestTheOtherActorsRestartAfterAPanic(t *testing.T) {
	r := newRig(t)
	n := r.mesh(2)
	for _, role := range []msg.Role{msg.Gossip, msg.Failure, msg.Election} {
		n[0].tell(role, msg.Viewed{})
	}
	require.NoError(t, n[0].askOf(t.Context(), msg.Failure, msg.CountReports{}).Err)
	n[1].Close()
	r.eventually(func() bool { return n[0].View().Node(n[1].View().Myself().ID).Is(cluster.Suspected) })
	require.Empty(t, n[0].fatal)
}

func TestAFrozenPeerLearnsOfItsGapAndTheRestLoseNothing(t *testing.T) {
	const count, size = 400, 16 << 10
	r := newRig(t)
	n := r.mesh(3)
	r.faults.Freeze(n[2].opts.BusAddrs[0])
	for i := range count {
		n[0].Publish(Message{Channel: strconv.AppendInt(nil, int64(i+1), 10), Payload: make([]byte, size)})
	}
	r.eventually(func() bool { return n[1].published.Load() == count })
	require.False(t, n[1].disorder.Load())
	require.Zero(t, n[0].Stats().LinksOverflowed)
	require.Less(t, n[0].Stats().Sent["publish"], int64(count+(1<<20)/size))
	r.faults.Thaw(n[2].opts.BusAddrs[0])
	r.eventually(func() bool { return n[2].gaps.Load() == 1 })
	require.False(t, n[2].disorder.Load(), "the gap comes after all that was queued")
	require.Greater(t, n[2].published.Load(), int64(3<<18/size), "the queue fills past the point where publishers wait")
	require.Zero(t, n[1].gaps.Load())
}

func TestANewLinkShowsAGapOnlyIfTheOldOneLostMessages(t *testing.T) {
	r := newRig(t)
	n := r.mesh(2)
	route := n[0].bus.routeTo(n[1].View().Myself().ID)
	publish := func(channel string) { n[0].Publish(Message{Channel: []byte(channel)}) }
	replaceLink := func() {
		old := route.currentLink()
		old.Close()
		r.eventually(func() bool { return route.currentLink() != nil && route.currentLink() != old })
	}
	publish("1")
	r.eventually(func() bool { return n[1].published.Load() == 1 })
	replaceLink()
	publish("2")
	r.eventually(func() bool { return n[1].published.Load() == 2 })
	require.Zero(t, n[1].gaps.Load())

	r.faults.Freeze(n[0].opts.BusAddrs[0])
	publish("lost")
	replaceLink()
	r.faults.Thaw(n[0].opts.BusAddrs[0])
	r.eventually(func() bool { return n[1].gaps.Load() == 1 })
	publish("3")
	r.eventually(func() bool { return n[1].published.Load() == 3 })
	require.False(t, n[1].disorder.Load())
}

func TestShardMessagesStayInTheShardAndPluginMessagesReachTheirNode(t *testing.T) {
	r := newRig(t)
	n := r.mesh(3)
	me := n[0].View().Myself().ID
	require.NoError(t, n[1].ask(msg.Replicate{Master: me}).Err)
	r.eventually(func() bool { return len(n[0].View().Replicas(me)) == 1 })
	n[0].Publish(Message{Channel: []byte("1"), Sharded: true})
	require.NoError(t, n[0].SendPlugin(n[2].View().Myself().ID, "echo", []byte("a\x00b")))
	require.Equal(t, me+" echo a\x00b", <-n[2].plugin)
	r.eventually(func() bool { return n[1].published.Load() == 1 })
	require.Zero(t, n[2].published.Load())
	require.Empty(t, n[1].plugin)
	require.ErrorContains(t, n[0].SendPlugin("nobody", "echo", nil), "not a Troupe peer")
}

func newTopology(env msg.Env, now time.Time, conf []byte) (Topology, error) {
	return topology.New(env, now, conf)
}

func newMachine(role msg.Role, env msg.Env) msg.Machine {
	switch role {
	case msg.Gossip:
		return gossip.New(env)
	case msg.Failure:
		return failure.New(env)
	case msg.Election:
		return election.New(env)
	default:
		stream := commitlog.NewStream(func() int64 { return 0 })
		return replication.NewMachine(env, stream, commitlog.NewWatermark(stream))
	}
}
