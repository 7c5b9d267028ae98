package plugintest

import (
	"testing"

	"github.com/troupekv/troupe/testcluster"
)

// Start runs a cluster of one node, with the standard plugins, until the test ends.
func Start(t testing.TB) Node {
	t.Helper()
	return Node{Addr: testcluster.Start(t, testcluster.Options{Masters: 1}).Addrs()[0]}
}
