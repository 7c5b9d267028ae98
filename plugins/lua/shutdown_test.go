package lua_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
	"github.com/troupekv/troupe/testcluster"
)

func TestAnInterruptedScriptLeavesNoWrite(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Options{
		Masters: 1, Replicas: 1, Transport: "tcp", Config: map[string]string{"appendonly": "yes", "busy-reply-threshold": "1"},
	})
	master := cluster.Owner("k")
	node := plugintest.Node{Addr: master.Addr()}
	c := node.Dial(t, 2)
	c.Must("SET", "k", "before")
	node.Dial(t, 2).Send("EVAL", "redis.call('set', KEYS[1], 'halfway'); while true do end", "1", "k")
	await(t, c, "-BUSY", "PING")
	master.Restart()
	cluster.Settle()
	for _, each := range cluster.Nodes() {
		plugintest.Node{Addr: each.Addr()}.Dial(t, 2).Play(`
			READONLY => OK
			GET k    => "before"`)
	}
	assert.NotContains(t, master.Log(), "[ERROR]")
}
