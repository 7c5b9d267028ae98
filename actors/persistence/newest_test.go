package persistence_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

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
