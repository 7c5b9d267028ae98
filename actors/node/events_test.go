package node

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/plugins"
)

func TestAPluginHearsOnlyOfCommittedWrites(t *testing.T) {
	n := newDiskHost(t).start(newMemoryDisk(), "--appendonly yes")
	heard := make(chan string, 2)
	n.newHost("listener").OnKeyEvent(func(e plugins.KeyEvent) { heard <- e.Key })
	n.must("set first 1")
	require.Equal(t, "first", <-heard)

	log, c := n.data.Watermark, dialogue.Dial(t, n.Addr())
	log.Tenure().Require(commitlog.InSync{Replicas: []string{"absent"}})
	c.Send("SET undone 1")
	admin, counter := dialogue.Dial(t, n.Addr()), dialogue.Dial(t, n.Addr())
	admin.Await("INFO replication", "replies_held:1")
	counter.Send("CLUSTER COUNTKEYSINSLOT 0")
	admin.Await("INFO replication", "replies_held:2")
	log.EndTenure()
	counter.Play("=> (closed)")
	c.Play("=> (closed)")
	log.Tenure().Require(commitlog.InSync{Alone: true})
	n.must("set last 1")
	require.Equal(t, "last", <-heard)
}

func TestATimeInThePastExpiresAKeyUnlessTheNodeImports(t *testing.T) {
	n := newDiskHost(t).start(newMemoryDisk(), "--appendonly no")
	heard, c := make(chan string, 8), dialogue.Dial(t, n.Addr())
	c.Play("MSET {k}1 v {k}2 v {k}3 v {k}4 v => OK")
	n.newHost("listener").OnKeyEvent(func(e plugins.KeyEvent) { heard <- e.Event })
	c.Play(`
		EXPIRE {k}1 -1 => 1
		SET {k}2 v PXAT 1 => OK
		GETEX {k}3 PXAT 1 => v
		CONFIG SET import-mode yes => OK
		EXPIREAT {k}4 0 => 1
		DBSIZE => 1`)
	require.Equal(t, []string{"expired", "expired", "expired", "expire"}, []string{<-heard, <-heard, <-heard, <-heard})
	c.Await("INFO stats", "expired_keys:3")
}
