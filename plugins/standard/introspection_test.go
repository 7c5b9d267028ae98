package standard_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

func TestIntrospection(t *testing.T) {
	node := plugintest.Start(t)
	for name, test := range map[string]func(*testing.T, plugintest.Node){
		"COMMAND": testCommand, "MODULE": testModule, "SLOWLOG": testSlowLog, "LATENCY": testLatency,
		"EXEC": testBusyExec, "INFO": testCounters, "MONITOR": testMonitor,
	} {
		t.Run(name, func(t *testing.T) { test(t, node) })
	}
}

func testCommand(t *testing.T, node plugintest.Node) {
	node.Run(t, `
		COMMAND GETKEYS mset a 1 b 2                     => ["a" "b"]
		COMMAND GETKEYS xread COUNT 1 STREAMS a b 0 0    => ["a" "b"]
		COMMAND GETKEYS sort a BY store STORE b          => ["a" "b"]
		COMMAND GETKEYS migrate h 1 "" 0 1 KEYS a b      => ["a" "b"]
		COMMAND GETKEYS memory usage a                   => ["a"]
		COMMAND GETKEYS eval script 0                    => []
		COMMAND GETKEYS zunion 3 a                       => -ERR Invalid arguments specified for command
		COMMAND GETKEYS get                              => -ERR Invalid number of arguments specified for command
		COMMAND GETKEYS spublish a b                     => -ERR The command has no key arguments
		COMMAND GETKEYS nothing a                        => -ERR Invalid command specified
		COMMAND LIST FILTERBY PATTERN SLOWLOG|*e*        ~> ["slowlog|get" "slowlog|help" "slowlog|len" "slowlog|reset"]
		COMMAND LIST FILTERBY MODULE sorting             ~> ["sort" "sort_ro"]
		COMMAND LIST FILTERBY ACLCAT transaction         ~> ["discard" "exec" "multi" "unwatch" "watch"]
		COMMAND LIST FILTERBY COLOUR red                 => -ERR syntax error
		COMMAND DOCS nothing                             => [] || {}
	`)
	node.Dial(t, 2).Play(`
		COMMAND GETKEYSANDFLAGS set a 1     => [["a" [OW update]]]
		COMMAND GETKEYSANDFLAGS set a 1 GET => [["a" [RW access update]]]
		COMMAND INFO nothing mset           => [nil ["mset" -3 [write denyoom] 1 -1 2 [@write @string @slow] ...
		COMMAND INFO rename                 => [["rename" 3 [write] 1 2 1 ...
		COMMAND INFO zunionstore            => [["zunionstore" -4 [write denyoom movablekeys] 1 1 1 ...
		COMMAND INFO object|help            => [["object|help" 2 [loading stale] 0 0 0 [@keyspace @slow] [] [] []]]
		COMMAND INFO zunion                 =~ .*"begin_search" \["type" "index" "spec" \["index" 1]] "find_keys" \["type" "keynum" .*
		COMMAND DOCS get                    =~ .*"group" "string" "arguments" \[\["name" "key" "type" "key" .*
	`)
	c := node.Dial(t, 3)
	assert.Equal(t, fmt.Sprint(len(c.Must("COMMAND").Items)), c.Must("COMMAND", "COUNT").String())
}

func testModule(t *testing.T, node plugintest.Node) {
	node.Run(t, `
		MODULE LIST       =~ \[."name" "strings" .*
		HELLO             =~ .*"modules" \[."name" "strings" .*
		INFO modules      =~ (?s).*module:name=lua,.*
		MODULE LOAD m.so  => -ERR C modules are unsupported...
		MODULE UNLOAD lua => -ERR C modules are unsupported...
		LOLWUT VERSION 5 9999999 =~ (?s).*Troupe ver.*
		LOLWUT VERSION x  => -ERR value is not an integer or out of range
	`)
}

func testSlowLog(t *testing.T, node plugintest.Node) {
	node.Run(t, `
		CLIENT SETNAME watcher
		CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 2 masterauth hidden
		SLOWLOG GET 1  =~ \[\[\d+ \d+ \d+ \["CONFIG" .* "2" "masterauth" "\(redacted\)"] "127.0.0.1:\d+" "watcher"]]
		HELLO 9 AUTH default hidden => -NOPROTO...
		SLOWLOG GET 1  =~ .*"AUTH" "\(redacted\)" "\(redacted\)"].*
		SADD s `+strings.Repeat("x", 130)+strings.Repeat(" m", 40)+`
		SLOWLOG GET 1  =~ .*"x{128}\.\.\. \(2 more bytes\)"( "m"){28} "\.\.\. \(12 more arguments\)"].*
		SLOWLOG LEN    => 2
		SLOWLOG GET -2 => -ERR count should be greater than or equal to -1
		CONFIG SET slowlog-log-slower-than -1 masterauth ""
		SLOWLOG RESET
		DEBUG SLEEP 0.01
		SLOWLOG GET -1 => []
	`)
}

func testLatency(t *testing.T, node plugintest.Node) {
	node.Run(t, `
		CONFIG SET latency-monitor-threshold 5
		DEBUG SLEEP 0.005
		CONFIG SET latency-monitor-threshold 0
		LATENCY LATEST          =~ \[.*\["command" \d+ \d+ \d+].*
		LATENCY HISTORY command =~ \[\[\d+ \d+].*
		LATENCY GRAPH command   =~ (?s).*command - high \d+ ms.*#{50}.*
		LATENCY DOCTOR          =~ (?s).*command: \d+ latency spikes.*SLOWLOG.*
		LATENCY RESET nothing command => 1
		DEBUG SLEEP 0.005
		LATENCY HISTORY command => []
		LATENCY GRAPH command   => -ERR No samples available for event 'command'

		CONFIG RESETSTAT
		DEBUG SLEEP 0.005
		LATENCY HISTOGRAM debug get nothing =~ ."debug\|sleep" ."calls" 1 "histogram_usec" .\d{4,} 1...
		CONFIG SET latency-tracking-info-percentiles "0 100"
		INFO latencystats =~ (?s).*usec_debug\|sleep:p0=\d{4,}\.\d+,p100=\d{4,}\..*
		CONFIG SET latency-tracking-info-percentiles nan => -ERR CONFIG SET failed...
		CONFIG SET latency-tracking no
		LATENCY HISTOGRAM => [] || {}
		CONFIG SET latency-tracking yes
	`)
}

func testCounters(t *testing.T, node plugintest.Node) {
	node.Run(t, `
		CONFIG RESETSTAT
		SET k v
		GET k
		GET missing
		GET        => -ERR wrong number...
		LPUSH k v  => -WRONGTYPE...
		INFO stats        =~ (?s).*total_commands_processed:5\D.*keyspace_hits:1\D.*keyspace_misses:1\D.*total_error_replies:2\D.*
		INFO commandstats =~ (?s).*cmdstat_get:calls=2,usec=\d+,usec_per_call=[\d.]+,rejected_calls=1,failed_calls=0.*
		INFO commandstats =~ (?s).*cmdstat_lpush:calls=1,[^:]*rejected_calls=0,failed_calls=1.*
		INFO errorstats   =~ (?s).*errorstat_ERR:count=1.*errorstat_WRONGTYPE:count=1.*
		INFO cpu          =~ (?s).*used_cpu_user:\d+\.\d{6}.*
		EVAL "return redis.error_reply('MY:OWN reason')" 0 => -MY:OWN reason
		INFO errorstats   =~ (?s).*errorstat_MY_OWN:count=1.*
	`)
}

func testMonitor(t *testing.T, node plugintest.Node) {
	watcher, c := node.Dial(t, 2), node.Dial(t, 2)
	watcher.Must("MONITOR")
	c.Play(`
		CLIENT LIST =~ .*flags=O .*
		SET k "a\r\n\"\xff"
		AUTH default hidden
		MULTI
		MONITOR
		EVAL "return redis.call('del', 'k')" 1 k
		EXEC => [-ERR MONITOR isn't allowed for DENY BLOCKING client 1]
	`)
	for _, want := range []string{
		`] "SET" "k" "a\r\n\"\xff"`, `] "AUTH" "(redacted)" "(redacted)"`, `] "MULTI"`,
		`] "EVAL" "return redis.call('del', 'k')" "1" "k"`, `[0 lua] "del" "k"`, `] "EXEC"`,
	} {
		line := watcher.Receive().Text
		assert.Regexp(t, `^\d+\.\d{6} \[0 (lua|127.0.0.1:\d+)] `, line)
		assert.True(t, strings.HasSuffix(line, want), "%s should end in %s", line, want)
	}
	assert.Equal(t, "RESET", watcher.Must("RESET").Text)
	assert.Contains(t, watcher.Receive().Text, `"RESET"`)
	c.Must("PING")
	watcher.Play(`CLIENT INFO =~ .*flags=N .*`)
}

func TestAnInvalidationFollowsTheReplyToABlockedClient(t *testing.T) {
	node := plugintest.Start(t)
	blocked, c := node.Dial(t, 3), node.Dial(t, 2)
	blocked.Must("CLIENT", "TRACKING", "ON")
	for round := range 2000 {
		blocked.Must("LLEN", "{t}to")
		blocked.Send("BLMOVE", "{t}from", "{t}to", "LEFT", "LEFT", "0")
		// Most rounds do not wait, so that some serve the client just as it blocks.
		for round%100 == 0 && !strings.Contains(c.Must("INFO", "clients").Text, "total_blocking_keys:1") {
		}
		c.Must("RPUSH", "{t}from", "element")
		require.Equal(t, "element", blocked.Receive().Text)
		require.Contains(t, blocked.Receive().String(), "invalidate")
	}
}

func testBusyExec(t *testing.T, node plugintest.Node) {
	looping, c, operator := node.Dial(t, 2), node.Dial(t, 2), node.Dial(t, 2)
	c.Play(`
		EVAL "return redis.call('waitaof', 0, 1, 0)" 0 => [0 0]
		CONFIG SET busy-reply-threshold 1
		MULTI
	`)
	looping.Send("EVAL", "while true do end", "0")
	for operator.Do("PING").Kind != '-' {
	}
	c.Play(`
		GET k => -BUSY...
		EXEC  => -EXECABORT Transaction discarded because of: BUSY...
	`)
	operator.Must("SCRIPT", "KILL")
	looping.Receive()
	operator.Must("CONFIG", "SET", "busy-reply-threshold", "5000")
}
