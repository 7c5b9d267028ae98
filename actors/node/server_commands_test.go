package node_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/testcluster"
)

// asker returns a function that shows the reply to a command, or its error.
func asker(t *testing.T) func(command string) string {
	client := redis.NewClient(&redis.Options{Addr: testcluster.Start(t, testcluster.Options{}).Addrs()[0], Protocol: 2, PoolSize: 1})
	t.Cleanup(func() { client.Close() })
	return func(command string) string {
		var args []any
		for word := range strings.FieldsSeq(command) {
			args = append(args, word)
		}
		reply, err := client.Do(context.Background(), args...).Result()
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(reply)
	}
}

func TestSlotStats(t *testing.T) {
	ask := asker(t)
	ask("MSET {b}1 x {b}2 y")
	require.Equal(t, "[[3300 [key-count 2]] [3301 [key-count 0]]]", ask("CLUSTER SLOT-STATS SLOTSRANGE 3300 3301"))
	require.Equal(t, "[[3300 [key-count 2]] [0 [key-count 0]]]", ask("CLUSTER SLOT-STATS ORDERBY key-count LIMIT 2"))
	require.Contains(t, ask("CLUSTER SLOT-STATS ORDERBY cpu-usec"), "cluster-slot-stats-enabled")
	require.Contains(t, ask("CLUSTER SLOT-STATS ORDERBY key-count ASC DESC"), "Multiple filters")

	ask("CONFIG SET cluster-slot-stats-enabled yes")
	ask("GET {b}1")
	require.Regexp(t, `^\[\[3300 \[key-count 2 cpu-usec \d+ network-bytes-in 23 network-bytes-out 7]]]$`, ask("CLUSTER SLOT-STATS ORDERBY network-bytes-in LIMIT 1"))
	ask("CONFIG RESETSTAT")
	require.Contains(t, ask("CLUSTER SLOT-STATS SLOTSRANGE 3300 3300"), "network-bytes-in 0")
}

func TestHotKeys(t *testing.T) {
	ask := asker(t)
	require.Contains(t, ask("HOTKEYS START COUNT 3"), "METRICS")
	require.Equal(t, "OK", ask("HOTKEYS START METRICS 1 NET COUNT 2 SLOTS 1 3300"))
	require.Contains(t, ask("HOTKEYS RESET"), "in progress")
	for _, command := range []string{"GET {b}1", "GET {b}2", "GET {b}2", "GET {b}", "GET elsewhere-and-long"} {
		ask(command)
	}
	require.Equal(t, "OK", ask("HOTKEYS STOP"))
	ask("GET {b}1")
	require.Regexp(t, `^\[\[tracking-active 0 sample-ratio 1 selected-slots \[\[3300]] .* by-net-bytes \[{b}2 56 {b}1 28]]]$`, ask("HOTKEYS GET"))
	require.Equal(t, "OK", ask("HOTKEYS RESET"))
	require.Equal(t, "redis: nil", ask("HOTKEYS GET"))
}

func TestCommandLog(t *testing.T) {
	ask := asker(t)
	ask("CONFIG SET commandlog-request-larger-than 200 commandlog-reply-larger-than 300 commandlog-large-reply-max-len 1")
	for _, command := range []string{"SET k " + strings.Repeat("x", 400), "GET k", "GETRANGE k 0 349", "STRLEN k"} {
		ask(command)
	}
	require.Regexp(t, `^\[\[1 \d+ 358 \[GETRANGE k 0 349] 127`, ask("COMMANDLOG GET -1 large-reply"))
	require.Equal(t, "1", ask("COMMANDLOG LEN LARGE-REQUEST"))
	require.Equal(t, "OK", ask("COMMANDLOG RESET large-request"))
	require.Equal(t, "0", ask("COMMANDLOG LEN large-request"))
	require.Equal(t, ask("SLOWLOG LEN"), ask("COMMANDLOG LEN slow"))
	require.Contains(t, ask("COMMANDLOG LEN fast"), "type should be one of")
}

func TestTheAvailabilityZoneIsInHelloAndInfo(t *testing.T) {
	ask := asker(t)
	require.NotContains(t, ask("HELLO 2"), "availability_zone")
	require.Equal(t, "OK", ask("CONFIG SET availability-zone west-1"))
	require.Contains(t, ask("HELLO 2"), "availability_zone west-1")
	require.Contains(t, ask("INFO server"), "availability_zone:west-1\r\n")
	require.Equal(t, "OK", ask("CLIENT CAPA redirect"))
}

func TestNoKeyExpiresForAnImportSource(t *testing.T) {
	ask := asker(t)
	require.Contains(t, ask("CLIENT IMPORT-SOURCE ON"), "not in import mode")
	ask("CONFIG SET import-mode yes")
	require.Equal(t, "OK", ask("CLIENT IMPORT-SOURCE ON"))
	ask("SET k 1 PXAT 1")
	require.Equal(t, "2", ask("INCR k"))
	ask("CLIENT IMPORT-SOURCE OFF")
	require.Equal(t, "0", ask("EXISTS k"))
	require.Equal(t, "1", ask("DBSIZE"))
	ask("CONFIG SET import-mode no")
	require.Eventually(t, func() bool { return ask("DBSIZE") == "0" }, time.Minute, time.Millisecond)
}

func TestSlotStatsCountABlockedCommandWhenItEnds(t *testing.T) {
	n := testcluster.Start(t, testcluster.Options{Config: map[string]string{"cluster-slot-stats-enabled": "yes"}}).Nodes()[0]
	blocked, c := dialogue.Dial(t, n.Addr()), dialogue.Dial(t, n.Addr())
	const stats = "CLUSTER SLOT-STATS SLOTSRANGE 3300 3300"
	blocked.Send("BLPOP b 0")
	c.Await("INFO clients", "blocked_clients:1")
	require.Contains(t, c.Ask(stats), "network-bytes-in 0 network-bytes-out 0")
	c.Play("LPUSH b x => 1")
	require.Contains(t, c.Ask(stats), "network-bytes-in 22 network-bytes-out 22")
	c.Play("CLUSTER DELSLOTS 3300 => OK\nCLUSTER ADDSLOTS 3300 => OK")
	require.Contains(t, c.Ask(stats), "cpu-usec 0 network-bytes-in 0")
}
