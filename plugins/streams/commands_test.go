package streams_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

const entries = `
	XADD s NOMKSTREAM * a 1  => nil
	XADD s 0-0 a 1           => -ERR The ID specified in XADD must be greater than 0-0
	XADD s * a 1 b           => -ERR wrong number of arguments for 'xadd' command
	XADD s 1-x a 1           => -ERR Invalid stream ID...
	EXISTS s                 => 0
	XADD s 0-* a 1           => "0-1"
	XADD s 5 a 2             => "5-0"
	XADD s 5-* b 3 c 4       => "5-1"
	XADD s 4-* a 1           => -ERR The ID specified in XADD is equal or smaller...
	XRANGE s (0-1 5 COUNT 1  => [["5-0" ["a" "2"]]]
	XREVRANGE s + 5          => [["5-1" ["b" "3" "c" "4"]] ["5-0" ["a" "2"]]]
	XRANGE s - (0-0          => -ERR invalid end ID for the interval
	XREAD COUNT 1 STREAMS s 0 => [["s" [["0-1" ["a" "1"]]]]] || {"s" [["0-1" ["a" "1"]]]}
	XREAD BLOCK 1 STREAMS s $ => nil
	XDEL s 5-1 5-1 9         => 1
	XSETID s 5-0             => -ERR The ID specified in XSETID is smaller than current max_deleted_entry_id
	XADD s * a 1             =~ "\d{13}-0"
	XSETID s 18446744073709551615-18446744073709551614
	XADD s * a 1             => "18446744073709551615-18446744073709551615"
	XADD s * a 1             => -ERR The stream has exhausted...
	XLEN s                   => 4
`

const nineEntries = `
	XADD s 1 n 1
	XADD s 2 n 2
	XADD s 3 n 3
	XADD s 4 n 4
	XADD s 5 n 5
	XADD s 6 n 6
	XADD s 7 n 7
	XADD s 8 n 8
	XADD s 9 n 9
`

const trimming = `
	CONFIG SET stream-node-max-entries 2` + nineEntries + `
	XGROUP CREATE s g 1 ENTRIESREAD 1
	XTRIM s MAXLEN ~ 8         => 0
	XTRIM s MAXLEN ~ 0 LIMIT 3 => 2
	XTRIM s MINID ~ 6          => 2
	XTRIM s MINID 6            => 1
	XTRIM s MAXLEN 1 LIMIT 1   => -ERR syntax error, LIMIT cannot be used without the special ~ option
	XADD s MAXLEN = 1 10 n 10
	XRANGE s - +               => [["10-0" ["n" "10"]]]
	XINFO GROUPS s             =~ .* "lag" 1..
	XTRIM s MAXLEN 0           => 1
	XINFO GROUPS s             =~ .* "lag" 0..
	XADD s 11 n 11
	XGROUP CREATE s h $ ENTRIESREAD 100
	XINFO GROUPS s             =~ .* "entries-read" 11 "lag" 0..
	EXISTS s                   => 1
	CONFIG SET stream-node-max-entries 100
`

const groups = `
	XGROUP CREATE s g $      => -ERR The XGROUP subcommand requires the key to exist...
	XGROUP CREATE s g $ MKSTREAM
	XGROUP CREATE s g 0      => -BUSYGROUP ...` + nineEntries + `
	XREADGROUP GROUP h a STREAMS s > => -NOGROUP No such key 's' or consumer group 'h' in XREADGROUP with GROUP option
	XREADGROUP GROUP g a COUNT 3 STREAMS s >
	XREADGROUP GROUP g b COUNT 1 NOACK STREAMS s > => [["s" [["4-0" ["n" "4"]]]]] || {"s" [["4-0" ["n" "4"]]]}
	XINFO GROUPS s           =~ .."name" "g" "consumers" 2 "pending" 3 "last-delivered-id" "4-0" "entries-read" 4 "lag" 5..
	XDEL s 2 6
	XINFO GROUPS s           =~ .* "lag" nil..
	XREADGROUP GROUP g a STREAMS s 1 =~ .*\[\["2-0" nil\] \["3-0" \["n" "3"\]\]\].*
	XPENDING s g             => [3 "1-0" "3-0" [["a" "3"]]]
	XPENDING s g (2 + 9 a    =~ \[\["3-0" "a" \d+ 2\]\]
	XCLAIM s g b 3600000 1   => []
	XCLAIM s g b 0 1 5 IDLE 7200000 RETRYCOUNT 7 FORCE JUSTID => ["1-0" "5-0"]
	XPENDING s g IDLE 3600000 - + 1 =~ \[\["1-0" "b" 72\d{5} 7\]\]
	XAUTOCLAIM s g c 3600000 - COUNT 2 => ["3-0" [["1-0" ["n" "1"]]] ["2-0"]]
	XAUTOCLAIM s g c 3600000 3 JUSTID  => ["0-0" ["5-0"] []]
	XACK s g 1 1 9           => 1
	XGROUP DELCONSUMER s g a => 1
	XPENDING s g             => [1 "5-0" "5-0" [["c" "1"]]]
	XGROUP SETID s g $
	XINFO GROUPS s           =~ .* "9-0" "entries-read" nil "lag" 0..
	XGROUP DESTROY s g       => 1
	XGROUP CREATE s STREAMS 8
	XREADGROUP COUNT 1 GROUP STREAMS STREAMS STREAMS s > =~ .*"9-0".*
`

// busyStream has every part that a payload can hold.
const busyStream = nineEntries + `
	XADD s 9-7 other fields -70000 ""
	XGROUP CREATE s g 0
	XGROUP CREATE s late 5
	XREADGROUP GROUP g a COUNT 3 STREAMS s >
	XREADGROUP GROUP g b COUNT 2 STREAMS s >
	XGROUP CREATECONSUMER s g idle
	XDEL s 3
	XTRIM s MINID 2
`

func TestCommands(t *testing.T) {
	node := plugintest.Start(t)
	for name, transcript := range map[string]string{"entries": entries, "trimming": trimming, "groups": groups} {
		t.Run(name, func(t *testing.T) { node.Run(t, transcript) })
	}
	t.Run("copies", func(t *testing.T) {
		node.RoundTrip(t, "s", busyStream, "XINFO STREAM s", "XRANGE s - +", "XINFO GROUPS s", "XPENDING s g")
	})
	t.Run("waiting", func(t *testing.T) {
		c := node.Dial(t, 2)
		wait := func(command, blocked string) *plugintest.Conn {
			waiter := node.Dial(t, 2)
			waiter.Send(strings.Fields(command)...)
			require.Eventually(t, func() bool {
				return strings.Contains(c.Must("INFO", "clients").Text, "blocked_clients:"+blocked)
			}, time.Minute, time.Millisecond)
			return waiter
		}
		c.Play("XADD w 1 a old\n XGROUP CREATE w g $")
		reader := wait("XREAD BLOCK 0 STREAMS w $", "1")
		first := wait("XREADGROUP GROUP g first BLOCK 0 STREAMS w >", "2")
		second := wait("XREADGROUP GROUP g second BLOCK 0 STREAMS w >", "3")
		c.Play(`INFO clients =~ .*total_blocking_keys:1.*total_blocking_keys_on_nokey:1.*`)
		c.Play("XADD w 2 a new")
		assert.Equal(t, `[["w" [["2-0" ["a" "new"]]]]]`, reader.Receive().String())
		assert.Equal(t, `[["w" [["2-0" ["a" "new"]]]]]`, first.Receive().String())
		c.Play("DEL w")
		assert.Contains(t, second.Receive().String(), "-NOGROUP")
		c.Play(`INFO clients =~ .*total_blocking_keys:0.*total_blocking_keys_on_nokey:0.*`)
	})
}
