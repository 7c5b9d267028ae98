package migration_test

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func TestAnImportKeyByKeyDoesNotInheritTheKeysOfAnAtomicMove(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Masters: 2})
	source, target := ends(c, "{k}")
	slot := testcluster.Slot("{k}")
	open := []any{"CLUSTER", "SETSLOT", slot, "IMPORTING", source.ID()}
	fill(t, source, "k", 10_000)
	p := holdAt(t, beforeSync, source, target)
	do(t, source, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", target.ID())
	p.await(t)
	eventually(t, 10_000, target, "CLUSTER", "COUNTKEYSINSLOT", slot)

	_, err := connect(t, target.Addr()).TxPipelined(t.Context(), func(p redis.Pipeliner) error { return p.Do(t.Context(), open...).Err() })
	require.ErrorContains(t, err, "TRYAGAIN")

	p.drop()
	eventually(t, "OK", target, open...)
	require.Zero(t, do(t, target, "CLUSTER", "COUNTKEYSINSLOT", slot))
}
