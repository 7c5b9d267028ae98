package standard_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
	"github.com/troupekv/troupe/testcluster"
)

func TestReplicasFollowRealMastersThroughTheirOwnSlotMigration(t *testing.T) {
	t.Parallel()
	for _, server := range []realServer{valkeyServer, redis8Server} {
		t.Run(server.name, func(t *testing.T) {
			t.Parallel()
			source, target := realShard(t, server, "0", "8000"), realShard(t, server, "8001", "16383")
			meet(source.master, target.master)
			waitFor(t, "the cluster", func() bool {
				return !strings.Contains(source.master.Must("CLUSTER", "INFO").Text+target.master.Must("CLUSTER", "INFO").Text, "state:fail")
			})
			source.master.Must("MSET", "{b}1", "x", "{b}2", "y")
			source.master.Must("HSETEX", "{b}h", "EX", "9999", "FIELDS", "1", "f", "v")
			if server == valkeyServer {
				source.master.Must("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", "3000", "4000", "NODE", target.master.Must("CLUSTER", "MYID").Text)
			} else {
				target.master.Must("CLUSTER", "MIGRATION", "IMPORT", "3000", "4000")
			}
			target.replica.Must("READONLY")
			waitFor(t, "the keys to move", func() bool {
				return target.replica.Do("EXISTS", "{b}1", "{b}2", "{b}h").Text == "3" && source.replica.Must("DBSIZE").Text == "0"
			})
			require.Equal(t, contents(target.master), contents(target.replica))
			for _, shard := range []mixedShard{source, target} {
				require.Contains(t, shard.master.Must("INFO", "stats").Text, "sync_full:1\r\n", "another sync would hide a broken link")
			}
		})
	}
}

// realShard starts a real master of a range of slots, with a Troupe replica.
func realShard(t *testing.T, server realServer, first, last string) mixedShard {
	master := server.start(t, "--repl-diskless-sync-delay", "0").Dial(t, 2)
	master.Must("CLUSTER", "ADDSLOTSRANGE", first, last)
	node := testcluster.Start(t, testcluster.Options{Transport: "tcp", Config: map[string]string{"cluster-node-timeout": "60000"}}).Nodes()[0]
	replica := plugintest.Node{Addr: node.Addr()}.Dial(t, 2)
	replica.Must("CLUSTER", "RESET")
	meet(replica, master)
	waitFor(t, "the node to follow", func() bool {
		return replica.Do("CLUSTER", "REPLICATE", master.Must("CLUSTER", "MYID").Text).Kind != '-'
	})
	waitFor(t, "the link", func() bool { return node.Info("master_link_status") == "up" })
	return mixedShard{t: t, master: master, replica: replica}
}

func meet(from, to *plugintest.Conn) {
	ports := regexp.MustCompile(`:(\d+)@(\d+)\S* myself`).FindStringSubmatch(to.Must("CLUSTER", "NODES").Text)
	from.Must("CLUSTER", "MEET", "127.0.0.1", ports[1], ports[2])
}
