package lua_test

import (
	"testing"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
	"github.com/troupekv/troupe/testcluster"
)

func TestLimitsDoNotRefuseALibraryThatWasAccepted(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Options{
		Masters: 1, Replicas: 1, Transport: "tcp",
		Config: map[string]string{"appendonly": "yes", "lua-max-memory": "16mb", "lua-max-run-time": "1"},
	})
	master := cluster.Owner("k")
	c := plugintest.Node{Addr: master.Addr()}.Dial(t, 2)
	c.Must("CONFIG", "SET", "lua-max-memory", "64mb", "lua-max-run-time", "0")
	c.Must("FUNCTION", "LOAD", library("large", "")+` local kept = ("x"):rep(17e6)`)
	c.Must("FUNCTION", "LOAD", library("slow", "")+` for i = 1, 5e5 do end`)
	haveBoth := func() {
		cluster.Settle()
		for _, each := range cluster.Nodes() {
			await(t, plugintest.Node{Addr: each.Addr()}.Dial(t, 2), `["running_script" nil "engines" ["LUA" ["libraries_count" 2 `, "FUNCTION", "STATS")
		}
	}
	cluster.AddNode(master) // It gets them in a snapshot.
	haveBoth()
	cluster.RestartAll()
	haveBoth()
}
