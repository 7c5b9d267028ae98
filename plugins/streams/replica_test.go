package streams_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
	"github.com/troupekv/troupe/testcluster"
)

func startPair(t *testing.T) (master, replica *plugintest.Conn) {
	t.Helper()
	addrs := testcluster.Start(t, testcluster.Options{Masters: 1, Replicas: 1}).Addrs()
	master, replica = plugintest.Node{Addr: addrs[0]}.Dial(t, 2), plugintest.Node{Addr: addrs[1]}.Dial(t, 2)
	replica.Must("READONLY")
	master.Play("SET synced 1\nWAIT 1 0")
	return master, replica
}

func requireSameStream(t *testing.T, master, replica *plugintest.Conn) {
	t.Helper()
	master.Play("WAIT 1 0 => 1")
	local := regexp.MustCompile(`"(radix-tree-\w+|seen-time|active-time)" \S+ `)
	state := func(c *plugintest.Conn) string {
		return local.ReplaceAllString(c.Must("XINFO", "STREAM", "s", "FULL", "COUNT", "0").String(), "")
	}
	require.Equal(t, state(master), state(replica))
}

func TestReplicaEndsWithTheSameStream(t *testing.T) {
	master, replica := startPair(t)
	master.Play(`
		CONFIG SET stream-node-max-entries 2` + busyStream + `
		XREADGROUP GROUP g a STREAMS s 3
		XREADGROUP GROUP g b STREAMS s 0
		XREADGROUP GROUP late quiet COUNT 1 NOACK STREAMS s >
		XCLAIM s late c 0 8 FORCE IDLE 5000 LASTID 8
		XAUTOCLAIM s g c 0 - COUNT 3
		XADD s MAXLEN ~ 7 * a 1
		XTRIM s MINID ~ 8
		XREADGROUP GROUP late c STREAMS s >
		XREADGROUP GROUP late patient BLOCK 1 STREAMS s > => nil
	`)
	requireSameStream(t, master, replica)
}
