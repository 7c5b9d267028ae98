package keys_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
	"github.com/troupekv/troupe/testcluster"
)

// follower sends commands to one node after another, as redirects tell it.
type follower struct {
	t    *testing.T
	conn *plugintest.Conn
}

func (f *follower) do(args ...string) plugintest.Reply {
	reply := f.conn.Do(args...)
	if words := strings.Fields(reply.Text); reply.Kind == '-' && words[0] == "MOVED" {
		f.conn = plugintest.Node{Addr: words[2]}.Dial(f.t, 2)
		return f.do(args...)
	}
	require.NotEqual(f.t, byte('-'), reply.Kind, reply.Text)
	return reply
}

func (f *follower) scan(options ...string) (keys []string) {
	for cursor, more := "0", true; more; more = cursor != "0" {
		reply := f.do(append([]string{"CLUSTERSCAN", cursor}, options...)...)
		cursor = reply.Items[0].Text
		for _, key := range reply.Items[1].Items {
			keys = append(keys, key.Text)
		}
	}
	return keys
}

func TestClusterScanVisitsEveryShardAndFlushSlotEmptiesOneSlot(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Masters: 3, Replicas: 1})
	f := follower{t, plugintest.Node{Addr: c.Addrs()[4]}.Dial(t, 2)}
	var all, tagged []string
	for i := range 60 {
		all, tagged = append(all, fmt.Sprint("k", i)), append(tagged, fmt.Sprint("{b}", i))
	}
	for _, key := range append(all, tagged...) {
		f.do("SET", key, "v")
	}
	require.ElementsMatch(t, append(all, tagged...), f.scan("COUNT", "7"))
	require.ElementsMatch(t, tagged, f.scan("MATCH", "{b}*"))
	require.ElementsMatch(t, tagged, f.scan("SLOT", "3300"))
	require.Empty(t, f.scan("SLOT", "1", "MATCH", "{b}*"))
	require.Empty(t, f.scan("TYPE", "list", "COUNT", "1000"))
	require.Len(t, f.do("CLUSTERSCAN", "another-{b}-99999999", "COUNT", "60").Items[1].Items, 60, "another process's position counts for nothing")

	f.conn.Play(`
		CLUSTERSCAN 0 TYPE none => -ERR unknown type name 'none'
		CLUSTERSCAN 7 => -ERR Invalid cursor
		CLUSTER FLUSHSLOT 16384 => -ERR Invalid or out of range slot
		CLUSTER FLUSHSLOT 3300 ASYNC => OK`)
	require.ElementsMatch(t, all, f.scan("COUNT", "1000"))
}
