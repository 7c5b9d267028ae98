package node

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/command"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/data/mailbox"
	"github.com/troupekv/troupe/actors/internal/server/hosting"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/plugins"
)

// guests is the service under which plugins' actors and subscribers run.
type guests struct {
	node    *Node
	mailbox mailbox.Mailbox
	life    context.Context
	end     context.CancelFunc

	clusterEvents exec.Hook[func(plugins.ClusterEvent)]
	messages      exec.Hook[func(from, plugin string, payload []byte)]
	inboxes       sync.Map // of *hosting.Inbox, by plugin

	mu          sync.Mutex
	supervisors []*hosting.Supervisor
	// running counts the commands that plugins run.
	running sync.WaitGroup
}

func newGuests(n *Node) *guests {
	g := &guests{node: n}
	g.life, g.end = context.WithCancel(context.Background())
	return g
}

func (g *guests) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "plugins", Metrics: g.node.busMetrics()}
}

func (g *guests) Spawn(ctx actor.Context) error {
	g.node.control.OnPlugin(func(from, plugin string, payload []byte) {
		for _, deliver := range g.messages.List() {
			(*deliver)(from, plugin, payload)
		}
	})
	_, err := ctx.SpawnNamed(g.mailbox.Props(g), "plugins")
	return err
}

func (g *guests) Receive(ctx actor.Context) {
	if work, ok := ctx.Message().(task); ok {
		work(ctx)
	}
}

func (g *guests) OnView(old, next *cluster.View) {
	subscribers := g.clusterEvents.List()
	if len(subscribers) == 0 {
		return
	}
	for _, event := range hosting.ClusterEvents(old, next, time.Now()) {
		for _, deliver := range subscribers {
			(*deliver)(event)
		}
	}
}

func (g *guests) supervise(plugin string, log hclog.Logger) (supervisor *hosting.Supervisor, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.life.Err() != nil {
		return nil, workers.ErrStopping
	}
	g.mailbox.Run(task(func(ctx actor.Context) { supervisor, err = hosting.NewSupervisor(ctx, plugin, log) }))
	if err == nil {
		g.supervisors = append(g.supervisors, supervisor)
	}
	return supervisor, err
}

func (g *guests) enter() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.life.Err() == nil {
		g.running.Add(1)
	}
	return g.life.Err() == nil
}

func (g *guests) leave() { g.running.Done() }

// Stop ends plugins' commands and actors while the rest of the node still works.
func (g *guests) Stop() {
	g.mu.Lock()
	g.end()
	g.mu.Unlock()
	g.running.Wait()
	for _, supervisor := range g.supervisors {
		supervisor.Stop()
	}
}

// intercept wraps a command in the plugins' interceptors, the first plugin's outermost.
func (n *Node) intercept(spec *command.Spec) {
	for _, p := range slices.Backward(n.parts) {
		if p.manifest.Intercept != nil && spec.Run != nil {
			exec.Intercept(spec, &p.manifest)
		}
	}
}

func (n *Node) checkMetrics() error {
	owners := map[string]string{}
	for _, p := range n.parts {
		for _, metric := range p.manifest.Metrics {
			if owner, taken := owners[metric.Name]; taken {
				return fmt.Errorf("plugin %s: metric %s is already declared by plugin %s", p.manifest.Name, metric.Name, owner)
			}
			owners[metric.Name] = p.manifest.Name
		}
	}
	return nil
}
