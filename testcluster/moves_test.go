package testcluster_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func TestASlotMovesWithItsKeysOfAllDatabases(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Config: map[string]string{"cluster-databases": "4"}})
	from, to := c.Nodes()[0], c.Nodes()[1]
	in := func(database int, n *testcluster.Node, args ...any) any {
		conn := n.Connect()
		_, err := conn.Do("SELECT", database)
		require.NoError(t, err)
		reply, err := conn.Do(args...)
		require.NoError(t, err)
		return reply
	}
	in(0, from, "SET", "k", "first")
	in(2, from, "SET", "k", "third")
	c.MoveSlot(testcluster.Slot("k"), to)
	require.Equal(t, []any{"first", "third"}, []any{in(0, to, "GET", "k"), in(2, to, "GET", "k")})
}
