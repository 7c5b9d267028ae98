package control

import (
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupekv/troupe/actors/internal/cluster/msg"
)

// stuckTurn is how long a turn may take before the watchdog reports it.
const stuckTurn = time.Second

// flush makes an actor carry out its machine's effects. It queues behind the
// messages that have already arrived, so that they share one save and one view.
type flush struct{}

// machineActor runs one machine.
type machineActor struct {
	plane    *Plane
	role     msg.Role
	machine  msg.Machine
	flushing bool
	alarm    *time.Timer
	wake     time.Time
	watchdog *time.Timer
}

func (a *machineActor) Receive(ctx actor.Context) {
	p := a.plane
	switch in := ctx.Message().(type) {
	case *actor.Started:
		a.start()
	case *actor.Stopping, *actor.Restarting:
		a.alarm.Stop()
		a.watchdog.Stop()
	case flush:
		a.flush()
	case msg.Message:
		if _, ok := in.(msg.Packet); ok {
			p.bus.release()
		}
		a.machine.Step(time.Now(), in)
		if !a.flushing {
			a.flushing = true
			p.tell(a.role, flush{})
		}
	}
}

func (a *machineActor) start() {
	p := a.plane
	a.alarm = time.AfterFunc(time.Hour, func() { p.tell(a.role, flush{}) })
	a.watchdog = time.AfterFunc(time.Hour, func() {
		p.log.Warn("an actor is stuck in a turn; a slow disk is the usual cause", "actor", a.role.String(), "for", stuckTurn)
	})
	a.watchdog.Stop()
	if a.role == msg.Topology {
		a.machine = p.topology
		return
	}
	a.machine = p.opts.NewMachine(a.role, p.env(a.role))
	if a.role != msg.InSync && p.spawned.Load() { // a restart: the machine held only what it can learn again
		a.machine.Step(time.Now(), msg.Viewed{View: p.View()})
		p.tell(a.role, flush{})
	}
}

func (a *machineActor) flush() {
	a.flushing = false
	a.watchdog.Reset(stuckTurn)
	defer a.watchdog.Stop()
	effects, wake := a.machine.Flush(time.Now())
	for _, effect := range effects {
		if a.plane.life.Err() != nil {
			return
		}
		a.plane.perform(effect)
	}
	if now := time.Now(); !wake.Equal(a.wake) || !wake.After(now) {
		a.wake = wake
		a.alarm.Reset(wake.Sub(now))
	}
}

// supervision restarts an actor that holds only timers and tallies. A panic in
// topology or the replication machine, whose state may be half changed, stops the node.
type supervision struct{ plane *Plane }

func (s supervision) HandleFailure(_ *actor.ActorSystem, parent actor.Supervisor, child *actor.PID, stats *actor.RestartStatistics, reason, _ any) {
	const maxRestarts, window = 10, 10 * time.Second
	stats.Fail()
	if child.Equal(s.plane.actors[msg.Topology]) || child.Equal(s.plane.actors[msg.InSync]) || stats.NumberOfFailures(window) > maxRestarts {
		s.plane.fail(fmt.Errorf("the actor %s panicked: %v", child.Id, reason))
		parent.StopChildren(child)
		return
	}
	s.plane.log.Error("restarts an actor that panicked", "actor", child.Id, "reason", reason)
	parent.RestartChildren(child)
}

func (p *Plane) spawnActors(ctx actor.Context) (err error) {
	p.root = ctx.ActorSystem().Root
	ready := make(chan error, 1)
	props := actor.PropsFromFunc(func(ctx actor.Context) {
		if _, ok := ctx.Message().(*actor.Started); ok {
			ready <- p.spawnMachines(ctx)
		}
	}, actor.WithSupervisor(supervision{p}))
	if p.supervisor, err = ctx.SpawnNamed(props, "control"); err != nil {
		return err
	}
	if err := <-ready; err != nil {
		return err
	}
	p.spawned.Store(true)
	close(p.bus.ready)
	return nil
}

func (p *Plane) spawnMachines(ctx actor.Context) (err error) {
	for _, role := range p.roles() {
		props := actor.PropsFromProducer(func() actor.Actor { return &machineActor{plane: p, role: role} })
		if p.actors[role], err = ctx.SpawnNamed(props, role.String()); err != nil {
			return err
		}
	}
	return nil
}
