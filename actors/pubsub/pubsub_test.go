package pubsub_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/testcluster"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func onBothTransports(t *testing.T, options testcluster.Options, test func(*testing.T, *testcluster.Cluster)) {
	t.Parallel()
	for _, options.Transport = range []string{"nats", "tcp"} {
		t.Run(options.Transport, func(t *testing.T) { test(t, testcluster.Start(t, options)) })
	}
}

func TestSubscriptionsOnOneNode(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Transport: "tcp"})
	old, modern, publisher := dialogue.Dial(t, c.Addrs()[0]), dialogue.Dial(t, c.Addrs()[0]), dialogue.Dial(t, c.Addrs()[0])
	old.Play(`
		SUBSCRIBE a b  => [subscribe a 1]
		               => [subscribe b 2]
		PSUBSCRIBE a*  => [psubscribe a* 3]
		GET k          => -ERR Can't execute 'get': ...
		PING           => [pong ]`)
	modern.Play("HELLO 3 => {...\nSSUBSCRIBE a => >[ssubscribe a 1]\nGET k => nil")
	publisher.Play(`
		PUBLISH a one      => 2
		SPUBLISH a two     => 1
		PUBSUB NUMSUB a z  => [a 1 z 0]
		PUBSUB CHANNELS b* => [b]
		PUBSUB NUMPAT      => 1`)
	modern.Play("=> >[smessage a two]\nRESET => RESET\nPUBSUB SHARDCHANNELS => []")
	old.Play(`
		UNSUBSCRIBE  => [message a one]
		             => [pmessage a* a one]
		             => [unsubscribe a 2]
		             => [unsubscribe b 1]
		PUNSUBSCRIBE => [punsubscribe a* 0]
		UNSUBSCRIBE  => [unsubscribe nil 0]
		PSUBSCRIBE __key* => [psubscribe __key* 1]`)
	publisher.Play("CONFIG SET notify-keyspace-events Ex$ => OK\nLPUSH unheard 1 => 1\nSET k 1 EX 1000 => OK")
	c.AdvanceClock(time.Hour)
	old.Play("=> [pmessage __key* __keyevent@0__:set k]\n=> [pmessage __key* __keyevent@0__:expired k]")
}

func TestPublishReachesEveryNodeInOrderAndShardChannelsOnlyTheirShard(t *testing.T) {
	onBothTransports(t, testcluster.Options{Masters: 2, Replicas: 1}, func(t *testing.T, c *testcluster.Cluster) {
		owner := c.Owner("news")
		var listeners []*dialogue.Conn
		for _, n := range c.Nodes() {
			listener := dialogue.Dial(t, n.Addr())
			listener.Play("SUBSCRIBE news => [subscribe news 1]")
			if n == owner || n == owner.Replicas()[0] {
				listener.Play("SSUBSCRIBE news => [ssubscribe news 1]")
				defer listener.Play("=> [smessage news local]")
			} else {
				listener.Play("SSUBSCRIBE news => -MOVED ...")
			}
			listeners = append(listeners, listener)
		}
		publisher := dialogue.Dial(t, owner.Addr())
		for i := range 200 {
			publisher.Send(fmt.Sprint("PUBLISH news ", i))
		}
		publisher.Send("SPUBLISH news local")
		for _, listener := range listeners {
			for i := range 200 {
				require.Equal(t, fmt.Sprintf("[message news %d]", i), listener.Next())
			}
		}
	})
}

func TestWhateverWaitsOnASlotIsToldWhenItLeaves(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Masters: 2, Transport: "tcp"})
	target, source := c.Nodes()[0], c.Owner("a")
	subscriber, waiter := dialogue.Dial(t, source.Addr()), dialogue.Dial(t, source.Addr())
	subscriber.Play("SSUBSCRIBE a => [ssubscribe a 1]")
	waiter.Send("BLPOP a 0")
	dialogue.Until(t, "it blocks", func() bool { return source.Info("blocked_clients") == "1" })
	c.MoveSlot(testcluster.Slot("a"), target)
	subscriber.Play("=> [sunsubscribe a 0]")
	waiter.Play(fmt.Sprintf("=> -MOVED %d %s", testcluster.Slot("a"), target.Addr()))
}

func TestAFrozenPeerAndADeafSubscriberCostBoundedMemoryAndNobodyElsesMessages(t *testing.T) {
	config := map[string]string{"cluster-link-sendbuf-limit": "4mb", "cluster-node-timeout": "15000"}
	onBothTransports(t, testcluster.Options{Masters: 3, Config: config}, func(t *testing.T, c *testcluster.Cluster) {
		source, healthy, frozen := c.Nodes()[0], c.Nodes()[1], c.Nodes()[2]
		listener, deaf := dialogue.Dial(t, healthy.Addr()), dialogue.Dial(t, source.Addr())
		listener.Play("SUBSCRIBE flood => [subscribe flood 1]")
		deaf.Play("CONFIG SET client-output-buffer-limit 'pubsub 1mb 0 0' => OK\nSUBSCRIBE flood => [subscribe flood 1]")
		late, events := dialogue.Dial(t, frozen.Addr()), dialogue.Dial(t, frozen.Addr())
		late.Play("SUBSCRIBE flood => [subscribe flood 1]")
		events.Play("PSUBSCRIBE __keyevent@0__:* => [psubscribe __keyevent@0__:* 1]")
		frozen.Freeze()
		padding := strings.Repeat("x", 256<<10)
		for i := range 120 {
			_, err := source.Do("PUBLISH", "flood", fmt.Sprint(i, padding))
			require.NoError(t, err)
			require.True(t, listener.Next() == fmt.Sprint("[message flood ", i, padding, "]"), "message %d", i)
		}
		links, err := source.Do("CLUSTER", "LINKS")
		require.NoError(t, err)
		for _, link := range links.([]any) {
			fields := link.([]any)
			require.Equal(t, "send-buffer-used", fields[10])
			require.LessOrEqual(t, fields[11], int64(4<<20))
		}
		require.Equal(t, "1", source.Info("client_output_buffer_limit_disconnections"))

		frozen.Thaw()
		for i, message := 0, late.Next(); !strings.Contains(message, dialogue.Closed); i, message = i+1, late.Next() {
			require.True(t, message == fmt.Sprint("[message flood ", i, padding, "]"), "message %d", i)
		}
		events.Play("PING => [pong ]")
	})
}
