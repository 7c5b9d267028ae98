package memory_test

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

const (
	patience, poll = 30 * time.Second, 5 * time.Millisecond
	valueSize      = 1000
)

type fixture struct {
	*testing.T
	cluster *testcluster.Cluster
	node    *testcluster.Node
	client  *redis.Client
}

func (f fixture) do(args ...any) any {
	f.Helper()
	reply, err := f.node.Do(args...)
	require.NoError(f, err)
	return reply
}

func (f fixture) info(field string) int64 {
	f.Helper()
	n, err := strconv.ParseInt(f.node.Info(field), 10, 64)
	require.NoError(f, err)
	return n
}

// each runs a command for the keys prefix0 and on, and returns the first error.
// Its pipelines are too short for their buffers to count as used memory.
func (f fixture) each(prefix string, n int, command string, args ...any) (replies []redis.Cmder, err error) {
	const pipeline = 10
	for first := 0; first < n; first += pipeline {
		some, failure := f.client.Pipelined(context.Background(), func(p redis.Pipeliner) error {
			for i := first; i < min(first+pipeline, n); i++ {
				p.Do(context.Background(), append([]any{command, prefix + strconv.Itoa(i)}, args...)...)
			}
			return nil
		})
		replies, err = append(replies, some...), cmp.Or(err, failure)
	}
	return replies, err
}

func (f fixture) fill(prefix string, n int, options ...any) error {
	_, err := f.each(prefix, n, "SET", append([]any{strings.Repeat("v", valueSize)}, options...)...)
	return err
}

func (f fixture) surviving(prefix string, n int) (count int64) {
	replies, err := f.each(prefix, n, "EXISTS")
	require.NoError(f, err)
	for _, reply := range replies {
		count += reply.(*redis.Cmd).Val().(int64)
	}
	return count
}

func (f fixture) limitToPresentUse() int64 {
	used := f.info("used_memory")
	f.do("CONFIG", "SET", "maxmemory", used)
	return used
}

func TestMemory(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Options{Masters: 1})
	client := redis.NewClient(&redis.Options{Addr: cluster.Addrs()[0], ReadTimeout: patience})
	defer client.Close()
	run := func(name, policy string, test func(fixture)) {
		t.Run(policy+" "+name, func(t *testing.T) {
			f := fixture{t, cluster, cluster.Masters()[0], client}
			f.do("CONFIG", "SET", "maxmemory", 0, "maxmemory-policy", policy)
			f.do("FLUSHALL")
			f.do("CONFIG", "RESETSTAT")
			test(f)
		})
	}
	for _, order := range []string{"lru", "lfu", "random"} {
		run("holds the limit", "allkeys-"+order, testParallelWriters)
	}
	for _, order := range []string{"lru", "lfu", "random", "ttl"} {
		run("spares lasting keys", "volatile-"+order, testVolatileOnly)
	}
	run("keeps used keys", "allkeys-lru", testUsedKeysStay)
	run("keeps used keys", "allkeys-lfu", testUsedKeysStay)
	run("keeps changed keys", "allkeys-lrm", testChangedKeysStay)
	run("keeps late expiries", "volatile-ttl", testLateExpiriesStay)
	run("is fair to a crowded slot", "allkeys-random", testCrowdedSlot)
	run("reaches a lowered limit unprompted", "allkeys-lru", testLoweredLimit)
	run("refuses growth", "noeviction", testRefusal)
	run("expires and compacts", "noeviction", testSweep)
	run("reports", "noeviction", testReports)
}

func testParallelWriters(f fixture) {
	require.NoError(f, f.fill("old", 200))
	limit := f.limitToPresentUse()
	var writers sync.WaitGroup
	for w := range 3 {
		writers.Go(func() { assert.NoError(f, f.fill(fmt.Sprint(w, "new"), 200)) })
	}
	writers.Wait()
	require.Eventually(f, func() bool { return f.info("used_memory") <= limit }, patience, poll)
	assert.Greater(f, f.info("used_memory"), limit-10*valueSize, "too much was evicted")
	assert.Eventually(f, func() bool { return f.do("DBSIZE").(int64)+f.info("evicted_keys") == 800 }, patience, poll)
}

func testVolatileOnly(f fixture) {
	require.NoError(f, f.fill("lasting", 50))
	require.NoError(f, f.fill("volatile", 50, "EX", 1000))
	f.limitToPresentUse()
	require.NoError(f, f.fill("more", 45))
	require.ErrorContains(f, f.fill("excess", 200), "OOM command not allowed")
	assert.Zero(f, f.surviving("volatile", 50))
	assert.EqualValues(f, 95, f.surviving("lasting", 50)+f.surviving("more", 45))
}

func testUsedKeysStay(f fixture) {
	require.NoError(f, f.fill("hot", 100))
	require.NoError(f, f.fill("cold", 400))
	f.cluster.AdvanceClock(10 * time.Minute)
	// A count of uses drops by one whenever the clock's minute turns, which it may do during the test.
	for range 4 {
		_, err := f.each("hot", 100, "GET")
		require.NoError(f, err)
	}
	f.limitToPresentUse()
	require.NoError(f, f.fill("new", 200))
	assert.Greater(f, f.surviving("hot", 100), int64(90))
}

func testChangedKeysStay(f fixture) {
	require.NoError(f, f.fill("changed", 100))
	require.NoError(f, f.fill("read", 400))
	f.cluster.AdvanceClock(10 * time.Minute)
	require.NoError(f, f.fill("changed", 100))
	f.cluster.AdvanceClock(10 * time.Minute)
	_, err := f.each("read", 400, "GET")
	require.NoError(f, err)
	f.limitToPresentUse()
	require.NoError(f, f.fill("new", 200))
	assert.Greater(f, f.surviving("changed", 100), int64(90))
}

func testLateExpiriesStay(f fixture) {
	require.NoError(f, f.fill("late", 100, "EX", 9000))
	require.NoError(f, f.fill("soon", 400, "EX", 1000))
	f.limitToPresentUse()
	require.NoError(f, f.fill("new", 200))
	assert.Greater(f, f.surviving("late", 100), int64(90))
}

func testCrowdedSlot(f fixture) {
	require.NoError(f, f.fill("{tag}", 500))
	require.NoError(f, f.fill("alone", 500))
	limit := f.info("used_memory") - 500*valueSize
	f.do("CONFIG", "SET", "maxmemory", limit)
	require.Eventually(f, func() bool { return f.info("used_memory") <= limit }, patience, poll)
	assert.InDelta(f, f.surviving("{tag}", 500), f.surviving("alone", 500), 120)
}

func testLoweredLimit(f fixture) {
	require.NoError(f, f.fill("key", 2000))
	f.do("CONFIG", "SET", "maxmemory", 1)
	require.Eventually(f, func() bool { return f.info("evicted_keys") == 2000 }, patience, poll)
	assert.ErrorContains(f, f.fill("key", 1), "OOM")
}

func testRefusal(f fixture) {
	require.NoError(f, f.fill("{tag}", 5000))
	f.do("CONFIG", "SET", "maxmemory", f.info("used_memory_overhead")+10*valueSize)
	assert.ErrorContains(f, f.fill("key", 1), "OOM command not allowed when used memory > 'maxmemory'.")
	assert.Len(f, f.do("GET", "{tag}0"), valueSize)
	assert.EqualValues(f, 1, f.do("DEL", "{tag}0"))
	assert.Contains(f, f.do("MEMORY", "DOCTOR"), "exceed maxmemory")
	f.do("FLUSHALL", "ASYNC")
	assert.NoError(f, f.fill("key", 1), "flushed keys must stop counting at once")
	assert.Eventually(f, func() bool { return f.info("lazyfree_pending_objects") == 0 }, patience, poll)
}

func testSweep(f fixture) {
	for round := range 100 {
		require.NoError(f, f.fill(fmt.Sprint("{lasting}", round, "-"), 5))
		require.NoError(f, f.fill(fmt.Sprint("{passing}", round, "-"), 45, "EX", 1000))
	}
	assert.Eventually(f, func() bool { return strings.Contains(f.node.Info("db0"), ",expires=4500,avg_ttl=9") }, patience, poll)
	f.cluster.AdvanceClock(time.Hour)
	require.Eventually(f, func() bool { return f.node.Info("db0") == "keys=500,expires=0,avg_ttl=0" }, patience, poll)
	assert.Eventually(f, func() bool { return f.info("mem_slabs") < 2<<20 }, patience, poll)
	assert.EqualValues(f, 5, f.surviving("{lasting}7-", 5))
}

func testReports(f fixture) {
	assert.Zero(f, f.info("used_memory_dataset"))
	// A large request would count toward the peak, if the periodic check came while it was being read.
	f.do("SETRANGE", "big", 1<<20-1, "v")
	assert.InDelta(f, 1<<20, f.info("used_memory_dataset"), 1000)
	stats, err := f.client.Do(context.Background(), "MEMORY", "STATS").Result()
	require.NoError(f, err)
	assert.Subset(f, stats, map[any]any{"keys.count": int64(1), "total.allocated": f.info("used_memory")})
	f.do("DEL", "big")
	assert.Equal(f, "4.00M", f.node.Info("used_memory_peak_human"))
	assert.Equal(f, "OK", f.do("MEMORY", "PURGE"))
	assert.Contains(f, f.do("MEMORY", "MALLOC-STATS"), "slabs: ")
}

func TestOnlyTheMasterEvicts(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Options{Masters: 1, Replicas: 1, Config: map[string]string{"maxmemory-policy": "allkeys-lru"}})
	client := redis.NewClient(&redis.Options{Addr: cluster.Masters()[0].Addr(), ReadTimeout: patience})
	defer client.Close()
	master := fixture{t, cluster, cluster.Masters()[0], client}
	replica := fixture{t, cluster, master.node.Replicas()[0], nil}
	replica.do("CONFIG", "SET", "maxmemory", 1)

	require.NoError(t, master.fill("old", 200))
	master.limitToPresentUse()
	require.NoError(t, master.fill("new", 200))
	master.do("CONFIG", "SET", "maxmemory", 0)
	require.Eventually(t, func() bool {
		return replica.info("master_repl_offset") == master.info("master_repl_offset") && replica.do("DBSIZE") == master.do("DBSIZE")
	}, patience, poll)
	assert.Positive(t, master.info("evicted_keys"))
	assert.Zero(t, replica.info("evicted_keys"))
}
