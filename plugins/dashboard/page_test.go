package dashboard_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/dashboard"
	"github.com/troupekv/troupe/testcluster"
)

const markup = `<img src=x onerror="document.title='run'"><i>successor</i>`

// marked is a second dashboard, under /marked/, to which the node named successor
// has markup for a name. CONFIG SET refuses such a name, but the page must not rely on that.
type marked struct{ plugins.Plugin }

func (m marked) Manifest() plugins.Manifest {
	manifest := m.Plugin.Manifest()
	manifest.Name = "marked"
	for i, route := range manifest.Routes {
		manifest.Routes[i].Pattern = strings.Replace(route.Pattern, "/", "/marked/", 1)
	}
	return manifest
}

func (m marked) Start(host plugins.Host) error {
	return m.Plugin.(plugins.Starter).Start(markedHost{host})
}

type markedHost struct{ plugins.Host }

func (h markedHost) Topology() plugins.Topology {
	topology := h.Host.Topology()
	for i, node := range topology.Nodes {
		topology.Nodes[i].Name = strings.Replace(node.Name, "successor", markup, 1)
	}
	return topology
}

func TestPageFollowsAFailover(t *testing.T) {
	page := startBrowser(t)
	cluster := testcluster.Start(t, testcluster.Options{Masters: 3, HTTP: true, Transport: "tcp",
		Config:  map[string]string{"replica-ack-timeout": "60000"}, // A busy machine must not drop the successor.
		Plugins: func() []plugins.Plugin { return []plugins.Plugin{marked{dashboard.New()}} }})
	viewer, other, doomed := cluster.Nodes()[0], cluster.Nodes()[1], cluster.Nodes()[2]
	must(t, doomed, "SET", "foo", "1")
	successor := cluster.AddNode(doomed)
	for name, node := range map[string]*testcluster.Node{"viewer": viewer, "other": other, "doomed": doomed, "successor": successor} {
		must(t, node, "CONFIG", "SET", "cluster-announce-human-nodename", name)
	}
	finishMove := cluster.HoldSlot(100, other)

	const lastShard = ".shard:last-child"
	page.open(viewer.URL() + "/marked/")
	page.waitFor("#findings", "viewer has half-migrated slots 100")
	page.waitFor("#findings", "the shard of other has no in-sync replica")
	page.waitFor(lastShard, "2 of 2 in sync commit lag 0 B")
	page.waitFor(lastShard, "doomed master")
	page.waitFor(lastShard, markup+" replica in sync")
	page.waitFor("#totals", "Keys 1 Memory")
	page.waitFor("#actors", "topology")
	page.waitFor("#moves", "slot 100 from viewer to other")

	const shards = `[...document.querySelectorAll(".shard")].map(card => card.className + card.querySelector("h2").childNodes[1].data)`
	before := page.evaluate(shards)
	finishMove()
	must(t, viewer, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 0, 9, "NODE", other.ID())
	page.waitFor(".shard:nth-child(2) .ranges", "0–9, 100, 5461–10921")
	assert.Equal(t, before, page.evaluate(shards), "a shard keeps its name, colour and place")
	page.evaluate(`slot.focus()`)
	page.call("Input.insertText", params{"text": "100"})
	page.waitFor("#picked", fmt.Sprintf("belongs to shard %.6s, on other.", must(t, other, "CLUSTER", "MYSHARDID")))
	page.waitFor("#health", "Serving, at risk")
	doomed.Kill()
	page.waitFor("#timeline", "100 from viewer")
	page.waitFor("#timeline", "doomed failed")
	page.waitFor("#timeline", markup+" took over from doomed")
	page.waitFor("#moves", "No slot is moving")
	page.waitFor(lastShard, markup+" master")
	page.waitFor(lastShard, "doomed former master failed")
	page.waitFor("#health", "Serving, 1 node failed")
	assert.Equal(t, "0", page.evaluate(`document.querySelectorAll("main img, main i").length`))

	page.call("Emulation.setDeviceMetricsOverride", params{"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false})
	assert.Equal(t, "true", page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "a narrow window must not scroll sideways")

	viewer.Kill()
	page.waitFor("#lost", "Lost contact with this node")
	viewer.Restart()
	page.waitFor("body:not(.lost) #viewpoint", "Seen from")
	page.waitFor(lastShard, "doomed former master")
	assert.Equal(t, "3", page.evaluate(`document.querySelectorAll(".shard").length`))
}

func TestPageNamesWhatAWaitingShardNeeds(t *testing.T) {
	page := startBrowser(t)
	cluster := testcluster.Start(t, testcluster.Options{Masters: 3, Replicas: 1, HTTP: true, Transport: "tcp"})
	viewer, master, replica := cluster.Nodes()[0], cluster.Nodes()[2], cluster.Nodes()[5]
	page.open(viewer.URL())
	page.waitFor("#health", "Healthy")
	assert.Equal(t, "Paused · Troupe", page.evaluate(`document.dispatchEvent(new Event("freeze")) && document.title`))
	page.evaluate(`Object.defineProperty(document, "hidden", {value: true, configurable: true})`)
	page.until(`document.title === "Healthy · Troupe"`)
	page.evaluate(`delete document.hidden && document.dispatchEvent(new Event("visibilitychange"))`)

	cluster.Partition(replica)
	must(t, master, "SET", "foo", "only on the master")
	master.Kill()
	cluster.Heal()
	page.waitFor("#health", "1 shard waiting")
	page.waitFor(".shard:last-child", "replica not linked")
	page.waitFor(".shard:last-child", "waits for "+master.Addr())
	page.waitFor(".shard:last-child", "send CLUSTER FAILOVER TAKEOVER to "+replica.Addr())
}

func TestPageShowsZonesAndWhatThePlannerWaitsFor(t *testing.T) {
	page := startBrowser(t)
	cluster := testcluster.Start(t, testcluster.Options{Masters: 1, Replicas: 1, SelfRunning: true, HTTP: true, Transport: "tcp",
		Config: map[string]string{"availability-zone": markup}})
	viewer := cluster.AddNode(nil)
	page.open(viewer.URL())
	page.waitFor("#planner", "keeps 1 shard with 1 replica each Settled")
	page.waitFor("#planner", markup+" 3 of 3 1 1 1")
	page.waitFor("#findings", "has all its copies in zone")
	page.waitFor(".shard:last-child", "Spares 1 node")
	must(t, viewer, "CONFIG", "SET", "cluster-shards", 2)
	page.waitFor("#planner", "Waiting more nodes: 2 shards need 4 nodes, and there are 3")
}
