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
