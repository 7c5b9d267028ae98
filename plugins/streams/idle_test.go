package streams_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
	"github.com/troupekv/troupe/testcluster"
)

func TestClaimTakesTheLongestIdleFirstAndWaitsForOne(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{Replicas: 1})
	conn, replica := plugintest.Node{Addr: c.Addrs()[0]}.Dial(t, 2), plugintest.Node{Addr: c.Addrs()[1]}.Dial(t, 2)
	conn.Play(`
		XGROUP CREATE s g 0 MKSTREAM
		XADD s 1 f v
		XADD s 2 f v
		XADD s 3 f v
		XADD s 4 f v
		XREADGROUP GROUP g first STREAMS s >
		XCLAIM s g first 0 2 IDLE 9000000 JUSTID
		XCLAIM s g first 0 1 3 IDLE 8000000 JUSTID
		XDEL s 3
		XADD s 5 f v
		XREADGROUP GROUP g second CLAIM 7000000 COUNT 1 STREAMS s > =~ .*"2-0" ."f" "v". 9\d{6} 1]]]]$
		XREADGROUP GROUP g second CLAIM 7000000 STREAMS s >         =~ .*"1-0" ."f" "v". 8\d{6} 1] ."5-0" ."f" "v". 0 0]]]]$
		XREADGROUP GROUP g second CLAIM 7000000 STREAMS s >         => nil
		XREADGROUP GROUP g second CLAIM -1 STREAMS s >              => -ERR min-idle-time must be a positive integer
		XGROUP DELCONSUMER s g second                               => 3`)

	conn.Send("XREADGROUP", "GROUP", "g", "third", "CLAIM", "7000000", "BLOCK", "0", "STREAMS", "s", ">")
	require.Eventually(t, func() bool { return c.Nodes()[0].Info("blocked_clients") == "1" }, time.Minute, time.Millisecond)
	c.AdvanceClock(2 * time.Hour)
	require.Regexp(t, `^\[\["s" \[\["4-0" \["f" "v"] 7\d{6} 1]]]]$`, conn.Receive().String())
	replica.Play("READONLY\n" + `XPENDING s g => [2 "3-0" "4-0" [["first" "1"] ["third" "1"]]]`)
}

func TestAClaimThatFindsNothingCountsItsIndex(t *testing.T) {
	master, replica := startPair(t)
	master.Play("XGROUP CREATE s g 0 MKSTREAM\nXADD s 1 f v\nXREADGROUP GROUP g c STREAMS s >")
	before := master.Must("MEMORY", "USAGE", "s")
	master.Play("XREADGROUP GROUP g c CLAIM 7000000 STREAMS s > => nil")
	require.NotEqual(t, before, master.Must("MEMORY", "USAGE", "s"))
	requireSameStream(t, master, replica)
}
