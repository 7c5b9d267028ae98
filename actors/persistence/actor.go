package persistence

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupekv/troupe/actors/internal/workers"
)

// fileActor is the actor of the saver or the journal. Their state lives outside it.
type fileActor struct {
	root  *actor.RootContext
	pid   atomic.Pointer[actor.PID]
	poked atomic.Bool
}

type (
	// review has the actor do whatever is due.
	review struct{}
	// request has the actor run a function, and answer on a channel with room.
	request struct {
		run  func() error
		done chan<- error
	}
)

func (w *fileActor) spawn(parent actor.Context, name string, k *Keeper, onReview func()) error {
	w.root = parent.ActorSystem().Root
	pid, err := parent.SpawnNamed(actor.PropsFromFunc(func(ctx actor.Context) {
		switch message := ctx.Message().(type) {
		case review:
			if w.poked.Store(false); k.life.Err() == nil && !k.loading.active() {
				onReview()
			}
		case request:
			err := workers.ErrStopping
			defer func() { message.done <- err }()
			err = message.run()
		}
	}), name)
	w.pid.Store(pid)
	return err
}

// poke asks for a review, unless one is waiting already.
func (w *fileActor) poke() {
	if pid := w.pid.Load(); pid != nil && !w.poked.Swap(true) {
		w.root.Send(pid, review{})
	}
}

// do runs fn in the actor, after what it is doing now. If ctx ends first, fn still runs.
func (w *fileActor) do(ctx context.Context, fn func() error) error {
	pid := w.pid.Load()
	if pid == nil {
		return workers.ErrStopping
	}
	done := make(chan error, 1)
	w.root.Send(pid, request{fn, done})
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// stop returns once the actor has finished its job, however slow the disk is.
func (w *fileActor) stop() {
	if pid := w.pid.Swap(nil); pid != nil {
		for errors.Is(w.root.PoisonFuture(pid).Wait(), actor.ErrTimeout) {
		}
	}
}
