package node_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
	"github.com/troupekv/troupe/transport/resp"
)

// observer is a plugin that writes down all that its node tells it.
type observer struct {
	plugins.Host
	// stall, while held, holds up the subscribers.
	stall sync.Mutex

	mu    sync.Mutex
	heard []string
}

func (o *observer) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "observer", Intercept: func(name string, _ plugins.Command, next plugins.Handler) plugins.Handler {
		if name != "set" {
			return nil
		}
		return func(c plugins.Call) error {
			if string(c.Args()[2]) == "forbidden" {
				return errors.New("not that value")
			}
			return next(c)
		}
	}}
}

func (o *observer) Start(host plugins.Host) error {
	o.Host = host
	host.OnKeyEvent(func(e plugins.KeyEvent) { o.note("%s %.8s missed=%t", e.Event, e.Key, e.Missed > 0) })
	host.OnClusterEvent(func(e plugins.ClusterEvent) { o.note("%s %s %v", e.Kind, e.Node, e.Slots) })
	host.OnMessage(func(m plugins.Message) { o.note("%s says %s", m.From, m.Payload) })
	return nil
}

func (o *observer) note(format string, args ...any) {
	o.stall.Lock()
	defer o.stall.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.heard = append(o.heard, fmt.Sprintf(format, args...))
}

func (o *observer) has(prefix string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.ContainsFunc(o.heard, func(line string) bool { return strings.HasPrefix(line, prefix) })
}

func (o *observer) await(t *testing.T, prefix string) {
	dialogue.Until(t, "the plugin hears "+prefix, func() bool { return o.has(prefix) })
}

// observed starts a cluster, and returns the way to each node's observer.
func observed(t *testing.T, options testcluster.Options) (*testcluster.Cluster, func(*testcluster.Node) *observer) {
	t.Parallel()
	var all sync.Map
	options.Plugins = func() []plugins.Plugin {
		o := &observer{}
		all.Store(o, nil)
		return []plugins.Plugin{o}
	}
	return testcluster.Start(t, options), func(n *testcluster.Node) *observer {
		for o := range all.Range {
			if o.(*observer).Topology().Myself == n.ID() {
				return o.(*observer)
			}
		}
		return nil
	}
}

func TestAPluginFollowsTheClusterAndTalksToItsPeers(t *testing.T) {
	c, of := observed(t, testcluster.Options{Masters: 3, Replicas: 1})
	first, second, successor := c.Nodes()[0], c.Nodes()[1], c.Nodes()[4]
	o := of(first)
	require.NoError(t, of(second).Send("", []byte("hello")))
	o.await(t, second.ID()+" says hello")
	c.MoveSlot(0, second)
	o.await(t, "slots moved "+second.ID()+" [{0 0}]")
	second.Kill()
	o.await(t, "failed "+second.ID())
	o.await(t, "promoted "+successor.ID())
	nodes := o.Topology().Nodes
	require.True(t, nodes[slices.IndexFunc(nodes, func(n plugins.Node) bool { return n.ID == second.ID() })].Failed)
}

func TestAPluginRunsAndInterceptsCommandsAndAStalledSubscriberStallsNoSlot(t *testing.T) {
	c, of := observed(t, testcluster.Options{Transport: "tcp"})
	o := of(c.Nodes()[0])
	run := func(args ...string) string {
		var reply resp.Writer
		require.NoError(t, o.Run(t.Context(), &reply, args...))
		return strings.TrimSpace(string(reply.Bytes()))
	}
	require.Equal(t, "-ERR not that value", run("SET", "k", "forbidden"))
	require.Equal(t, "+OK", run("SET", "k", "1"))
	o.await(t, "set k missed=false")
	require.Equal(t, []plugins.SlotStats{{Slot: testcluster.Slot("k"), Keys: 1, Bytes: o.Slots()[0].Bytes, Commands: 2}}, o.Slots())

	o.stall.Lock()
	for range 20 {
		require.Equal(t, "+OK", run("SET", strings.Repeat("x", 1<<20), "1"))
	}
	o.stall.Unlock()
	o.await(t, "set xxxxxxxx missed=true")
}

func TestAPluginsActorIsRestartedAndShownInTheTree(t *testing.T) {
	c, of := observed(t, testcluster.Options{Transport: "tcp"})
	o := of(c.Nodes()[0])
	pid, err := o.Spawn("worker", func() actor.Actor { return fragile{o} })
	require.NoError(t, err)
	for _, message := range []string{"panic", "panic", "survived"} {
		o.ActorSystem().Root.Send(pid, message)
	}
	o.await(t, "survived")
	tree := fmt.Sprint(o.Actors())
	for _, name := range []string{"topology", "gossip", "failure", "election", "replication", "session", "slots", "worker", "patrol", "reaper", "bus", "listener"} {
		require.Contains(t, tree, "{"+name+" ")
	}
}

type fragile struct{ *observer }

func (f fragile) Receive(ctx actor.Context) {
	if message, ok := ctx.Message().(string); message == "panic" {
		panic("bug")
	} else if ok {
		f.note("%s", message)
	}
}
