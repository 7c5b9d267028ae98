package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os/exec"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/troupekv/troupe/cmd/internal/admin"
	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

func (b *bench) migrate(ctx context.Context) error {
	name := "MIGRATESLOTS of " + count(b.keys) + " keys"
	rows := []row{{name: name, unit: "s", goal: atMost(1)}, {name: name + ", longest pause", unit: "ms", goal: under(50)}}
	return b.perTransport(rows, func(c contender, flags ...string) ([]float64, error) {
		if c.name == "Redis" {
			return []float64{math.NaN(), math.NaN()}, nil // it has no MIGRATESLOTS
		}
		// The source stays a master, so that it does not sync from the target.
		flags = append(flags, "--cluster-allow-replica-migration", "no")
		return b.withPair(ctx, c, flags, func(s *server, peer *launch.Process) ([]float64, error) {
			if err := s.fill(ctx, set(value), b.keys); err != nil {
				return nil, err
			}
			figures, err := moveEverything(ctx, s.Process, peer)
			return figures, cmp.Or(err, expectKeys(ctx, peer, b.keys+1))
		})
	})
}

// moveEverything times a move of all slots, until a client that follows MOVED
// has written to the target, and that client's longest wait.
func moveEverything(ctx context.Context, source, target *launch.Process) ([]float64, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	slots := admin.SlotRange(0, hashslot.Count-1)
	id, start := target.Client.ClusterMyID(ctx).Val(), time.Now()
	go func() {
		if err := admin.MoveSlots(ctx, source.Client, slots, id); err != nil {
			cancel(err)
		}
	}()
	var longest time.Duration
	for writes := int64(1); ; writes++ {
		began := time.Now()
		got, err := source.Client.Incr(ctx, "probe").Result()
		moved := redis.HasErrorPrefix(err, "MOVED")
		for redis.HasErrorPrefix(err, "MOVED") {
			got, err = target.Client.Incr(ctx, "probe").Result()
		}
		if longest = max(longest, time.Since(began)); err == nil && got != writes {
			err = fmt.Errorf("the counter is at %d after %d INCRs", got, writes)
		}
		if err := cmp.Or(context.Cause(ctx), err); err != nil || moved {
			return []float64{time.Since(start).Seconds(), millis(longest)}, err
		}
		time.Sleep(probeInterval)
	}
}

// reshard moves slots key by key, as the peers' own tool does.
func (b *bench) reshard(ctx context.Context) error {
	const slots = 500
	cli, err := launch.RedisCLI.Find()
	if err != nil {
		return err
	}
	rows := []row{{name: "redis-cli --cluster reshard, per slot", unit: "ms", goal: atMost(1.5)}}
	return b.perTransport(rows, func(c contender, flags ...string) ([]float64, error) {
		return b.withPair(ctx, c, flags, func(s *server, peer *launch.Process) ([]float64, error) {
			if err := s.fill(ctx, set(value), b.keys); err != nil {
				return nil, err
			}
			reshard := exec.CommandContext(ctx, cli, "--cluster", "reshard", s.Addr, "--cluster-yes", "--cluster-slots", strconv.Itoa(slots),
				"--cluster-from", s.Client.ClusterMyID(ctx).Val(), "--cluster-to", peer.Client.ClusterMyID(ctx).Val())
			start := time.Now()
			if output, err := reshard.CombinedOutput(); err != nil {
				return nil, fmt.Errorf("%w: %s", err, output[max(0, len(output)-200):])
			}
			perSlot := millis(time.Since(start)) / slots
			return []float64{perSlot}, expectKeys(ctx, s.Process, b.keys-int(peer.Client.DBSize(ctx).Val()))
		})
	})
}
