package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/wait"
	"github.com/troupekv/troupe/plugins/health"
)

// addReplicas gives every server a replica, and waits until replies depend on it wherever they will.
func (f *fleet) addReplicas(ctx context.Context) error {
	return f.each(func(s *server) error {
		peer, err := s.addPeer(ctx, f.cores.spare)
		if err != nil {
			return err
		}
		if err := s.follow(ctx, peer); err != nil {
			return err
		}
		return s.awaitInSync(ctx)
	})
}

// awaitInSync keeps a master that has gone on without its replica from being measured.
func (s *server) awaitInSync(ctx context.Context) error {
	if len(s.peers) == 0 {
		return nil
	}
	id := s.peers[0].Client.ClusterMyID(ctx).Val()
	return wait.Until(ctx, func() error {
		info, err := admin.Fields(s.Client.Info(ctx, "replication"))
		if r := health.ReportOf(info); err == nil && r.Promise != "" && !slices.Contains(r.Members, id) {
			return fmt.Errorf("the replica is not in sync, and the promise is %s %s", r.Promise, r.Reason)
		}
		return err
	})
}

func (b *bench) withReplica(ctx context.Context) error {
	return b.withKeys(ctx, set(value), func(f *fleet) error {
		if err := f.addReplicas(ctx); err != nil {
			return err
		}
		for _, r := range []struct {
			pipeline int
			set, get goal
		}{{1, atLeast(0.95), goal{}}, {16, atLeast(1.3), atLeast(1.3)}, {64, atLeast(1.4), goal{}}} {
			name := fmt.Sprintf("pipeline %d, with a replica", r.pipeline)
			f.throughput(ctx, "SET, "+name, r.set, pipelined(set(value), b.keys).depth(r.pipeline))
			f.throughput(ctx, "GET, "+name, r.get, pipelined(get(value), b.keys).depth(r.pipeline))
		}
		return nil
	})
}

// onDefaults leaves Troupe's files to its defaults, and gives the others the appendfsync that matches them.
func onDefaults(appendfsync string) tuning {
	return func(c contender, spec launch.Spec) launch.Spec {
		if spec.Persist = true; c.name == "Troupe" {
			return spec
		}
		return spec.With("--appendonly", "yes", "--appendfsync", appendfsync)
	}
}

func (b *bench) defaults(ctx context.Context) error {
	measure := func(name, appendfsync string, replicated bool) error {
		return b.withTunedFleet(ctx, onDefaults(appendfsync), func(f *fleet) error {
			err := f.fill(ctx, set(value), b.keys)
			if err == nil && replicated {
				err = f.addReplicas(ctx)
			}
			if err != nil {
				return err
			}
			name := fmt.Sprintf("defaults, %s; others with appendfsync %s", name, appendfsync)
			f.throughput(ctx, "SET, pipeline 1, "+name, atLeast(1), pipelined(set(value), b.keys).depth(1))
			f.throughput(ctx, "SET, pipeline 16, "+name, atLeast(1.2), pipelined(set(value), b.keys))
			return nil
		})
	}
	return errors.Join(measure("with a replica", "everysec", true), measure("alone", "always", false))
}

func (b *bench) holds(ctx context.Context) error {
	signals := []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP}
	rows := []row{
		{name: "Writes held by a killed replica", unit: "ms", goal: under(50)},
		{name: "Writes held by a frozen replica", unit: "ms", goal: under(1000)},
	}
	return b.perSignal(ctx, onDefaults("everysec"), rows, signals, timeHold)
}

// timeHold is the longest wait, in milliseconds, of a client that writes from the signal until the replica must have been found dead.
func timeHold(ctx context.Context, master, replica *launch.Process, key string, signal syscall.Signal) (longest float64, err error) {
	s := &server{Process: master, peers: launch.Nodes{replica}}
	if err := errors.Join(s.awaitInSync(ctx), master.Client.Incr(ctx, key).Err()); err != nil {
		return 0, err
	}
	replica.Signal(signal)
	for start := time.Now(); err == nil && time.Since(start) < 3*nodeTimeout/2; {
		began := time.Now()
		err = master.Client.Incr(ctx, key).Err()
		longest = max(longest, millis(time.Since(began)))
		err = errors.Join(err, wait.Sleep(ctx, probeInterval))
	}
	return longest, err
}
