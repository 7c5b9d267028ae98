package jobs_test

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func TestAJobComesWhenItIsDueAndUntilItIsDone(t *testing.T) {
	const hour = 3_600_000
	c := testcluster.Start(t, testcluster.Options{Replicas: 1})
	node, ctx := c.Nodes()[0], t.Context()
	client := redis.NewClient(&redis.Options{Addr: node.Addr(), ReadTimeout: time.Minute})
	defer client.Close()
	take := func() <-chan any {
		taken := make(chan any, 1)
		go func() { taken <- client.Do(ctx, "JOB.TAKE", "q", hour, 0).Val() }()
		require.Eventually(t, func() bool { return node.Info("blocked_clients") == "1" }, time.Minute, time.Millisecond)
		return taken
	}
	require.NoError(t, client.Do(ctx, "JOB.ADD", "q", 10*hour, "late").Err())
	taken := take()
	require.NoError(t, client.Do(ctx, "JOB.ADD", "q", 20, "soon").Err())
	assert.Equal(t, "soon", <-taken, "an earlier job shortens the wait")

	require.ErrorIs(t, client.Do(ctx, "JOB.TAKE", "q", hour, 0.01).Err(), redis.Nil)
	taken = take()
	c.AdvanceClock(2 * time.Hour)
	assert.Equal(t, "soon", <-taken, "its lease has run out")

	assert.EqualValues(t, 1, client.Do(ctx, "JOB.DONE", "q", "soon").Val())
	taken = take()
	c.AdvanceClock(9 * time.Hour)
	assert.Equal(t, "late", <-taken)
	assert.ErrorContains(t, client.Do(ctx, "JOB.ADD", "q", -1, "job").Err(), "negative")
}

func TestAQueueCanBeDrainedWhileMemoryIsFull(t *testing.T) {
	node := testcluster.Start(t, testcluster.Options{}).Nodes()[0]
	_, err := node.Do("JOB.ADD", "q", 0, "job")
	require.NoError(t, err)
	_, err = node.Do("CONFIG", "SET", "maxmemory", 1)
	require.NoError(t, err)
	_, err = node.Do("JOB.ADD", "q", 0, "another")
	require.ErrorContains(t, err, "OOM")

	job, err := node.Do("JOB.TAKE", "q", 1000, 0)
	require.NoError(t, err)
	deleted, err := node.Do("JOB.DONE", "q", job)
	require.NoError(t, err)
	assert.EqualValues(t, 1, deleted)
}
