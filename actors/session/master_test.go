package session_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/actors/internal/server/clients"
	"github.com/troupekv/troupe/actors/internal/server/tracking"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/actors/pubsub"
	"github.com/troupekv/troupe/actors/session"
	"github.com/troupekv/troupe/actors/slot"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/basics"
	"github.com/troupekv/troupe/plugins/keys"
	"github.com/troupekv/troupe/plugins/lists"
	"github.com/troupekv/troupe/plugins/lua"
	"github.com/troupekv/troupe/plugins/setting"
	stringsplugin "github.com/troupekv/troupe/plugins/strings"
	"github.com/troupekv/troupe/transport/resp"
)

// master is a data plane whose test plays the control plane and the one in-sync replica.
type master struct {
	*data.Plane
	t         testing.TB
	server    *session.Server
	addr      string
	manifests []plugins.Manifest

	leaseLost atomic.Bool
	// replaceable is set while a replica might have replaced the master.
	replaceable atomic.Pointer[chan struct{}]
	// forwarded counts the messages published to other nodes.
	forwarded atomic.Int64
}

// host is the little of a node that the plugins use.
type host struct{ plugins.Host }

func (host) MaxBulkLen() int64    { return 64 << 20 }
func (host) Logger() hclog.Logger { return hclog.NewNullLogger() }

func (host) Busy(error) func() { return func() {} }

// anyone is the Authenticator of a node without users.
type anyone struct{}

func (anyone) Welcome(clients.Conn)     {}
func (anyone) Open() bool               { return true }
func (anyone) HasUser(name string) bool { return name == "default" }

func (anyone) Authenticate(clients.Conn, []byte, []byte) error {
	return errors.New("this node has no users")
}

func newMaster(t testing.TB, extra ...plugins.Command) *master {
	m := &master{t: t}
	backlog, running := func() int64 { return 1 << 20 }, workers.NewRegistry(func(err error) { t.Error(err) })
	m.Plane = data.New(exec.Options{
		KeyEffects:         keys.Effects{},
		Logger:             hclog.NewNullLogger(),
		Fatal:              func(err error) { t.Error(err) },
		AllowReadsWhenDown: setting.NewBool(false), AllowPubSubWhenDown: setting.NewBool(true),
		Lease:   func(time.Time) bool { return !m.leaseLost.Load() },
		InDoubt: func(int) <-chan struct{} { return nil },
		Unreplaced: func(time.Time) <-chan struct{} {
			if changed := m.replaceable.Load(); changed != nil {
				return *changed
			}
			return nil
		},
	}, backlog, running.Of("slots"))
	t.Cleanup(m.Close)
	m.server = session.NewServer(m.Plane, hclog.NewNullLogger(), running.Of("sessions"))
	m.server.Authenticator = anyone{}
	m.server.WriteModules = func(w *resp.Writer) { w.Array(0) }
	m.server.Zone = func() string { return "" }
	require.NoError(t, m.Commands.Add(&plugins.Manifest{Name: "test", Commands: extra, Unguarded: true}))
	for _, p := range []plugins.Plugin{
		m.server, pubsub.NewHub(m.Plane, func(_, _ []byte, _ bool) { m.forwarded.Add(1) }), tracking.NewTable(m.Plane, m.server),
		basics.Plugin{}, stringsplugin.New(), keys.New(), lists.New(), lua.New(),
	} {
		m.add(p)
	}
	m.lead()
	m.Stream.Activate()
	m.Watermark.Tenure().Require(commitlog.InSync{Replicas: []string{"other"}})
	m.commit()
	m.serve()
	return m
}

func (m *master) add(p plugins.Plugin) {
	manifest := p.Manifest()
	manifest.Unguarded = true
	m.manifests = append(m.manifests, manifest)
	require.NoError(m.t, m.Commands.Add(&manifest))
	require.NoError(m.t, m.Types.Add(&manifest))
	if starter, ok := p.(plugins.Starter); ok {
		require.NoError(m.t, starter.Start(host{}))
	}
}

func (m *master) serve() {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	spawned := make(chan struct{})
	system.Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if _, ok := ctx.Message().(*actor.Started); ok {
			if slot.Spawn(ctx, m.Plane) != nil || m.server.Spawn(ctx) != nil {
				m.t.Error("the actors did not start")
			}
			close(spawned)
		}
	}))
	<-spawned
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(m.t, err)
	m.addr = listener.Addr().String()
	m.server.Serve(listener)
	m.t.Cleanup(m.server.Close)
}

func (m *master) show(me, other *cluster.Node, owner string, moves ...cluster.Move) {
	me.ID, me.Flags, other.ID, other.IP, other.Port = "me", me.Flags|cluster.Myself, "other", "127.0.0.1", 1
	if me.ShardID, other.ShardID = "ours", "theirs"; me.MasterID == other.ID {
		other.ShardID = me.ShardID
	}
	m.SetView(cluster.NewView(cluster.Layout{
		Nodes: []*cluster.Node{me, other}, Up: true, Moves: moves, Ranges: []cluster.Range{{Last: hashslot.Count - 1, Owner: owner}},
	}))
}

func (m *master) lead(moves ...cluster.Move) {
	m.show(&cluster.Node{Flags: cluster.Master}, &cluster.Node{Flags: cluster.Master}, "me", moves...)
}

func (m *master) follow() {
	m.show(&cluster.Node{Flags: cluster.Replica, MasterID: "other"}, &cluster.Node{Flags: cluster.Master}, "other")
	m.Watermark.EndTenure()
}

// commit has the replica acknowledge all writes so far.
func (m *master) commit() { m.Watermark.Acknowledge("other", m.Stream.Offset()) }

func (m *master) dial() *dialogue.Conn { return dialogue.Dial(m.t, m.addr) }

func (m *master) configure(name, value string) {
	for _, manifest := range m.manifests {
		for _, key := range manifest.Settings {
			if key.Name == name {
				require.NoError(m.t, key.Value.Set(value))
				if key.Apply != nil {
					require.NoError(m.t, key.Apply())
				}
			}
		}
	}
}

func (m *master) info(field string) (value string) {
	for _, section := range m.server.Manifest().Info {
		section.Fields(func(name, shown string) {
			if name == field {
				value = shown
			}
		})
	}
	return value
}

func (m *master) await(field string, want int) {
	m.t.Helper()
	dialogue.Until(m.t, fmt.Sprint(field, " is ", want), func() bool { return m.info(field) == fmt.Sprint(want) })
}

// held sends commands on a new connection, and returns once the master holds its replies.
func (m *master) held(commands string) *dialogue.Conn {
	m.t.Helper()
	c := m.dial()
	m.holds(c, func() { c.Send(commands) })
	return c
}

// holds waits until the master holds replies of c, as cause should make it.
func (m *master) holds(c *dialogue.Conn, cause func()) {
	m.t.Helper()
	cause()
	dialogue.Until(m.t, "replies are held", func() bool {
		for _, s := range m.server.Sessions() {
			if s.RemoteAddr().String() == c.LocalAddr().String() {
				return s.Holding()
			}
		}
		return false
	})
}

// committed runs a command and commits it.
func (m *master) committed(commands string) {
	m.t.Helper()
	c := m.held(commands)
	m.commit()
	require.NotRegexp(m.t, `^-|closed`, c.Next())
}

func (m *master) do(ctx context.Context, args ...string) (string, error) {
	var reply resp.Writer
	err := m.Exec.Do(ctx, nil, &reply, exec.Order{Args: exec.Arguments(args)})
	return string(reply.Bytes()), err
}
