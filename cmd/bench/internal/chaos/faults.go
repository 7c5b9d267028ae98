package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/troupekv/troupe/cmd/internal/wait"
)

const (
	// FaultLength is long enough for any server to fail over. It is also about the mean time that a fault takes.
	FaultLength = 5 * NodeTimeout / 2
	// blip is too short for a failover, and long enough for a replica to fall behind.
	blip = NodeTimeout / 2
)

type kind struct {
	name    string
	inflict func(*scene, context.Context) error
}

func kinds() []kind {
	return []kind{
		{"kill-master", func(s *scene, ctx context.Context) error { return s.crash(ctx, FaultLength, s.master()) }},
		{"kill-replica", func(s *scene, ctx context.Context) error { return s.crash(ctx, blip, s.replica()) }},
		{"kill-all", func(s *scene, ctx context.Context) error { return s.crash(ctx, 0, slices.Clone(s.members)...) }},
		{"freeze-master", func(s *scene, ctx context.Context) error { return endAfter(ctx, FaultLength, s.freeze(s.master())) }},
		{"freeze-replica", func(s *scene, ctx context.Context) error { return endAfter(ctx, 2*blip, s.freeze(s.replica())) }},
		{"isolate-master", func(s *scene, ctx context.Context) error { return endAfter(ctx, FaultLength, s.isolate(s.master())) }},
		{"isolate-replica", func(s *scene, ctx context.Context) error { return endAfter(ctx, 2*blip, s.isolate(s.replica())) }},
		{"stale-replica", (*scene).leaveAStaleReplica},
		{"move-atomic", (*scene).moveAtomically},
		{"move-keys", (*scene).moveKeyByKey},
		{"move-atomic-kill", func(s *scene, ctx context.Context) error {
			return s.crashDuring(ctx, atomicWindow, s.attemptAtomicMove)
		}},
		{"move-keys-kill", func(s *scene, ctx context.Context) error { return s.crashDuring(ctx, keyByKeyWindow, s.moveKeyByKey) }},
	}
}

// Kinds names the kinds of fault.
func Kinds() (names []string) {
	for _, k := range kinds() {
		names = append(names, k.name)
	}
	return names
}

// A Fault is one entry of a schedule.
type Fault struct {
	kind
	shard int
	seed  uint64
}

func (f Fault) String() string { return fmt.Sprintf("%s in shard %d", f.name, f.shard) }

// MovesAtomically reports whether the fault needs CLUSTER MIGRATESLOTS.
func (f Fault) MovesAtomically() bool { return strings.HasPrefix(f.name, "move-atomic") }

// Schedule draws n faults of the named kinds. It uses each kind once before any comes again.
func Schedule(names []string, n int, seed uint64) (faults []Fault, err error) {
	var chosen []kind
	for _, name := range names {
		i := slices.Index(Kinds(), name)
		if i < 0 {
			return nil, fmt.Errorf("there is no fault %q, only %s", name, strings.Join(Kinds(), ", "))
		}
		chosen = append(chosen, kinds()[i])
	}
	random := rand.New(rand.NewPCG(seed, 0))
	for len(faults) < n && len(chosen) > 0 {
		for _, i := range random.Perm(len(chosen))[:min(len(chosen), n-len(faults))] {
			faults = append(faults, Fault{chosen[i], random.IntN(shards), random.Uint64()})
		}
	}
	return faults, nil
}

// A scene is the cluster as a fault finds it.
type scene struct {
	*arena
	lineup
	shard  int
	random *rand.Rand
	// A move takes one of the clients' slots from the shard source to the shard target.
	slot, source, target int
}

// suffer inflicts a fault on a sound cluster, and returns once it is sound again.
func (a *arena) suffer(ctx context.Context, f Fault) error {
	if err := wait.Sleep(ctx, blip); err != nil { // for the clients to write what the fault may lose
		return err
	}
	l, err := a.awaitRecovery(ctx)
	if err != nil {
		return err
	}
	a.journal.Print("== ", f)
	s := &scene{arena: a, lineup: l, shard: f.shard, random: rand.New(rand.NewPCG(f.seed, 0))}
	s.chooseMove()
	if err := f.inflict(s, ctx); err != nil {
		return err
	}
	if _, err = a.awaitRecovery(ctx); err == nil {
		a.journal.Print("recovered")
	}
	return err
}

func (s *scene) master() *member  { return s.masters[s.shard] }
func (s *scene) replica() *member { return s.replicas[s.shard] }

func endAfter(ctx context.Context, d time.Duration, end func()) error {
	defer end()
	return wait.Sleep(ctx, d)
}

func (s *scene) crash(ctx context.Context, downtime time.Duration, victims ...*member) error {
	s.kill(victims...)
	err := wait.Sleep(ctx, downtime)
	for _, i := range s.random.Perm(len(victims)) {
		if err == nil {
			err = s.restart(ctx, victims[i])
		}
	}
	return err
}

// leaveAStaleReplica kills a master whose replica has missed writes. To elect that replica is to lose them.
func (s *scene) leaveAStaleReplica(ctx context.Context) error {
	heal := s.isolate(s.replica())
	err := wait.Sleep(ctx, blip)
	s.kill(s.master())
	heal()
	if err := errors.Join(err, wait.Sleep(ctx, FaultLength)); err != nil {
		return err
	}
	return s.restart(ctx, s.master())
}

// crashDuring kills either end of a move, at some moment within window of its start.
func (s *scene) crashDuring(ctx context.Context, window time.Duration, move func(context.Context) error) error {
	victim := s.masters[[]int{s.source, s.target}[s.random.IntN(2)]]
	delay := time.Duration(s.random.Int64N(int64(window)))
	moved := make(chan error, 1)
	go func() { moved <- move(ctx) }()
	return errors.Join(wait.Sleep(ctx, delay), s.crash(ctx, blip, victim), <-moved)
}
