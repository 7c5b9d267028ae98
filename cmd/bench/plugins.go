package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/troupekv/troupe/cmd/bench/internal/load"
	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/wait"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

// These scripts do for Valkey what the bank's deposit and TALLY.ADD do, in the quickest way that it has.
const (
	depositScript = `local amount = tonumber(ARGV[1])
if amount <= 0 then return redis.error_reply('the amount is not positive') end
return redis.call('HINCRBY', KEYS[1], 'Balance', ARGV[1])`
	tallyScript = `return redis.call('INCRBY', KEYS[1], ARGV[1])`
)

// build compiles a program of the checkout in which the benchmark runs.
func (b *bench) build(ctx context.Context, name string, env []string, args ...string) (path string, err error) {
	b.status.show("building %s", name)
	path = filepath.Join(b.dir, name)
	build := exec.CommandContext(ctx, "go", append([]string{"build", "-o", path}, args...)...)
	build.Env = append(os.Environ(), env...)
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build %s: %w: %s", name, err, output)
	}
	return path, nil
}

// againstScript adds a row in which Troupe runs an op, and the others a script with a key and the argument 1.
func (f *fleet) againstScript(ctx context.Context, name string, g goal, op load.Op, script string) error {
	sha, err := f.loadScript(ctx, script)
	if err == nil {
		t := pipelined(counted("EVALSHA", sha, "1", key, "1"), f.keys)
		t.onTroupe = &op
		f.throughput(ctx, name+", pipeline 16", g, t)
	}
	return err
}

func (b *bench) wasm(ctx context.Context) error {
	path, err := b.build(ctx, "tally.wasm", []string{"GOOS=wasip1", "GOARCH=wasm"}, "-buildmode=c-shared", "./plugins/wasm/example")
	if err != nil {
		return err
	}
	module, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return b.withFleet(ctx, func(f *fleet) error {
		if err := f.servers[troupe].Client.WithTimeout(time.Minute).Do(ctx, "PLUGIN", "LOAD", "tally", module).Err(); err != nil {
			return err
		}
		return f.againstScript(ctx, "A sandboxed command against a script", atLeast(1), counted("TALLY.ADD", key, "1"), tallyScript)
	}, "--enable-module-command", "yes")
}

// bankNode returns a node that has the bank: the one that is measured if it does, as when it is being profiled.
func (b *bench) bankNode(ctx context.Context) (string, error) {
	s, err := b.startServer(ctx, b.contenders[troupe], withFlags())
	if err != nil {
		return "", err
	}
	defer s.stop()
	if strings.Contains(s.Client.Info(ctx, "modules").Val(), "name=bank,") {
		return s.path, nil
	}
	return b.build(ctx, "bank-node", []string{"CGO_ENABLED=0"}, "-pgo=cmd/node/default.pgo", "./cmd/bench/internal/banknode")
}

func (b *bench) actors(ctx context.Context) error {
	path, err := b.bankNode(ctx)
	if err != nil {
		return err
	}
	standard := b.contenders[troupe].path
	b.contenders[troupe].path = path
	defer func() { b.contenders[troupe].path = standard }()
	err = b.withFleet(ctx, func(f *fleet) error {
		ask := load.Command("ACTOR", "ASK", "account", key, "deposit", `{"Amount":1}`).Starts("$")
		return f.againstScript(ctx, "Asking an actor against a script", atLeast(2), ask, depositScript)
	})
	if err != nil {
		return err
	}
	rows := []row{{name: "Messages between actors on two nodes", unit: "msg/s", goal: over(100_000)}}
	return b.perTransport(rows, func(c contender, flags ...string) ([]float64, error) {
		if c.path != path {
			return []float64{math.NaN()}, nil
		}
		return b.withPair(ctx, c, flags, func(s *server, peer *launch.Process) ([]float64, error) {
			rate, err := b.mailRate(ctx, s, peer)
			return []float64{rate}, err
		})
	})
}

// mailRate has clients ask accounts on one node for transfers, until all have arrived in accounts on the other.
func (b *bench) mailRate(ctx context.Context, s *server, peer *launch.Process) (float64, error) {
	const accounts, sender, far = 1000, "account:###", "{far}"
	slot := hashslot.Of([]byte(far))
	err := errors.Join(
		s.Client.Do(ctx, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", peer.Client.ClusterMyID(ctx).Val()).Err(),
		s.fill(ctx, load.Command("ACTOR", "ASK", "account", sender, "deposit", `{"Amount":1000000000}`).Starts("$"), accounts),
		wait.Until(ctx, func() error { return peer.Client.Exists(ctx, far).Err() }),
	)
	if err != nil {
		return 0, err
	}
	transfers := load.Work{
		Op:   load.Command("ACTOR", "ASK", "account", sender, "transfer", `{"To":"`+far+`###","Amount":1}`).Starts("$"),
		Keys: accounts, Pipeline: 16, Count: b.keys / 10,
	}
	sent := 0
	return medianOf(b.slices, func() (float64, error) {
		start := time.Now()
		if _, err := s.run(ctx, transfers); err != nil {
			return 0, err
		}
		sent += transfers.Count
		err := wait.Until(ctx, func() error {
			return expectField(peer.Client.Info(ctx, "stats"), "actor_messages_delivered", strconv.Itoa(sent))
		})
		return float64(transfers.Count) / time.Since(start).Seconds(), err
	})
}
