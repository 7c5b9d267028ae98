package sim

import (
	"flag"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/keyspace/hashslot"
	"github.com/troupekv/troupe/transport/bus"
)

var largeSize = flag.Int("sim.nodes", 30, "the size of the cluster in TestALargeCluster")

// seedDisks gives every node the nodes.conf of a cluster with a replica for each master.
func seedDisks(w *world) {
	masters := len(w.nodes) / 2
	var conf strings.Builder
	for i, n := range w.nodes {
		fmt.Fprintf(&conf, "%040x %s:6379@16379,,shard-id=%040x ", i+1, n.ip, i%masters+1)
		if i < masters {
			fmt.Fprintf(&conf, "master - 0 0 %d connected %d-%d\n", i+1, i*hashslot.Count/masters, (i+1)*hashslot.Count/masters-1)
		} else {
			fmt.Fprintf(&conf, "slave %040x 0 0 0 connected\n", i%masters+1)
		}
	}
	fmt.Fprintf(&conf, "vars currentEpoch %d lastVoteEpoch 0\n", masters)
	for i, n := range w.nodes {
		mine := fmt.Sprintf(" %s:6379@16379,,shard-id=%040x ", n.ip, i%masters+1)
		n.disk = []byte(strings.Replace(conf.String(), mine, mine+"myself,", 1))
	}
}

func TestALargeCluster(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(50))
	w := newWorld(1, nil)
	w.config.NodeTimeout, w.jitter = 15*time.Second, 5*time.Millisecond
	for range *largeSize {
		w.addNode()
	}
	seedDisks(w)
	for _, n := range w.nodes {
		w.after(w.upTo(time.Second), n.start)
	}
	w.advance(time.Second)
	took, ok := w.await(time.Minute, w.agreed)
	require.True(t, ok, w.disagreement())
	t.Logf("%d nodes agree %v after the last has started", len(w.nodes), took)

	const window, sampling = 6 * time.Second, 16
	packets, sampled := 0, 0
	w.tap = func(_, _ *node, packet *bus.Message) bool {
		if packets++; packets%sampling == 0 {
			sampled += len(packet.Encode())
		}
		return true
	}
	w.advance(window)
	w.tap = nil
	perNode := window.Seconds() * float64(len(w.nodes))
	t.Logf("an idle node sends %.0f packets and %.0f KB a second", float64(packets)/perNode, float64(sampled*sampling)/perNode/1000)

	w.nodes[0].kill()
	took, ok = w.await(time.Second, func() bool { return len(w.writers(0)) == 1 })
	require.True(t, ok, "no failover")
	spread, ok := w.await(time.Second, w.agreed)
	require.True(t, ok, w.disagreement())
	require.NoError(t, w.err)
	t.Logf("a killed master is replaced in %v, and all agree %v later", took, spread)
}
