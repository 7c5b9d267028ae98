package rebalance_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func do(t *testing.T, n *testcluster.Node, args ...any) string {
	t.Helper()
	reply, err := n.Do(args...)
	require.NoError(t, err)
	return fmt.Sprint(reply)
}

func refuses(t *testing.T, n *testcluster.Node, cause string, args ...any) {
	t.Helper()
	_, err := n.Do(append([]any{"REBALANCE"}, args...)...)
	require.ErrorContains(t, err, cause)
}

func TestAPlanIsShownAndThenCarriedOut(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Transport: "tcp"})
	first, second := c.Nodes()[0], c.Nodes()[1]
	var keys []string
	for i := 0; len(keys) < 60; i++ {
		// The masters get thirty keys each.
		if key := fmt.Sprint(i); testcluster.Slot(key)/8192 == len(keys)%2 {
			do(t, c.Nodes()[len(keys)%2], "SET", key, key)
			keys = append(keys, key)
		}
	}
	refuses(t, first, "no plan", "APPLY")
	refuses(t, first, "syntax", "PLAN", "WEIGHT")
	refuses(t, first, "percentage", "PLAN", "TOLERANCE", 101)
	require.Contains(t, do(t, first, "REBALANCE", "PLAN"), "moves []")

	added := c.AddNode(nil)
	finish := c.HoldSlot(0, second)
	refuses(t, added, "being moved", "PLAN")
	finish()
	require.Equal(t, 3, strings.Count(do(t, first, "REBALANCE", "PLAN", "KEYS"), "after 20"))
	require.Equal(t, 2, strings.Count(do(t, first, "REBALANCE", "STATUS"), "load 10 state planned"))
	require.Equal(t, "0", do(t, added, "DBSIZE"))

	do(t, first, "REBALANCE", "APPLY")
	do(t, first, "REBALANCE", "APPLY")
	for deadline := time.Now().Add(time.Minute); ; <-time.After(10 * time.Millisecond) {
		status := do(t, first, "REBALANCE", "STATUS")
		if strings.Count(status, "state success") == 2 {
			break
		}
		require.True(t, time.Now().Before(deadline) && !strings.Contains(status, "failed"), status)
	}
	c.Settle()
	require.Equal(t, "20", do(t, added, "DBSIZE"))
	for _, key := range keys {
		require.Equal(t, key, do(t, c.Owner(key), "GET", key))
	}
	require.Contains(t, do(t, added, "REBALANCE", "PLAN"), "moves []")
}

func TestMemoryAndTrafficAreMeasuredApartFromKeys(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Transport: "tcp"})
	first, second := c.Nodes()[0], c.Nodes()[1]
	for _, key := range []string{"b", "c"} {
		do(t, first, "SET", key, strings.Repeat("x", 10_000))
	}
	for _, key := range []string{"a", "d"} {
		do(t, second, "SET", key, "x")
	}
	require.Contains(t, do(t, first, "REBALANCE", "PLAN", "KEYS"), "moves []")
	require.Contains(t, do(t, second, "REBALANCE", "PLAN", "MEMORY"), "source "+first.Addr())

	go func() {
		for ; t.Context().Err() == nil; <-time.After(5 * time.Millisecond) {
			_, _ = second.Do("GET", "a") // It fails only once the test has ended.
			_, _ = second.Do("GET", "d")
		}
	}()
	require.Contains(t, do(t, first, "REBALANCE", "PLAN", "TRAFFIC"), "source "+second.Addr())
}
