package sim

import (
	"crypto/sha256"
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

// idOf is as random as a real id, which matters for the size of gossip.
func idOf(number int) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte{byte(number), byte(number >> 8)}))[:bus.IDLen]
}

// seedDisks gives every node the nodes.conf of a cluster with a replica for each master.
func seedDisks(w *world) {
	masters := len(w.nodes) / 2
	var conf strings.Builder
	for i, n := range w.nodes {
		fmt.Fprintf(&conf, "%s %s:6379@16379,,shard-id=%040x ", idOf(i), n.ip, i%masters+1)
		if i < masters {
			fmt.Fprintf(&conf, "master - 0 0 %d connected %d-%d\n", i+1, i*hashslot.Count/masters, (i+1)*hashslot.Count/masters-1)
		} else {
			fmt.Fprintf(&conf, "slave %s 0 0 0 connected\n", idOf(i%masters))
		}
	}
	fmt.Fprintf(&conf, "vars currentEpoch %d lastVoteEpoch 0\n", masters)
	for i, n := range w.nodes {
		mine := fmt.Sprintf(" %s:6379@16379,,shard-id=%040x ", n.ip, i%masters+1)
		n.disk = []byte(strings.Replace(conf.String(), mine, mine+"myself,", 1))
	}
}

// idleTraffic returns what a node sends in a second: the mean of a master and a replica.
func idleTraffic(t *testing.T, w *world) (packets, bytes float64) {
	const window = 7500 * time.Millisecond
	watched := func(n *node) bool { return n == w.nodes[1] || n == w.nodes[len(w.nodes)-1] }
	links := map[path]*[2]bus.Codec{}
	w.tap = func(from, to *node, packet *bus.Message) bool {
		if !watched(from) && !watched(to) {
			return true
		}
		dialled, side := path{from, to}, 0
		if packet.Type == bus.Pong {
			dialled, side = path{to, from}, 1
		}
		if links[dialled] == nil {
			links[dialled] = new([2]bus.Codec)
		}
		frame := links[dialled][side].Encode(packet)
		_, err := links[dialled][1-side].Decode(frame)
		require.NoError(t, err)
		if watched(from) {
			packets, bytes = packets+1, bytes+float64(len(frame))
		}
		return true
	}
	w.advance(2 * window) // The first heartbeats on a link are whole.
	packets, bytes = 0, 0
	w.advance(window)
	w.tap = nil
	return packets / 2 / window.Seconds(), bytes / 2 / window.Seconds()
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

	packets, bytes := idleTraffic(t, w)
	t.Logf("an idle node sends %.0f packets and %.0f KB a second, or %.0f bytes a packet", packets, bytes/1000, bytes/packets)
	require.Less(t, bytes/packets, 250.0)

	w.nodes[0].kill()
	took, ok = w.await(time.Second, func() bool { return len(w.writers(0)) == 1 })
	require.True(t, ok, "no failover")
	spread, ok := w.await(time.Second, w.agreed)
	require.True(t, ok, w.disagreement())
	require.NoError(t, w.err)
	t.Logf("a killed master is replaced in %v, and all agree %v later", took, spread)
}
