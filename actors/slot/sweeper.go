package slot

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupekv/troupe/actors/internal/data"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

const (
	// sweepEvery is the rest between rounds that left nothing to do.
	sweepEvery = 100 * time.Millisecond
	// A round is cut into short slices with pauses between them. Merely yielding
	// would not do: the runtime looks at sockets only when nothing else can run.
	sliceLength = time.Millisecond
	slicePause  = 2 * time.Millisecond
	// turnBudget is how many keys one turn deletes or moves.
	turnBudget = 128
)

// Sweeper deletes expired keys that nobody asks for, and returns sparse memory.
type Sweeper struct {
	// Paused stops the expiry, for tests of lazy expiry.
	Paused atomic.Bool

	data   *data.Plane
	runner *exec.Runner
	timer  *time.Timer
	// expiring and compacting are the slots where each sweep goes on, and compactingIn the database.
	expiring, compacting, compactingIn int
	// behind tells that this round has left expired keys in a slot.
	behind bool
	// nextExpiry is the earliest bound among the slots that this round has passed.
	nextExpiry int64
}

type tick struct{}

// Spawn starts the sweeper as a child of ctx's actor.
func (s *Sweeper) Spawn(ctx actor.Context, e *data.Plane) (*actor.PID, error) {
	s.data, s.runner, s.nextExpiry = e, e.Exec.NewRunner(exec.Client{NoTouch: true}), math.MaxInt64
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
		s.timer.Reset(s.slice())
	}
}

// slice works for a moment, and returns how long to pause.
func (s *Sweeper) slice() time.Duration {
	began := s.runner.Begin()
	// Expiry leaves compaction some time, since it is what makes the gaps.
	more := !s.Paused.Load() && !s.data.IsReplica() && s.expire(began.Add(sliceLength*3/4))
	s.data.Exec.Hooks.Delayed(exec.ExpiryDelay, began)
	if s.compacting+s.compactingIn > 0 || s.data.Slots.Store.Sparse() {
		more = s.compact(began.Add(sliceLength)) || more
	}
	_ = s.runner.End() // It has no replies to hold back.
	if more {
		return slicePause
	}
	return sweepEvery
}

// expire reports whether there is more to do at once. A slot that uses up the
// time waits for the next round, so that it cannot hold up the others.
func (s *Sweeper) expire(deadline time.Time) (more bool) {
	now := s.data.Exec.Now()
	if s.expiring == 0 {
		// Looking at every slot would delay some client by 200 µs, ten times a second.
		if s.nextExpiry = min(s.nextExpiry, s.data.Slots.Store.TakeNextExpiry()); s.nextExpiry >= now {
			return false
		}
		s.nextExpiry = math.MaxInt64
	}
	for s.expiring < hashslot.Count {
		slot := s.nextDue(now)
		for due := slot < hashslot.Count; due; {
			if due = s.runner.ExpireSome(slot, turnBudget); time.Now().After(deadline) {
				s.behind = s.behind || due
				return true
			}
		}
	}
	more, s.behind, s.expiring = s.behind, false, 0
	return more
}

// nextDue moves past the next slot that may have expired keys, and returns it, or hashslot.Count.
func (s *Sweeper) nextDue(now int64) int {
	slot := s.expiring
	for ; slot < hashslot.Count; slot++ {
		next := s.data.Slots.Store.NextExpiry(slot)
		if s.nextExpiry = min(s.nextExpiry, next); next < now {
			break
		}
	}
	s.expiring = slot + 1
	return slot
}

func (s *Sweeper) compact(deadline time.Time) (more bool) {
	for ; s.compacting < hashslot.Count; s.compacting++ {
		for database, table := range s.data.Slots.Store.Tables(s.compacting) {
			for more := database >= s.compactingIn && table.Len() > 0; more; {
				if s.compactingIn = database; time.Now().After(deadline) {
					return true
				}
				s.runner.Visit(s.compacting, func(exec.Turn) { more = table.Compact(turnBudget) })
			}
		}
		s.compactingIn = 0
	}
	s.compacting = 0
	return false
}
