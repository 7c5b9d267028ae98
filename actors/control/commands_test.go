package control_test

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/testcluster"
)

func clusterCommand(line string) []any {
	args := []any{"CLUSTER"}
	for word := range strings.FieldsSeq(line) {
		args = append(args, word)
	}
	return args
}

func TestTheRepliesOfALoneNode(t *testing.T) {
	t.Parallel()
	n := testcluster.Start(t, testcluster.Options{Transport: "tcp"}).Nodes()[0]
	do(t, n, "MSET", "{b}1", 1, "{b}2", 2)
	for _, c := range []struct {
		line string
		want any
	}{
		{"KEYSLOT {b}x", int64(3300)},
		{"COUNTKEYSINSLOT 3300", int64(2)},
		{"GETKEYSINSLOT 3300 0", []any{}},
		{"MYID", n.ID()},
		{"LINKS", []any{}},
		{"REPLICAS " + n.ID(), []any{}},
		{"SAVECONFIG", "OK"},
		{"DELSLOTSRANGE 1 5 10 10", "OK"},
		{"ADDSLOTS 1 2", "OK"},
		{"COUNTKEYSINSLOT 16384", "ERR Invalid slot"},
		{"GETKEYSINSLOT 0 -1", "ERR Invalid slot or number of keys"},
		{"ADDSLOTS 3 3", "ERR Slot 3 specified multiple times"},
		{"ADDSLOTS 3 2", "ERR Slot 2 is already busy"},
		{"ADDSLOTS x", "ERR Invalid or out of range slot"},
		{"DELSLOTS 0 3", "ERR Slot 3 is already unassigned"},
		{"ADDSLOTSRANGE 5 3", "ERR start slot number 5 is greater than end slot number 3"},
		{"ADDSLOTSRANGE 3 4 5", "ERR wrong number of arguments for 'cluster|addslotsrange' command"},
		{"FLUSHSLOTS", "ERR DB must be empty to perform CLUSTER FLUSHSLOTS."},
		{"RESET", "ERR CLUSTER RESET can't be called with master nodes containing keys"},
		{"RESET GENTLY", "ERR syntax error"},
		{"FAILOVER NOW", "ERR syntax error"},
		{"MEET name 1", "ERR Invalid node address specified: name:1"},
		{"MEET 127.0.0.1 60000", "ERR Invalid node address specified: 127.0.0.1:60000"},
		{"MEET 127.0.0.1 x", "ERR Invalid base port specified: x"},
		{"SET-CONFIG-EPOCH -1", "ERR Invalid config epoch specified: -1"},
		{"SETSLOT 0 NODE", "ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP"},
		{"SETSLOT 0 STABLE TIMEOUT -1", "ERR timeout is negative"},
		{"COUNT-FAILURE-REPORTS x", "ERR Unknown node x"},
	} {
		reply, err := n.Do(clusterCommand(c.line)...)
		if err != nil {
			reply = err.Error()
		}
		require.Equal(t, c.want, reply, c.line)
	}
	require.ElementsMatch(t, []any{"{b}1", "{b}2"}, do(t, n, "CLUSTER", "GETKEYSINSLOT", 3300, 10))
	require.Regexp(t, `^`+n.ID()+` `+n.Addr()+`@\d+ myself,master - 0 0 \d connected 0-2 6-9 11-16383\n$`, do(t, n, "CLUSTER", "NODES"))
	require.Regexp(t, "^cluster_state:fail\r\ncluster_slots_assigned:16380\r\ncluster_slots_ok:16380\r\n", do(t, n, "CLUSTER", "INFO"))
}

func TestALoneNodeGivesTheAddressThatTheClientCameBy(t *testing.T) {
	t.Parallel()
	n := testcluster.Start(t, testcluster.Options{Transport: "tcp"}).Nodes()[0]
	ask := func(subcommand string) string { return fmt.Sprint(do(t, n, "CLUSTER", subcommand)) }
	require.Contains(t, ask("SLOTS"), "[0 16383 [127.0.0.1 ")
	require.Contains(t, ask("SHARDS"), "ip 127.0.0.1 endpoint 127.0.0.1 ")

	do(t, n, "CONFIG", "SET", "cluster-preferred-endpoint-type", "unknown-endpoint")
	require.Regexp(t, `<nil> \d+ \w+ \[ip 127.0.0.1]`, ask("SLOTS"))
	do(t, n, "CONFIG", "SET", "cluster-preferred-endpoint-type", "ip", "cluster-announce-ip", "127.0.0.9")
	for _, subcommand := range []string{"SLOTS", "SHARDS", "NODES"} {
		require.Contains(t, ask(subcommand), "127.0.0.9")
		require.NotContains(t, ask(subcommand), "127.0.0.1")
	}
	do(t, n, "CONFIG", "SET", "cluster-announce-ip", "")
	require.Contains(t, ask("SLOTS"), "[0 16383 [127.0.0.1 ")
}

func TestSlotsAndShardsDescribeTheCluster(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Replicas: 1, Transport: "tcp"})
	master, replica := c.Nodes()[0], c.Nodes()[1]
	port := func(n *testcluster.Node) int64 {
		_, text, _ := net.SplitHostPort(n.Addr())
		number, _ := strconv.ParseInt(text, 10, 64)
		return number
	}
	do(t, master, "CONFIG", "SET", "cluster-announce-hostname", "a.example")
	require.Equal(t, []any{[]any{
		int64(0), int64(16383),
		[]any{"127.0.0.1", port(master), master.ID(), []any{"hostname", "a.example"}},
		[]any{"127.0.0.1", port(replica), replica.ID(), []any{}},
	}}, do(t, master, "CLUSTER", "SLOTS"))

	awaitReply(t, master, `^\[\[slots \[0 16383\] nodes \[`+
		`\[id `+master.ID()+` port \d+ ip 127.0.0.1 endpoint 127.0.0.1 hostname a.example role master replication-offset \d+ health online\] `+
		`\[id `+replica.ID()+` port \d+ ip 127.0.0.1 endpoint 127.0.0.1 role replica replication-offset \d+ health online\]\]\]\]$`, "CLUSTER", "SHARDS")
	require.Equal(t, do(t, master, "CLUSTER", "MYSHARDID"), do(t, replica, "CLUSTER", "MYSHARDID"))
	awaitReply(t, master, `^\[\[direction to node `+replica.ID()+` create-time \d+ events .*\[direction from `, "CLUSTER", "LINKS")

	do(t, replica, "CONFIG", "SET", "cluster-preferred-endpoint-type", "hostname")
	awaitReply(t, replica, `^MOVED 3300 a.example:\d+$`, "GET", key)
}
