package sentinel_test

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/testcluster"
)

func startShard(t *testing.T, replicas int) *testcluster.Cluster {
	return testcluster.Start(t, testcluster.Options{Standalone: true, Replicas: replicas, Config: map[string]string{"cluster-forget-after": "0"}})
}

func hostAndPort(n *testcluster.Node) string { return strings.Replace(n.Addr(), ":", " ", 1) }

func TestEveryNodeAnswersAsASentinel(t *testing.T) {
	shard := startShard(t, 2)
	master, ctx := shard.Nodes()[0], t.Context()
	for _, n := range shard.Nodes() {
		c := dialogue.Dial(t, n.Addr())
		c.Await("SENTINEL CKQUORUM mymaster", "OK")
		c.Play(`
			SENTINEL GET-MASTER-ADDR-BY-NAME mymaster => [` + hostAndPort(master) + `]
			SENTINEL GET-MASTER-ADDR-BY-NAME other => nil
			SENTINEL MASTER other => -ERR No such master with that name
			SENTINEL MASTERS => [[name mymaster ip 127.0.0.1 port...
			CLUSTER NODES => -ERR This instance has cluster support disabled
			REPLICAOF NO ONE => -ERR REPLICAOF not allowed in a shard...`)
		client := redis.NewSentinelClient(&redis.Options{Addr: n.Addr()})
		defer client.Close()
		assert.Equal(t, "master", client.Master(ctx, "mymaster").Val()["flags"])
		assert.Len(t, client.Sentinels(ctx, "mymaster").Val(), 2)
		replicas := client.Replicas(ctx, "mymaster").Val()
		require.Len(t, replicas, 2)
		assert.Equal(t, "slave", replicas[0]["flags"])
	}
}

func TestAKilledMasterIsReplacedAndSubscribersHearOfIt(t *testing.T) {
	shard := startShard(t, 2)
	old := shard.Nodes()[0]
	dialogue.Dial(t, old.Addr()).Play("SELECT 3 => OK\nMSET a 1 b 2 => OK")
	listener := dialogue.Dial(t, shard.Nodes()[1].Addr())
	listener.Play("SUBSCRIBE +switch-master => [subscribe +switch-master 1]")

	old.Kill()
	shard.Settle()
	master := shard.Owner("a")
	listener.Play("=> [message +switch-master mymaster " + hostAndPort(old) + " " + hostAndPort(master) + "]")
	c := dialogue.Dial(t, master.Addr())
	c.Play("SELECT 3 => OK\nMGET a b => [1 2]\nSENTINEL CKQUORUM mymaster => -NOQUORUM...")

	// A new node takes the dead one's vote, and the shard survives the next loss.
	shard.AddNode(nil)
	dialogue.Until(t, "the dead node is forgotten", func() bool { return !strings.Contains(c.Ask("SENTINEL REPLICAS mymaster"), old.ID()) })
	master.Kill()
	shard.Settle()
	dialogue.Dial(t, shard.Owner("a").Addr()).Play("SELECT 3 => OK\nMGET a b => [1 2]")

	old.Restart()
	shard.Settle()
	assert.Equal(t, "slave", old.Info("role"), "a forgotten node is taken back")
}

func TestAMasterWithoutAMajorityServesNothing(t *testing.T) {
	shard := startShard(t, 2)
	old := shard.Nodes()[0]
	c := dialogue.Dial(t, old.Addr())
	c.Play("SET k old => OK")
	shard.Partition(old)
	shard.Settle()
	dialogue.Dial(t, shard.Owner("k").Addr()).Play("SET k new => OK")
	c.Play(`
		GET k => -MASTERDOWN...
		EVAL "return redis.call('get', 'k')" 0 => -MASTERDOWN...`)
	shard.Heal()
	shard.Settle()
	c.Play("GET k => " + dialogue.Closed)
}

func TestFailoverOnRequest(t *testing.T) {
	shard := startShard(t, 2)
	nodes := shard.Nodes()
	for _, step := range []struct {
		asked, successor *testcluster.Node
		command          string
	}{{nodes[0], nodes[2], "FAILOVER TO " + hostAndPort(nodes[2])}, {nodes[1], nodes[1], "SENTINEL FAILOVER mymaster"}} {
		dialogue.Dial(t, step.asked.Addr()).Send(step.command)
		dialogue.Until(t, step.command+" takes effect", func() bool { return step.successor.Info("role") == "master" })
		shard.Settle()
	}
	dialogue.Dial(t, nodes[0].Addr()).Play("FAILOVER => -ERR FAILOVER is not valid when server is a replica.")
}

func TestTwoNodesSayThatTheyCannotFailOver(t *testing.T) {
	nodes := startShard(t, 1).Nodes()
	for _, n := range nodes {
		assert.Equal(t, "no", n.Info("shard_can_fail_over"))
		assert.Contains(t, n.Info("shard_can_fail_over_reason"), "fewer than three nodes")
		assert.Contains(t, n.Log(), "fewer than three nodes")
	}
	c := dialogue.Dial(t, nodes[0].Addr())
	dialogue.Until(t, "the master is the only voter", func() bool { return nodes[0].Info("in_sync_voters") == nodes[0].ID() })
	nodes[1].Kill()
	c.Play("SET k v => OK")
}
