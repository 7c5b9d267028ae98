package admin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseView(t *testing.T) {
	v, err := parseView("b ::1:7001@17001,db.example slave,fail? a 0 0 1 connected\r\n"+
		"a :7000@17000 myself,master - 0 0 1 connected 0-2 9 [9->-c]\r\n", "localhost:7000")
	require.NoError(t, err)
	assert.Equal(t, "localhost:7000", v.self().Addr)
	assert.Equal(t, "0-2,9", v.self().Slots.String())
	assert.Equal(t, "[9->-c]", v.self().openSlots())
	assert.Equal(t, "[::1]:7001", v[1].Addr)
	assert.Equal(t, "a", v[1].Master)

	for _, bad := range []string{"", "a :1@2 myself", "a :1@2 myself - 0 0 1 connected 5-99999999999"} {
		_, err := parseView(bad, "x")
		assert.Error(t, err, bad)
	}
}

func TestReplicasAvoidTheirMastersHost(t *testing.T) {
	var nodes []*recruit
	for _, addr := range []string{"x:1", "y:1", "x:2", "y:2"} {
		nodes = append(nodes, &recruit{Node: Node{Addr: addr}})
	}
	place(nodes[:2], nodes[2:])
	assert.Equal(t, "y:1", nodes[2].master.Addr)
	assert.Equal(t, "x:1", nodes[3].master.Addr)
}
