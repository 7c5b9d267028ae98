package persistence_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/testcluster"
)

func TestASnapshotIsNewerThanALogFromBeforeTheStreamBegan(t *testing.T) {
	t.Parallel()
	n := testcluster.Start(t, testcluster.Options{Standalone: true}).Nodes()[0]
	do(t, n, "set", "k", "old")
	do(t, n, "bgrewriteaof")
	await(t, func() bool { return n.Info("aof_rewrite_in_progress") == "0" })
	do(t, n, "set", "k", "new")
	dialogue.Dial(t, n.Addr()).Play("REPLCONF rdb-only 1 => OK\nSYNC")
	await(t, func() bool { return n.Info("repl_backlog_active") == "1" })
	do(t, n, "save")
	n.Restart()
	assert.Equal(t, "new", do(t, n, "get", "k"))
}

func TestADamagedLogGivesWayOnlyToASnapshotThatIsSureToBeNewer(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Transport: "tcp", Config: map[string]string{"appendonly": "yes"}, SkipComparison: true})
	n := c.Nodes()[0]
	do(t, n, "set", "k", "old")
	do(t, n, "save")
	do(t, n, "set", "k", "new")
	n.Kill()
	logs := filepath.Join(n.Dir(), "appendonlydir", "appendonly.aof.1")
	modify := func(path string, ahead time.Duration) {
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(ahead)))
	}
	modify(logs+".base.rdb", -time.Hour)

	require.NoError(t, os.Remove(logs+".incr.aof"))
	require.ErrorIs(t, tryStart(t, n), os.ErrNotExist, "the node was keeping the log up")

	require.NoError(t, os.Remove(filepath.Join(n.Dir(), "copy.json")))
	require.NoError(t, os.WriteFile(logs+".incr.aof", []byte("damage\n"), 0o600))
	modify(logs+".incr.aof", time.Minute)
	modify(filepath.Join(n.Dir(), "dump.rdb"), time.Hour)
	require.ErrorContains(t, tryStart(t, n), "at offset 0", "the log grew while the snapshot was being written")

	modify(logs+".incr.aof", -time.Hour)
	assert.NoError(t, tryStart(t, n), "the log had been given up before the snapshot")
}
