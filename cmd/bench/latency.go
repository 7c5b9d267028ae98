package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/troupekv/troupe/cmd/bench/internal/load"
	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/wait"
)

func micros(d time.Duration) float64 { return d.Seconds() * 1e6 }
func millis(d time.Duration) float64 { return d.Seconds() * 1e3 }

// halfRate returns SETs, paced at half of what Valkey manages without pipelining.
func (f *fleet) halfRate(ctx context.Context, op load.Op, keys int) (load.Work, error) {
	w := load.Work{Op: op, Keys: keys, Pipeline: 1, Duration: f.slice}
	top, err := medianOf(3, func() (float64, error) {
		result, err := f.servers[valkey].run(ctx, w)
		return result.PerSecond(), err
	})
	w.Rate = top / 2
	return w, err
}

// tails adds the rows of p99 and p99.9 latency.
func (f *fleet) tails(ctx context.Context, name string, g goal, op load.Op, keys int) error {
	paced, err := f.halfRate(ctx, op, keys)
	if err != nil {
		return err
	}
	samples, err := f.sample(ctx, name, trial{Work: paced})
	if err != nil {
		return err
	}
	for _, percent := range []float64{99, 99.9} {
		f.table.add(row{
			name: fmt.Sprintf("%s at %s a second, p%g", name, figure(paced.Rate), percent), unit: "µs", goal: g,
			values: medians(samples, func(s sample) float64 { return micros(quantile(s.Latencies, percent/100)) }),
		})
	}
	return nil
}

func (b *bench) latency(ctx context.Context) error {
	return b.withKeys(ctx, set(value), func(f *fleet) error {
		return errors.Join(f.tails(ctx, "SET", atMost(1), set(value), b.keys), f.tails(ctx, "GET", atMost(1), get(value), b.keys))
	})
}

func (b *bench) snapshot(ctx context.Context) error {
	keys := 2 * b.keys
	return b.withFleet(ctx, func(f *fleet) error {
		if err := f.fill(ctx, set(value), keys); err != nil {
			return err
		}
		paced, err := f.halfRate(ctx, set(value), keys)
		if err != nil {
			return err
		}
		name := "Snapshot of " + count(keys) + " keys under SETs, "
		f.measure(func(s *server) ([]float64, error) { return s.snapshotUnder(ctx, paced) },
			row{name: name + "p99", unit: "µs", goal: atMost(1)},
			row{name: name + "p99.9", unit: "µs", goal: atMost(1)},
			row{name: name + "longest wait", unit: "ms", goal: under(20)},
			row{name: name + "memory growth", unit: "%", goal: under(15)},
			row{name: name + "duration", unit: "s"})
		f.measure(func(s *server) ([]float64, error) { return s.fullSync(ctx, b.cores.spare, keys) },
			row{name: "Full sync of " + count(keys) + " keys", unit: "s", goal: atMost(1)})
		f.measure(func(s *server) ([]float64, error) { return s.reload(ctx, keys) },
			row{name: "Start with an RDB of " + count(keys) + " keys", unit: "s", goal: atMost(1)})
		return nil
	})
}

// snapshotUnder keeps the work going, slice by slice, until a BGSAVE has ended.
func (s *server) snapshotUnder(ctx context.Context, w load.Work) ([]float64, error) {
	client, err := load.Dial(s.Addr, connections)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	_, err = client.Run(ctx, w) // so that the connections' buffers are not counted as growth
	before, err2 := resident(s.PID())
	start := time.Now()
	if err := errors.Join(err, err2, s.Client.BgSave(ctx).Err()); err != nil {
		return nil, err
	}
	// BGSAVE's own reply counts: a fork holds up every client for that long.
	waits, peak := []time.Duration{time.Since(start)}, before
	for saving := true; saving; {
		result, err1 := client.Run(ctx, w)
		now, err2 := residentWithForks(s.PID())
		info, err3 := admin.Fields(s.Client.Info(ctx, "persistence"))
		if err := errors.Join(err1, err2, err3); err != nil {
			return nil, err
		}
		waits, peak, saving = append(waits, result.Latencies...), max(peak, now), info["rdb_bgsave_in_progress"] == "1"
	}
	took := time.Since(start).Seconds()
	return []float64{
		micros(quantile(waits, 0.99)), micros(quantile(waits, 0.999)), millis(quantile(waits, 1)), 100 * (peak/before - 1), took,
	}, expectField(s.Client.Info(ctx, "persistence"), "rdb_last_bgsave_status", "ok")
}

func (s *server) fullSync(ctx context.Context, cpus string, keys int) ([]float64, error) {
	peer, err := s.addPeer(ctx, cpus)
	if err != nil {
		return nil, err
	}
	defer peer.Kill()
	start := time.Now()
	if err := s.follow(ctx, peer); err != nil {
		return nil, err
	}
	took, id := time.Since(start), peer.Client.ClusterMyID(ctx).Val()
	err = expectKeys(ctx, peer, keys)
	peer.Kill()
	// A master that restarts would wait for word from this replica.
	return []float64{took.Seconds()}, errors.Join(err, s.Client.ClusterForget(ctx, id).Err())
}

func (s *server) reload(ctx context.Context, keys int) ([]float64, error) {
	if err := s.Client.Save(ctx).Err(); err != nil {
		return nil, err
	}
	s.Kill()
	start := time.Now()
	if err := s.Restart(ctx); err != nil {
		return nil, err
	}
	// A server refuses to count its keys while it loads them, and Troupe also until it is sure to lead its shard.
	if err := wait.Until(ctx, func() error { return s.Client.DBSize(ctx).Err() }); err != nil {
		return nil, err
	}
	return []float64{time.Since(start).Seconds()}, expectKeys(ctx, s.Process, keys)
}
