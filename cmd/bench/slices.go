package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/troupekv/troupe/cmd/bench/internal/load"
	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/wait"
)

// A trial is work that the servers take turns at.
type trial struct {
	load.Work
	connections int                 // the standard number if zero
	prepare     func(*server) error // before each slice, untimed
	onTroupe    *load.Op            // in place of the work's, if set
}

// A sample is one slice of one server.
type sample struct {
	load.Result
	cpu time.Duration
}

// sample returns the slices of each server.
func (f *fleet) sample(ctx context.Context, name string, t trial) ([][]sample, error) {
	clients := make([]*load.Client, len(f.servers))
	for i, s := range f.servers {
		c, err := load.Dial(s.Addr, cmp.Or(t.connections, connections))
		if err != nil {
			return nil, err
		}
		defer c.Close()
		clients[i] = c
	}
	t.Duration = f.slice
	samples := make([][]sample, len(f.servers))
	for round := range f.slices {
		f.status.show("%s, slice %d", name, round+1)
		err := f.eachIndex(func(i int, s *server) error {
			one, err := f.runSlice(ctx, t, s, clients[i])
			samples[i] = append(samples[i], one)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return samples, nil
}

func (f *fleet) runSlice(ctx context.Context, t trial, s *server, c *load.Client) (sample, error) {
	if t.prepare != nil {
		if err := t.prepare(s); err != nil {
			return sample{}, err
		}
	}
	if err := errors.Join(f.each(func(s *server) error { return s.awaitFiles(ctx) }), s.awaitInSync(ctx)); err != nil {
		return sample{}, err
	}
	if t.onTroupe != nil && s == f.servers[troupe] {
		t.Op = *t.onTroupe
	}
	t.Spin = len(s.peers) == 0 || f.cores.spare != f.cores.client
	before, err1 := cpuTime(s.PID())
	result, err := c.Run(ctx, t.Work)
	if err == nil && len(s.peers) > 0 {
		// A replica that is still catching up would slow the next server's slice.
		err = awaitReplica(ctx, s)
	}
	after, err2 := cpuTime(s.PID())
	return sample{result, after - before}, errors.Join(err, err1, err2)
}

// medians reduces each server's slices to one figure.
func medians(samples [][]sample, of func(sample) float64) []float64 {
	figures := make([]float64, len(samples))
	for i, slices := range samples {
		values := make([]float64, len(slices))
		for j, s := range slices {
			values[j] = of(s)
		}
		figures[i] = median(values)
	}
	return figures
}

// throughput adds a row of operations a second.
func (f *fleet) throughput(ctx context.Context, name string, g goal, t trial) {
	samples, err := f.sample(ctx, name, t)
	if err != nil {
		f.table.fail(name, err)
		return
	}
	f.table.add(row{
		name: name, unit: "ops/s", goal: g,
		values: medians(samples, sample.PerSecond),
		perCPU: medians(samples, func(s sample) float64 { return float64(s.Ops) / s.cpu.Seconds() }),
	})
}

// roundTrip adds a row of the time that a lone client waits for each reply.
func (f *fleet) roundTrip(ctx context.Context, name string, op load.Op) {
	t := pipelined(op, f.keys).depth(1)
	t.connections = 1
	samples, err := f.sample(ctx, name, t)
	if err != nil {
		f.table.fail(name, err)
		return
	}
	f.table.add(row{name: name, unit: "µs", goal: atMost(1), values: medians(samples, func(s sample) float64 { return 1e6 / s.PerSecond() })})
}

// pipelined is an op on random keys, at the usual depth.
func pipelined(op load.Op, keys int) trial {
	return trial{Work: load.Work{Op: op, Keys: keys, Pipeline: 16}}
}

func (t trial) depth(pipeline int) trial {
	t.Pipeline = pipeline
	return t
}

// awaitFiles waits out a snapshot or a rewrite, which would slow another server's slice.
func (s *server) awaitFiles(ctx context.Context) error {
	return wait.Until(ctx, func() (err error) {
		for _, p := range append(launch.Nodes{s.Process}, s.peers...) {
			info := p.Client.Info(ctx, "persistence")
			err = errors.Join(err, expectField(info, "rdb_bgsave_in_progress", "0"), expectField(info, "aof_rewrite_in_progress", "0"))
		}
		return err
	})
}

func awaitReplica(ctx context.Context, s *server) error {
	master, err := admin.Fields(s.Client.Info(ctx, "replication"))
	if err != nil {
		return err
	}
	target, _ := strconv.Atoi(master["master_repl_offset"])
	return wait.Until(ctx, func() error {
		replica, err := admin.Fields(s.peers[0].Client.Info(ctx, "replication"))
		if offset, _ := strconv.Atoi(replica["slave_repl_offset"]); err == nil && offset < target {
			return fmt.Errorf("the replica is at offset %d of %d", offset, target)
		}
		return err
	})
}
