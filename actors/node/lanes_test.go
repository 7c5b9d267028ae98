package node

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/snapshot"
	"github.com/troupekv/troupe/keyspace/rdb"
)

func TestARewriteThatWaitsForOtherSnapshotsAddsNoFile(t *testing.T) {
	t.Parallel()
	disk, host := newMemoryDisk(), newDiskHost(t)
	live := host.start(disk, "--appendonly yes")
	live.must("set before v")
	live.awaitField("aof_rewrite_in_progress", "0")
	var others []*snapshot.Snapshot
	for {
		other, err := live.data.Snapshots.Take(snapshot.Options{Format: rdb.Own()})
		if err != nil {
			require.ErrorIs(t, err, snapshot.ErrTooMany)
			break
		}
		others = append(others, other)
	}
	live.must("config resetstat")
	live.must("bgrewriteaof")
	live.await(func() bool { return len(live.field("aof_rewrites")) > 1 })
	live.must("set meanwhile v")
	incremental := 0
	for name := range disk.files() {
		incremental += strings.Count(name, ".incr.aof")
	}
	assert.Equal(t, 1, incremental)

	for _, other := range others {
		other.Close()
	}
	live.awaitField("aof_rewrite_scheduled", "0")
	live.awaitField("aof_rewrite_in_progress", "0")
	live.must("set after v")
	live.kill()
	assert.EqualValues(t, 3, host.start(disk, "--appendonly yes").must("dbsize"))
}
