package index_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func TestTheIndexFollowsEveryKindOfChange(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Replicas: 1, Config: map[string]string{"index-hash-fields": "city team"}})
	do := func(command, key string, args ...any) {
		_, err := c.Owner(key).Do(append([]any{command, key}, args...)...)
		require.NoError(t, err)
	}
	expect := func(keys ...any) {
		t.Helper()
		for _, n := range c.Nodes() {
			found, err := n.Do("INDEX.FIND", "city", "Oslo")
			require.NoError(t, err)
			require.ElementsMatch(t, keys, found)
		}
	}
	for _, key := range []string{"a", "b", "c", "d", "e", "f"} {
		do("HSET", key, "city", "Oslo", "team", key)
	}
	expect("a", "b", "c", "d", "e", "f")
	do("HSET", "a", "city", "Rome")
	do("SET", "b", "no hash")
	do("RENAME", "c", "{c}2")
	do("EXPIRE", "d", 100)
	do("HEXPIRE", "e", 100, "FIELDS", 1, "city")
	c.AdvanceClock(time.Hour)
	expect("{c}2", "f")

	to := c.Owner("a")
	require.NotEqual(t, to, c.Owner("f"))
	finish := c.HoldSlot(testcluster.Slot("f"), to, "f")
	expect("{c}2", "f")
	finish()
	c.FailOver(to.Replicas()[0])
	expect("{c}2", "f")

	_, err := to.Do("INDEX.FIND", "name", "x")
	require.ErrorContains(t, err, "not in this node's index-hash-fields")
}
