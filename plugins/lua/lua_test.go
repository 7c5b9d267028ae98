package lua_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

func TestScripting(t *testing.T) {
	node := plugintest.Start(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, plugintest.Node)
	}{
		{"language", testLanguage}, {"sandbox", testSandbox},
		{"replies", testReplies}, {"commands", testCommands}, {"flags", testFlags}, {"cache", testCache},
		{"functions", testFunctions}, {"dump", testFunctionDump}, {"parallel", testParallel},
		{"memory limit", testMemoryLimit}, {"others' memory", testOthersMemoryDoesNotCount}, {"long code", testLongCode},
		{"kept arguments", testKeptArgumentsCount}, {"weak table", testWeakTableIsWrittenWhole},
		{"depth limits", testDepthLimits}, {"time limit", testTimeLimit},
		{"cache limits", testCacheLimits}, {"kill", testKill}, {"kill spares", testKillSparesScriptsWithinTheThreshold},
		{"unkillable", testUnkillable},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, node) })
	}
}

func library(name, body string) string {
	return fmt.Sprintf("#!lua name=%s\nredis.register_function('%[1]s', function(keys, args) %s end)", name, body)
}

func testReplies(t *testing.T, node plugintest.Node) {
	node.Run(t, `
		EVAL "return {1.9, 'a', true, false, {KEYS[1], ARGV[1]}, nil, 2}" 1 k v => [1 "a" 1 nil ["k" "v"]]
		EVAL "return redis.status_reply('a\\nb')" 0       => a b
		EVAL "return redis.error_reply('MY own')" 0       => -MY own
		EVAL "return redis.error_reply('word')" 0         => -ERR word
		EVAL "return {double = 1.5}" 0                    => "1.5" || ,1.5
		EVAL "return {big_number = '12'}" 0               => "12" || (12
		EVAL "return {map = {a = 1}}" 0                   => ["a" 1] || {"a" 1}
		EVAL "return {set = {a = true}}" 0                => ["a"] || ~["a"]
		EVAL "redis.setresp(3); return false" 0           => 0 || #f
		HSET h f v
		EVAL "return redis.call('hgetall', KEYS[1])" 1 h                         => ["f" "v"]
		EVAL "redis.setresp(3); return redis.call('hgetall', KEYS[1]).map.f" 1 h => "v"
		EVAL "\nerror('boom')" 0      =~ -ERR user_script:2: boom script: [0-9a-f]{40}, on @user_script:2\.
		EVAL "error({err = 'X y'})" 0 => -X y script: ...
		EVAL "error({err = '-X y'})" 0 => --X y script: ...
		EVAL "return {err = '-X y'}" 0 => --X y
		EVAL "return {{err = '-X y'}}" 0 => [--X y]
		EVAL "return redis.error_reply('-X y')" 0 => -X y
		EVAL "error({})" 0            => -ERR unknown error script: ...
		EVAL "return +" 0             => -ERR Error compiling script (new function): user_script:1: ...
		EVAL "return 1" 2 k           => -ERR Number of keys can't be greater than number of args
		EVAL "return 1" -1            => -ERR Number of keys can't be negative
	`)
}

func testCommands(t *testing.T, node plugintest.Node) {
	node.Run(t, `
		EVAL "redis.call('mset', KEYS[1], 2^53 - 1, '{q}b', 1700000000000 * 4096, '{q}c', 0.1)" 1 {q}a
		MGET {q}a {q}b {q}c                               => ["9007199254740991" "6963200000000000" "0.1"]
		EVAL "return redis.call('set', 'other', 1)" 1 {q}a => -ERR Script attempted to access ...
		EVAL "redis.call('set', 'a', 1); return redis.call('set', 'b', 1)" 0 => OK
		EVAL "redis.call('incr', KEYS[1]); redis.call('hget', KEYS[1], 'f')" 1 a => -WRONGTYPE ...
		GET a                                             => "2"
		EVAL "return redis.pcall('nothing').err" 0        => "ERR Unknown command called from script"
		EVAL "return redis.pcall('get').err" 0            => "ERR Wrong number of args calling command from script"
		EVAL "return redis.pcall('get', {}).err" 0        => "ERR Command arguments must be strings or integers"
		EVAL "return redis.call('eval', 'return 1', 0)" 0 =~ -ERR .*not allowed from script.*
		EVAL "return redis.call('blpop', KEYS[1], 0)" 1 l => nil
		EVAL "redis.set_repl(redis.REPL_NONE)" 0          => -ERR set_repl() supports only REPL_ALL...
	`)
}

func testFlags(t *testing.T, node plugintest.Node) {
	node.Run(t, `
		EVAL_RO "return redis.call('set', KEYS[1], 1)" 1 k                     => -ERR Write commands are not allowed from read-only scripts...
		EVAL "#!lua flags=no-writes\r\nreturn redis.call('del', KEYS[1])" 1 k  => -ERR Write commands are not allowed from read-only scripts...
		EVAL_RO "#!lua\nreturn 1" 0                                            => -ERR Can not execute a script with write flag using *_ro command.
		EVAL "#!lua flags=allow-cross-slot-keys\nreturn redis.call('incr', 'a')" 1 b => 1
		EVAL "#!lua flags=no-cluster\nreturn 1" 0 => -ERR Can not run script on cluster, 'no-cluster' flag is set.
		EVAL "#!lua flags=quick\nreturn 1" 0      => -ERR Unexpected flag in script shebang: quick
		EVAL "#!js\nreturn 1" 0                   => -ERR Could not find scripting engine 'js'
	`)
}

func testCache(t *testing.T, node plugintest.Node) {
	node.Run(t, `
		SCRIPT FLUSH
		EVALSHA e0e1f9fabfc9d4800c877a703b823ac0578ff8db 0        => -NOSCRIPT No matching script. Please use EVAL.
		SCRIPT LOAD "return 1"                                    => "e0e1f9fabfc9d4800c877a703b823ac0578ff8db"
		EVALSHA E0E1F9FABFC9D4800C877A703B823AC0578FF8DB 0        => 1
		SCRIPT EXISTS e0e1f9fabfc9d4800c877a703b823ac0578ff8db no => [1 0]
		SCRIPT SHOW e0e1f9fabfc9d4800c877a703b823ac0578ff8db      => "return 1"
		SCRIPT DEBUG YES                                          => -ERR The Lua debugger is not supported
	`)
}

func testFunctions(t *testing.T, node plugintest.Node) {
	node.Run(t, `
		FUNCTION FLUSH
		FUNCTION LOAD "#!lua name=a\nredis.register_function{function_name='Get', flags={'no-writes'}, callback=function(k) return redis.call('get', k[1]) end}" => "a"
		SET k v
		FCALL_RO get 1 k => "v"
		FUNCTION LIST    => [["library_name" "a" "engine" "LUA" "functions" [["name" "Get" "description" nil "flags" [no-writes]]]]] || [{"library_name" "a" "engine" "LUA" "functions" [{"name" "Get" "description" nil "flags" ~[no-writes]}]}]
		FUNCTION LIST LIBRARYNAME b*                                                => []
		FUNCTION LOAD "#!lua name=a\n"                                              => -ERR Library 'a' already exists
		FUNCTION LOAD "#!lua name=b\nredis.register_function('get', function() end)" => -ERR Function get already exists
		FUNCTION LOAD REPLACE "#!lua name=a\nredis.call('ping')"                    =~ -ERR Error registering functions: .*'call'
		FUNCTION LOAD REPLACE "#!lua name=a\n"                                      => -ERR No functions registered
		FCALL get 1 k    => "v"
		FUNCTION LOAD REPLACE "#!lua name=a\nredis.register_function('get', function(_, args) return args end)"
		FCALL get 0 x    => ["x"]
		FCALL_RO get 0   => -ERR Can not execute a script with write flag using *_ro command.
		FUNCTION DELETE a
		FCALL get 0      => -ERR Function not found
	`)
}

func testFunctionDump(t *testing.T, node plugintest.Node) {
	c := node.Dial(t, 2)
	c.Must("FUNCTION", "LOAD", library("old", "return 1"))
	payload := c.Must("FUNCTION", "DUMP").Text
	c.Must("FUNCTION", "LOAD", "REPLACE", library("old", "return 2"))
	c.Must("FUNCTION", "LOAD", library("new", "return 3"))
	state := func() string { return c.Do("FCALL", "old", "0").String() + " " + c.Do("FCALL", "new", "0").String() }

	assert.Equal(t, "ERR Library old already exists", c.Do("FUNCTION", "RESTORE", payload).Text)
	assert.Contains(t, c.Do("FUNCTION", "RESTORE", payload[1:], "FLUSH").Text, "checksum are wrong")
	assert.Equal(t, "2 3", state())
	c.Must("FUNCTION", "RESTORE", payload, "REPLACE")
	assert.Equal(t, "1 3", state())
	c.Must("FUNCTION", "RESTORE", payload, "FLUSH")
	assert.Equal(t, "1 -ERR Function not found", state())
}

func testParallel(t *testing.T, node plugintest.Node) {
	const rounds, body = 100, `return redis.call("incrby", KEYS[1], tonumber(ARGV[1] .. ""))`
	clients := []*plugintest.Conn{node.Dial(t, 2), node.Dial(t, 2), node.Dial(t, 2), node.Dial(t, 2)}
	clients[0].Must("FUNCTION", "LOAD", library("add", "local KEYS, ARGV = keys, args; "+body))
	for range rounds {
		for i, c := range clients {
			c.Send("EVAL", body, "1", "counter"+strconv.Itoa(i), strconv.Itoa(i))
			c.Send("FCALL", "add", "1", "counter"+strconv.Itoa(i), strconv.Itoa(i))
		}
	}
	for i, c := range clients {
		for n := 1; n <= 2*rounds; n++ {
			assert.Equal(t, strconv.Itoa(n*i), c.Receive().String())
		}
	}
}
