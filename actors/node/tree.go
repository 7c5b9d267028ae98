package node

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/hashicorp/go-hclog"

	"github.com/troupekv/troupe/actors/internal/data/mailbox"
	"github.com/troupekv/troupe/actors/internal/server/logging"
)

// tree is the node's actor system and its root actor.
type tree struct {
	system  *actor.ActorSystem
	root    *actor.PID
	mailbox mailbox.Mailbox
	fatal   func(error)
	stopped chan struct{}
}

// task is work for the root actor's turn, where children can be spawned.
type task func(actor.Context)

func newTree(log hclog.Logger, fatal func(error)) *tree {
	t := &tree{fatal: fatal, stopped: make(chan struct{})}
	t.system = actor.NewActorSystem(
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return logging.Slog(log) }),
		// A late message starts a goroutine that lives for this long, perhaps beyond the node.
		actor.WithDeadLetterThrottleInterval(time.Millisecond))
	compactRegistry(t.system.ProcessRegistry.LocalPIDs)
	t.root, _ = t.system.Root.SpawnNamed(t.mailbox.Props(t), "node") // The system is new, so the name is free.
	return t
}

func (t *tree) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case task:
		message(ctx)
	case *actor.Stopped:
		close(t.stopped)
	}
}

// HandleFailure stops the node, so that a replica takes over. The root's
// children own state that a restart would lose; those that can recover have
// supervisors of their own.
func (t *tree) HandleFailure(_ *actor.ActorSystem, _ actor.Supervisor, child *actor.PID,
	_ *actor.RestartStatistics, reason, _ any) {
	t.fatal(fmt.Errorf("actor %s panicked: %v", child.Id, reason))
}

// within runs fn in the root actor's turn.
func (t *tree) within(fn func(actor.Context) error) error {
	err := errors.New("the node has stopped")
	t.mailbox.Run(task(func(ctx actor.Context) {
		defer func() {
			if reason := recover(); reason != nil {
				err = fmt.Errorf("panic: %v", reason)
			}
		}()
		err = fn(ctx)
	}))
	return err
}

func (t *tree) stopActor(pid *actor.PID) {
	_ = t.system.Root.StopFuture(pid).Wait() // After a timeout, stop still waits for it.
}

func (t *tree) stop() {
	t.system.Root.Stop(t.root)
	<-t.stopped
	t.system.Shutdown()
}

// compactRegistry gives protoactor's registry 32 maps in place of 32,768. It is
// only used to spawn and stop, and the rest would take a sixth of an idle node's memory.
func compactRegistry(registry *actor.SliceMap) {
	one := registry.LocalPIDs[0]
	for _, id := range []string{"deadletter", "eventstream"} {
		if process, ok := registry.GetBucket(id).Get(id); ok {
			one.Set(id, process)
		}
	}
	registry.LocalPIDs = append(registry.LocalPIDs[:0:0], one)
}

// actorIDs returns the path of every actor, such as "node/slots/12".
func (t *tree) actorIDs() []string { return t.system.ProcessRegistry.LocalPIDs.LocalPIDs[0].Keys() }
