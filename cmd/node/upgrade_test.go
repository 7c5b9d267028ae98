package main

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

func TestReleasedClusterUpgradesOneNodeAtATime(t *testing.T) {
	t.Parallel()
	released, next := launchtest.Tool(t, launch.ReleasedNode), launchtest.Node(t)
	// The save rule stands for a node's defaults, which the launcher turns off.
	c := formReal(t, released, 1, "--save", "3600 1")
	oldMasters, oldReplicas := slices.Clone(c.masters), c.members[len(c.masters):]
	want := c.contents()
	awaitWrites, verify := writeLoad(t, c.members.Addrs())
	upgrade := func(p *launch.Process, shard int) {
		awaitWrites()
		require.NoError(t, p.Stop())
		require.NoError(t, p.Upgrade(launchtest.Context(t), next))
		c.awaitReplica(p, c.masters[shard])
	}
	requireOff := func(p *launch.Process) {
		awaitText(t, p, `reply_promise:off\r\nreply_promise_reason:.*older`, "info", "replication")
	}

	for shard, p := range oldReplicas {
		upgrade(p, shard)
		requireOff(p)
	}
	for shard, p := range oldMasters {
		c.masters[shard] = oldReplicas[shard] // SIGTERM hands the shard over.
		if shard > 0 {
			requireOff(c.masters[shard-1])
			assert.Regexp(t, `undone is off.*older Troupe`, c.masters[shard-1].Log())
		}
		upgrade(p, shard)
	}
	for _, p := range c.members {
		awaitText(t, p, `(?s)reply_promise:on\r.*in_sync:1\r`, "info", "replication")
	}
	// The last to take over may never have been without the promise.
	for _, p := range c.masters[:len(c.masters)-1] {
		assert.Contains(t, p.Log(), "undone is on")
	}
	for _, p := range c.members {
		assert.NotContains(t, p.Log(), "bad type-", "the released node was sent a packet that it cannot read")
	}

	// From now on a crash loses nothing either.
	awaitWrites()
	c.kill(c.masters[0])
	c.awaitPromotion(0, oldMasters[0])
	awaitWrites()
	verify(c.masters.Addrs())
	assert.Equal(t, want, c.contents())
}
