package nodelist_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/transport/nodelist"
)

func TestAReplyIsRead(t *testing.T) {
	nodes, err := nodelist.Parse("B ::1:7001@27001,db.example,shard-id=s Slave,fail? A 0 0 3 connected\r\n" +
		"a :7000 myself,master - 0 0 3 connected 0-2 9 [9->-c] [20-<-d]\r\n")
	require.NoError(t, err)
	require.Equal(t, []nodelist.Node{
		{
			ID: "b", Flags: []string{"slave", "fail?"}, Master: "a", Epoch: 3,
			Address: nodelist.Address{IP: "::1", Port: 7001, BusPort: 27001, Hostname: "db.example", Aux: map[string]string{"shard-id": "s"}},
		},
		{
			ID: "a", Flags: []string{"myself", "master"}, Epoch: 3, Address: nodelist.Address{Port: 7000, BusPort: 17000},
			Slots: []nodelist.Range{{0, 2}, {9, 9}}, Moves: []nodelist.Move{{9, false, "c"}, {20, true, "d"}},
		},
	}, nodes)
	require.True(t, nodes[1].Owns(2))
	require.False(t, nodes[1].Owns(3))
	require.Equal(t, "[9->-c] [20-<-d]", nodes[1].Moves[0].String()+" "+nodes[1].Moves[1].String())
}

func TestABadLineIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		"a :1@2 myself":                          "a node needs 8 fields, not 3",
		"a 1@2 myself - 0 0 1 connected":         `the address "1@2" is malformed`,
		"a :1@2,,tls myself - 0 0 1 connected":   `the address ":1@2,,tls" is malformed`,
		"a :1@2 myself - 0 0 x connected":        `the epoch "x" is not a number`,
		"a :1@2 myself - 0 0 1 connected 5-4":    `"5-4" is not a slot or a range of slots`,
		"a :1@2 myself - 0 0 1 connected 16384":  `"16384" is not a slot or a range of slots`,
		"a :1@2 myself - 0 0 1 connected [5>-b]": `"[5>-b]" is not a migration`,
	} {
		_, err := nodelist.Parse(line)
		require.EqualError(t, err, "line 1 of CLUSTER NODES: "+want)
	}
}
