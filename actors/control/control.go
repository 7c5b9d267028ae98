// Package control is the control plane as its node sees it: the topology,
// gossip, failure and election machines in supervised actors, the disk and the
// bus that carry out their effects, and the CLUSTER command.
package control

import (
	"context"
	crand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/plugins"
)

const (
	errStarting plugins.Error = "LOADING Redis is loading the dataset in memory"
	errStopped  plugins.Error = "ERR The node is shutting down"

	// replicaWait is how long SETSLOT waits for replicas unless told otherwise.
	replicaWait = 2 * time.Second
	// handoverPoll is how long Handover waits for the replicas' latest state.
	handoverPoll = 250 * time.Millisecond
)

// Plane is one node's control plane.
type Plane struct {
	view atomic.Pointer[cluster.View]
	// lease is the lease's end as a distance from born, which keeps it monotonic.
	lease atomic.Int64
	born  time.Time
	// unreplaced is, in the same way, the time before which no replica can replace this master.
	unreplaced   atomic.Int64
	leaseChanged atomic.Pointer[chan struct{}]

	opts     Options
	log      hclog.Logger
	conf     *confFile
	topology Topology
	bus      *links

	root       *actor.RootContext
	supervisor *actor.PID
	actors     [msg.Roles]*actor.PID
	spawned    atomic.Bool

	// life ends when the plane closes or fails.
	life    context.Context
	end     context.CancelCauseFunc
	closing sync.Once
	// configuring keeps older settings from overtaking newer ones.
	configuring sync.Mutex
	resolving   atomic.Bool

	onPublish func(Message)
	onGap     func(Gap)
	onPlugin  func(fromID, plugin string, payload []byte)

	elections elections

	firstShape cluster.Shape
	activity   atomic.Pointer[msg.Activity]
	shared     atomic.Uint64
}

// Open locks and loads nodes.conf. It writes nothing to it.
func Open(opts Options) (*Plane, error) {
	conf, text, err := openConf(opts.Dir, opts.Settings.ConfigFile.Get())
	if err != nil {
		return nil, err
	}
	p := &Plane{opts: opts, log: opts.Logger, conf: conf, born: time.Now(), onGap: func(Gap) {}}
	if p.topology, err = opts.NewTopology(p.env(msg.Topology), p.born, text); err != nil {
		conf.close()
		return nil, fmt.Errorf("the cluster configuration %s is damaged: %w", conf.path, err)
	}
	p.life, p.end = context.WithCancelCause(context.Background())
	p.leaseChanged.Store(new(make(chan struct{})))
	p.bus = newLinks(p)
	p.view.Store(p.topology.View())
	p.firstShape, opts.Settings.changed = p.config().Shape, p.reconfigure
	opts.Settings.isOpen = true
	return p, nil
}

func (p *Plane) env(role msg.Role) msg.Env {
	var seed [32]byte
	_, _ = crand.Read(seed[:]) // it never fails
	return msg.Env{
		Config: p.config(), Log: p.log.Named(role.String()), Rand: rand.New(rand.NewChaCha8(seed)),
		Replication: func() msg.Replication { return p.opts.Data.Replication() }, HasKeys: p.opts.HasKeys,
	}
}

// Spawn listens on the bus, starts the actors under ctx's actor, and saves
// nodes.conf. Load the data first: a restarted master compares it with its
// replicas'. Call Close even if it fails.
func (p *Plane) Spawn(ctx actor.Context) error {
	if p.opts.Transport != nil {
		if err := p.opts.Transport.Listen(p.opts.BusAddrs, handler{links: p.bus}); err != nil {
			return err
		}
	}
	if err := p.spawnActors(ctx); err != nil {
		return err
	}
	if err := p.reconfigure(); err != nil {
		return context.Cause(p.life)
	}
	return nil
}

// Close stops the actors, closes the transport and unlocks nodes.conf. It must
// not be called from an actor.
func (p *Plane) Close() {
	p.closing.Do(func() {
		p.end(errStopped)
		p.lease.Store(0)
		if p.opts.Transport != nil {
			p.opts.Transport.Close()
		}
		if p.supervisor != nil {
			if err := p.root.StopFuture(p.supervisor).Wait(); err != nil {
				p.log.Error("the control plane's actors did not stop", "error", err)
			}
		}
		p.opts.Workers.Stop()
		p.conf.close()
	})
}

// fail stops the control plane at once, and has the node stop.
func (p *Plane) fail(err error) {
	p.lease.Store(0)
	if p.life.Err() == nil {
		p.log.Error("the node must stop", "reason", err)
		p.end(err)
		p.opts.Fatal(err)
	}
}

// View returns the present view. It is valid from Open on.
func (p *Plane) View() *cluster.View { return p.view.Load() }

// LeaseValid reports whether a master may acknowledge writes at now, which
// must come from time.Now. A master that has handed its shard over keeps what
// is left of its lease, for the replies to writes that its successor has applied.
func (p *Plane) LeaseValid(now time.Time) bool { return int64(now.Sub(p.born)) < p.lease.Load() }

// Unreplaced returns nil if no replica can have replaced this master by now,
// which must come from time.Now. Otherwise the channel closes when that may have changed.
func (p *Plane) Unreplaced(now time.Time) <-chan struct{} {
	if int64(now.Sub(p.born)) < p.unreplaced.Load() {
		return nil
	}
	changed := *p.leaseChanged.Load()
	if int64(now.Sub(p.born)) < p.unreplaced.Load() {
		return nil
	}
	return changed
}

func (p *Plane) setLease(e msg.Lease) {
	p.lease.Store(int64(e.Until.Sub(p.born)))
	p.unreplaced.Store(int64(e.Unreplaced.Sub(p.born)))
	close(*p.leaseChanged.Swap(new(make(chan struct{}))))
}

// TellReplication passes news of a replica's link to the replication machine. It does not block.
func (p *Plane) TellReplication(message msg.Message) {
	if p.spawned.Load() {
		p.tell(msg.InSync, message)
	}
}

// reconfigure returns once the view shows the present settings.
func (p *Plane) reconfigure() error {
	if !p.spawned.Load() {
		return nil
	}
	p.configuring.Lock()
	defer p.configuring.Unlock()
	config := p.config()
	for _, role := range p.roles() {
		p.tell(role, msg.Configure{Config: config})
	}
	return p.ask(msg.SaveConfig{}).Err
}

// Follow has a standalone node replicate the server at host:port, or none if addr is empty.
func (p *Plane) Follow(addr string) error {
	host, port, _ := net.SplitHostPort(addr) // Both are empty for none.
	if err := p.opts.Settings.ReplicaOf.Set(strings.TrimSpace(host + " " + port)); err != nil {
		return err
	}
	return p.reconfigure()
}

// roles lists the machines that run. A node without a bus has no peers to ping, doubt or replace.
func (p *Plane) roles() []msg.Role {
	roles := []msg.Role{msg.Topology, msg.InSync}
	if !p.View().Alone() {
		roles = append(roles, msg.Gossip, msg.Failure, msg.Election)
	}
	if p.firstShape != (cluster.Shape{}) {
		roles = append(roles, msg.Planner)
	}
	return roles
}

func (p *Plane) tell(role msg.Role, message any) {
	if p.life.Err() == nil {
		p.root.Send(p.actors[role], message)
	}
}

// ask gives a command to topology and waits for its result.
func (p *Plane) ask(c msg.Command) msg.Result { return p.askOf(context.Background(), msg.Topology, c) }

func (p *Plane) askOf(ctx context.Context, role msg.Role, c msg.Command) msg.Result {
	if !p.spawned.Load() {
		return msg.Result{Err: errStarting}
	}
	results := make(chan msg.Result, 1)
	p.tell(role, msg.Request{Command: c, ReplyTo: results})
	select {
	case result := <-results:
		return result
	case <-ctx.Done():
		return msg.Result{Err: ctx.Err()}
	case <-p.life.Done():
		return msg.Result{Err: errStopped}
	}
}

// coded marks an error of topology as carrying its own reply code.
func coded(err error) error {
	if err == nil {
		return nil
	}
	return plugins.Error(err.Error())
}

// Ask gives a command to topology, and waits until its outcome is saved and shown in the view.
func (p *Plane) Ask(ctx context.Context, c msg.Command) error {
	return coded(p.askOf(ctx, msg.Topology, c).Err)
}

// awaitReplicas returns once this master's reachable Troupe replicas have saved
// its slots and open migrations, which they learn over the bus.
func (p *Plane) awaitReplicas(ctx context.Context, timeout time.Duration) error {
	return p.Ask(ctx, msg.AwaitReplicas{Timeout: timeout})
}

// FollowSetSlot applies a CLUSTER SETSLOT found in a master's stream.
func (p *Plane) FollowSetSlot(slot int, action, nodeID string) error {
	return p.Ask(context.Background(), msg.SetSlot{Slot: slot, Action: msg.SlotAction(action), Node: nodeID, Replicated: true})
}

// Report returns the nodes' replication offsets and the links of the bus.
func (p *Plane) Report() (*msg.Report, error) {
	result := p.ask(msg.Inspect{})
	return result.Report, result.Err
}

// Handover gives this master's shard to its freshest healthy replica, and
// returns nil once that is done or if there is no shard or no replica. From
// then on the node never campaigns, unless it is told to Stay.
func (p *Plane) Handover(ctx context.Context) error {
	// A replica that fails to answer in time is judged by what it last said.
	_ = p.awaitReplicas(ctx, handoverPoll)
	return p.askOf(ctx, msg.Topology, msg.Handover{}).Err
}

// Stay lets a node that does not stop after all be elected again.
func (p *Plane) Stay() { p.ask(msg.Stay{}) }
