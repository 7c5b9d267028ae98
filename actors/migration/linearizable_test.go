package migration_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

// counters models keys that INCR counts up. An output of 0 is a lost reply, which fits any state.
var counters = porcupine.Model{
	Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
		parts = make([][]porcupine.Operation, counterKeys)
		for _, op := range history {
			parts[op.Input.(int)] = append(parts[op.Input.(int)], op)
		}
		return parts
	},
	Init: func() any { return int64(0) },
	Step: func(state, _, output any) (bool, any) {
		next := state.(int64) + 1
		return output == next || output == int64(0), next
	},
}

const counterKeys = 4

// counting is the clients of a test, and what they have seen.
type counting struct {
	client  *redis.ClusterClient
	began   time.Time
	done    atomic.Int64
	mu      sync.Mutex
	history []porcupine.Operation
}

func (c *counting) run(ctx context.Context, id int) {
	for key := id; ctx.Err() == nil; key++ {
		op := porcupine.Operation{ClientId: id, Input: key % counterKeys, Call: int64(time.Since(c.began))}
		value, err := c.client.Incr(context.Background(), fmt.Sprint("{b}", op.Input)).Result()
		op.Output, op.Return = value, int64(time.Since(c.began))
		if _, refused := errors.AsType[redis.Error](err); refused {
			continue
		} else if err != nil {
			op.Return = math.MaxInt64
		}
		c.mu.Lock()
		c.history = append(c.history, op)
		c.mu.Unlock()
		c.done.Add(1)
		time.Sleep(time.Millisecond)
	}
}

func (c *counting) awaitProgress(t *testing.T) {
	before := c.done.Load()
	require.Eventually(t, func() bool { return c.done.Load() > before+50 }, patience, time.Millisecond)
}

func TestCountersStayLinearizableThroughMovesAndFailovers(t *testing.T) {
	onBothTransports(t, func(t *testing.T, transport string) {
		c := testcluster.Start(t, testcluster.Options{
			Masters: 2, Replicas: 1, Transport: transport, Config: map[string]string{"cluster-node-timeout": "10000"},
		})
		load := &counting{began: time.Now(), client: redis.NewClusterClient(&redis.ClusterOptions{Addrs: c.Addrs(), ReadTimeout: patience})}
		defer load.client.Close()
		ctx, stop := context.WithCancel(t.Context())
		var clients sync.WaitGroup
		defer clients.Wait()
		defer stop()
		for id := range 8 {
			clients.Go(func() { load.run(ctx, id) })
		}

		for round := range 4 {
			load.awaitProgress(t)
			source, target := ends(c, "b")
			startMove(t, source, target, "b")
			requireEnd(t, source, "success")
			load.awaitProgress(t)

			finish := c.HoldSlot(3300, source, "{b}0", "{b}1")
			load.awaitProgress(t)
			finish()

			// This failover races with the move, which may or may not get through.
			end := []*testcluster.Node{source, target}[round%2]
			successor := end.Replicas()[0]
			startMove(t, source, target, "b")
			c.FailOver(successor)
			for _, n := range []*testcluster.Node{source, target} {
				require.Eventually(t, func() bool { return hasEnded(lastMove(n)) }, patience, time.Millisecond)
			}
			c.Settle()
		}
		load.awaitProgress(t)
		stop()
		clients.Wait()
		assert.Equal(t, porcupine.Ok, porcupine.CheckOperationsTimeout(counters, load.history, patience))
	})
}
