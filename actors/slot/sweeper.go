package slot

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupekv/troupe/actors/internal/engine"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

const (
	sweepEvery = 100 * time.Millisecond
	// sweepBudget is the share of each period that the sweeper may use.
	sweepBudget = sweepEvery / 4
	// turnBudget is how many keys one turn deletes or moves.
	turnBudget = 128
)

// Sweeper deletes expired keys that nobody asks for, and returns sparse memory.
type Sweeper struct {
	// Paused stops the expiry, for tests of lazy expiry.
	Paused atomic.Bool

	engine *engine.Engine
	runner *engine.Runner
	timer  *time.Timer
	// expiring and compacting are where each sweep goes on.
	expiring, compacting int
}

type tick struct{}

// Spawn starts the sweeper as a child of ctx's actor.
func (s *Sweeper) Spawn(ctx actor.Context, e *engine.Engine) (*actor.PID, error) {
	s.engine, s.runner = e, e.NewRunner(engine.Client{})
	return ctx.SpawnNamed(actor.PropsFromProducer(func() actor.Actor { return s }), "sweeper")
}

func (s *Sweeper) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case *actor.Started:
		root, self := ctx.ActorSystem().Root, ctx.Self()
		s.timer = time.AfterFunc(sweepEvery, func() { root.Send(self, tick{}) })
	case *actor.Stopping:
		s.timer.Stop()
	case tick:
		deadline := s.runner.Begin().Add(sweepBudget)
		if !s.Paused.Load() && !s.engine.IsReplica() {
			s.expire(deadline)
		}
		if s.compacting > 0 || s.engine.Store.Sparse() {
			s.compact(deadline)
		}
		_ = s.runner.End() // It has no replies to hold back.
		s.timer.Reset(max(time.Until(deadline), 0) + sweepEvery - sweepBudget)
	}
}

func (s *Sweeper) expire(deadline time.Time) {
	if s.engine.Store.Used() == 0 {
		return
	}
	now := s.engine.Now()
	for range hashslot.Count {
		slot := s.expiring
		s.expiring = (slot + 1) % hashslot.Count
		for more := s.engine.Store.Table(slot).NextExpiry() < now; more; runtime.Gosched() {
			if more = s.runner.ExpireSome(slot, turnBudget); time.Now().After(deadline) {
				return
			}
		}
	}
}

func (s *Sweeper) compact(deadline time.Time) {
	for ; s.compacting < hashslot.Count; s.compacting++ {
		for more := s.engine.Store.Table(s.compacting).Len() > 0; more; runtime.Gosched() {
			if time.Now().After(deadline) {
				return
			}
			s.runner.Visit(s.compacting, func(t engine.Turn) { more = t.Table().Compact(turnBudget) })
		}
	}
	s.compacting = 0
}
