// Package datatest is a data plane for tests: a master of all slots, with the
// slots' actors and no network.
package datatest

import (
	"log/slog"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/actors/slot"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/keys"
	"github.com/troupekv/troupe/plugins/setting"
	stringsplugin "github.com/troupekv/troupe/plugins/strings"
	"github.com/troupekv/troupe/transport/resp"
)

// Plane is a data plane under a root actor of its own.
type Plane struct {
	*data.Plane
	system *actor.ActorSystem
	// handler is what the command CALL runs.
	handler func(plugins.Call)
}

// host is the little of a node that the data plugins use.
type host struct{ plugins.Host }

func (host) MaxBulkLen() int64 { return 1 << 30 }

// New returns a plane with strings, keys and any further plugins. It closes when the test ends.
func New(t testing.TB, further ...plugins.Plugin) *Plane {
	fatal := func(err error) { t.Error(err) }
	p := &Plane{Plane: data.New(exec.Options{
		KeyEffects: keys.Effects{},
		Logger:     hclog.NewNullLogger(), AllowReadsWhenDown: setting.NewBool(false), Fatal: fatal,
		Lease: func(time.Time) bool { return true }, Unreplaced: func(time.Time) <-chan struct{} { return nil },
	}, func() int64 { return 1 << 20 }, workers.New(fatal))}
	t.Cleanup(p.Close)
	for _, name := range []string{"multi", "exec", "call"} {
		require.NoError(t, p.Commands.Add(&plugins.Manifest{Name: "test", Unguarded: true, Commands: []plugins.Command{{Name: name, Arity: 1, Run: p.call}}}))
	}
	for _, plugin := range append([]plugins.Plugin{stringsplugin.New(), keys.New()}, further...) {
		m := plugin.Manifest()
		require.NoError(t, p.Commands.Add(&m))
		require.NoError(t, p.Types.Add(&m))
		if starter, ok := plugin.(plugins.Starter); ok {
			require.NoError(t, starter.Start(host{}))
		}
	}
	p.SetView(cluster.NewView(cluster.Layout{
		Nodes: []*cluster.Node{{ID: "me", Flags: cluster.Myself | cluster.Master}}, Up: true,
		Ranges: []cluster.Range{{Last: hashslot.Count - 1, Owner: "me"}},
	}))
	p.system = actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	p.Spawn(t, func(ctx actor.Context) error { return slot.Spawn(ctx, p.Plane) })
	return p
}

// Spawn runs spawn in the turn of a new actor, and stops that and its children when the test ends.
func (p *Plane) Spawn(t testing.TB, spawn func(actor.Context) error) {
	spawned := make(chan error)
	parent := p.system.Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		if _, started := ctx.Message().(*actor.Started); started {
			spawned <- spawn(ctx)
		}
	}))
	require.NoError(t, <-spawned)
	t.Cleanup(func() {
		p.Workers.Stop()
		require.NoError(t, p.system.Root.StopFuture(parent).Wait())
	})
}

func (p *Plane) call(c plugins.Call) error {
	p.handler(c)
	return nil
}

// Call runs handler as a command without keys.
func (p *Plane) Call(handler func(plugins.Call)) {
	p.handler = handler
	Do(p.NewRunner(), "CALL")
}

// NewRunner returns the runner of a new client.
func (p *Plane) NewRunner() *exec.Runner { return p.Exec.NewRunner(exec.Client{Identity: client{}}) }

type client struct{}

func (client) ID() int64    { return 1 }
func (client) User() string { return "default" }

// Contents returns the keys, and the values of those that are packed.
func (p *Plane) Contents() map[string]string {
	all := map[string]string{}
	p.Call(func(c plugins.Call) {
		c.Keyspace().Scan(0, math.MaxInt, func(v plugins.Value) { all[string(v.Key())] = string(v.Bytes()) })
	})
	return all
}

// Request parses a command whose arguments are separated by spaces.
func Request(line string) exec.Request {
	raw := resp.AppendCommand(nil, strings.Fields(line)...)
	args, _, _ := new(resp.Parser).Next(raw, nil)
	return exec.Request{Args: args, Raw: raw}
}

// Do runs a command as a batch of its own, and returns its reply as RESP, or "waits".
func Do(r *exec.Runner, line string) string {
	batch, reply := []exec.Request{Request(line)}, resp.Writer{}
	r.Begin()
	r.Prepare(batch)
	if r.Run(&batch[0], &reply) != nil {
		return "waits"
	}
	if err := r.End(); err != nil {
		return err.Error()
	}
	return strings.TrimSpace(string(reply.Bytes()))
}
