package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
	"time"

	"github.com/troupekv/troupe/cmd/bench/internal/chaos"
	"github.com/troupekv/troupe/cmd/bench/internal/load"
	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/wait"
	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/transport/resp"
)

const (
	shards      = 3
	nodeTimeout = chaos.NodeTimeout
	// probeInterval is the resolution of pauses and failover times.
	probeInterval = time.Millisecond
)

// withPair measures on a master that owns every slot and one that has none.
func (b *bench) withPair(ctx context.Context, c contender, flags []string, measure func(*server, *launch.Process) ([]float64, error)) ([]float64, error) {
	b.status.show("%s %v", c.name, flags)
	s, err := b.startServer(ctx, c, withFlags(flags...))
	if err != nil {
		return nil, err
	}
	defer s.stop()
	if err := awaitUp(ctx, s.Process); err != nil {
		return nil, err
	}
	peer, err := s.addPeer(ctx, b.cores.spare)
	if err != nil {
		return nil, err
	}
	return measure(s, peer)
}

func (b *bench) publish(ctx context.Context) error {
	rows := []row{{name: "PUBLISH to another node, pipeline 16", unit: "msg/s", goal: atLeast(1)}}
	return b.perTransport(rows, func(c contender, flags ...string) ([]float64, error) {
		return b.withPair(ctx, c, flags, func(s *server, peer *launch.Process) ([]float64, error) {
			rate, err := medianOf(b.slices, func() (float64, error) { return deliveryRate(ctx, s, peer, b.keys/50) })
			return []float64{rate}, err
		})
	})
}

// deliveryRate publishes on one node until a subscriber on another has it all.
func deliveryRate(ctx context.Context, s *server, peer *launch.Process, messages int) (float64, error) {
	const message = "*3\r\n$7\r\nmessage\r\n$4\r\nnews\r\n$5\r\nhello\r\n"
	subscriber, err := net.Dial("tcp", peer.Addr)
	if err != nil {
		return 0, err
	}
	defer subscriber.Close()
	expect := func(text string, times int) error {
		got := make([]byte, len(text)*times)
		_ = subscriber.SetDeadline(time.Now().Add(30 * time.Second))
		if n, err := io.ReadFull(subscriber, got); err != nil {
			return fmt.Errorf("the subscriber got %d of %d messages: %w", n/len(text), times, err)
		}
		if bytes.Count(got, []byte(text)) != times {
			return fmt.Errorf("the subscriber got %.100q", got)
		}
		return nil
	}
	_, err = subscriber.Write(resp.AppendCommand(nil, "SUBSCRIBE", "news"))
	if err := errors.Join(err, expect("*3\r\n$9\r\nsubscribe\r\n$4\r\nnews\r\n:1\r\n", 1)); err != nil {
		return 0, err
	}
	delivered := make(chan error, 1)
	go func() { delivered <- expect(message, messages) }()
	start := time.Now()
	if err := s.fill(ctx, load.Command("PUBLISH", "news", "hello").Starts(":"), messages); err != nil {
		return 0, err
	}
	err = <-delivered
	return float64(messages) / time.Since(start).Seconds(), err
}

// keyOf returns a key in the given shard of a newly formed cluster.
func keyOf(shard int) string {
	for i := 0; ; i++ {
		if key := "probe:" + strconv.Itoa(i); hashslot.Of([]byte(key))*shards/hashslot.Count == shard {
			return key
		}
	}
}

// A stopwatch sends a signal to one node of a shard, and times what that does to the writes of a key.
type stopwatch func(ctx context.Context, master, replica *launch.Process, key string, signal syscall.Signal) (float64, error)

// perSignal adds a row for each signal, which goes to a shard of its own in the same cluster.
func (b *bench) perSignal(ctx context.Context, tune tuning, rows []row, signals []syscall.Signal, measure stopwatch) error {
	return b.perTransport(rows, func(c contender, flags ...string) (times []float64, err error) {
		b.status.show("%s %v", c.name, flags)
		spec, err := b.spec(c, b.cores.all, tune)
		if err != nil {
			return nil, err
		}
		spec = spec.With(flags...).With("--cluster-node-timeout", strconv.Itoa(int(nodeTimeout.Milliseconds())))
		nodes, err := launch.StartCluster(ctx, spec, shards, 1)
		if err != nil {
			return nil, err
		}
		defer nodes.Kill()
		for shard, signal := range signals {
			took, err := measure(ctx, nodes[shard], nodes[shards+shard], keyOf(shard), signal)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", rows[shard].name, err)
			}
			times = append(times, took)
		}
		return times, nil
	})
}

func (b *bench) failover(ctx context.Context) error {
	signals := []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGTERM}
	rows := []row{
		{name: "Failover after kill -9", unit: "s", goal: under(0.5)},
		{name: "Failover after a freeze, node timeout 2 s", unit: "s", goal: under(2.4)},
		{name: "Failover after SIGTERM", unit: "s", goal: under(1)},
	}
	return b.perSignal(ctx, withFlags(), rows, signals, timeFailover)
}

// timeFailover is the seconds from a signal for the master to the replica's first accepted write.
func timeFailover(ctx context.Context, master, replica *launch.Process, key string, signal syscall.Signal) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*nodeTimeout)
	defer cancel()
	// The news of the last failover must spread. A fixed wait would always end at the same point between two pings.
	if err := wait.Sleep(ctx, nodeTimeout/2+rand.N(nodeTimeout/2)); err != nil {
		return 0, err
	}
	err := wait.Until(ctx, func() error {
		conn := master.Client.Conn()
		defer conn.Close()
		if err := conn.Set(ctx, key, 1, 0).Err(); err != nil {
			return err
		}
		if acks, err := conn.Wait(ctx, 1, time.Second).Result(); acks != 1 {
			return cmp.Or(err, errors.New("the replica does not acknowledge writes"))
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	start := time.Now()
	master.Signal(signal)
	for {
		got, err := replica.Client.Incr(ctx, key).Result()
		switch {
		case err == nil && got == 2:
			return time.Since(start).Seconds(), nil
		case err == nil:
			return 0, errors.New("the new master lost a write that it had acknowledged")
		case wait.Sleep(ctx, probeInterval) != nil:
			return 0, fmt.Errorf("the replica did not take over: %w", err)
		}
	}
}
