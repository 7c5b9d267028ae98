package lua_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

func configure(t *testing.T, c *plugintest.Conn, name, value string) {
	old := c.Must("CONFIG", "GET", name).Items[1].Text
	c.Must("CONFIG", "SET", name, value)
	t.Cleanup(func() { c.Must("CONFIG", "SET", name, old) })
}

func await(t *testing.T, c *plugintest.Conn, prefix string, command ...string) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !strings.HasPrefix(c.Do(command...).String(), prefix) {
		require.True(t, time.Now().Before(deadline), "%s never answered %s", command, prefix)
		time.Sleep(time.Millisecond)
	}
}

func testMemoryLimit(t *testing.T, node plugintest.Node) {
	c := node.Dial(t, 2)
	configure(t, c, "lua-max-memory", "16mb")
	const big = `local big = string.rep("x", 1e6); `
	for _, script := range []string{
		`return string.rep("ab", 1e15)`,
		`local s = "x"; while true do s = s .. s end`,
		`local t = {}; while true do t = {next = t, {a = 1}} end`,
		big + `local t = {}; for i = 1, 1e6 do t[i] = big end; return table.concat(t)`,
		big + `return big:gsub("x", big)`,
		big + `local function f(...) return 1 + f(big .. "y") end; return f()`,
		big + `local t = {big}; for i = 1, 60 do t = {t, t} end; return t`,
		big + `local t = {big}; for i = 1, 60 do t = {t, t} end; return cjson.encode(t)`,
		big + `local t = {big}; for i = 1, 14 do t = {t, t, t} end; return cmsgpack.pack(t)`,
		`while true do pcall(string.rep, "x", 1e12) end`,
	} {
		assert.Contains(t, c.Do("EVAL", script, "0").Text, "ERR not enough memory", script)
	}
	garbage := big + `for i = 1, 64 do local s = big .. i end; return 1`
	assert.Equal(t, "1", c.Do("EVAL", garbage, "0").String(), "garbage does not count")
}

func testDepthLimits(t *testing.T, node plugintest.Node) {
	c := node.Dial(t, 2)
	for script, want := range map[string]string{
		`local function f() return 1 + f() end; f()`:                                      "stack overflow",
		`local t = setmetatable({}, {__index = function(t, k) return t[k] end}); f = t.a`: "stack overflow",
		`local function f() error(select(2, pcall(f)), 0) end; f()`:                       "C stack overflow",
		`local function f() coroutine.wrap(f)() end; f()`:                                 "C stack overflow",
		`string.rep("a", 1e4):find(string.rep("a?", 1e4))`:                                "pattern too complex",
		`cjson.decode_max_depth(1e9); cjson.decode(string.rep("[", 1e5))`:                 "too many nested",
		`cmsgpack.unpack(string.rep("\145", 1e5))`:                                        "nested too deeply",
		"return " + strings.Repeat("{", 5000) + strings.Repeat("}", 5000):                 "too many syntax levels",
		"return {" + strings.Repeat("1,", 30000) + "}":                                    "too many items",
		strings.Repeat(" ", 5<<20):                                                        "source is longer",
	} {
		assert.Contains(t, c.Do("EVAL", script, "0").Text, want, "%.80s", script)
	}
}

func testTimeLimit(t *testing.T, node plugintest.Node) {
	c := node.Dial(t, 2)
	configure(t, c, "lua-max-run-time", "20")
	for _, script := range []string{
		`while true do end`,
		`local function f() return f() end; f()`,
		`while true do pcall(function() while true do end end) end`,
		`while true do coroutine.resume(coroutine.create(function() while true do end end)) end`,
		`string.rep("a", 100):find(string.rep("a*", 50) .. "b")`,
		`table.insert({}, -1e15, 1)`,
		`redis.call("set", KEYS[1], 1); while true do redis.pcall("get", KEYS[1]) end`,
	} {
		assert.Contains(t, c.Do("EVAL", script, "1", "k").Text, "longer than lua-max-run-time", script)
	}
}

func testKill(t *testing.T, node plugintest.Node) {
	c, busy := node.Dial(t, 2), node.Dial(t, 2)
	configure(t, c, "busy-reply-threshold", "1")
	c.Play(`SCRIPT KILL => -NOTBUSY ...`)

	busy.Send("EVAL", "while true do end", "1", "k")
	await(t, c, "-BUSY", "PING")
	c.Play(`
		FUNCTION KILL => -BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.
		SCRIPT KILL   => OK`)
	assert.Contains(t, busy.Receive().Text, "killed by user")

	c.Must("FUNCTION", "LOAD", "REPLACE", library("spin", "while true do end"))
	busy.Send("FCALL", "spin", "1", "k")
	await(t, c, "-BUSY", "PING")
	c.Play(`
		FUNCTION STATS => ["running_script" ["name" "spin" "command" ["FCALL" "spin" "1" "k"] "duration_ms" ...
		FUNCTION KILL  => OK`)
	assert.Contains(t, busy.Receive().Text, "killed by user")
}

func testKillSparesScriptsWithinTheThreshold(t *testing.T, node plugintest.Node) {
	c, endless, brief := node.Dial(t, 2), node.Dial(t, 2), node.Dial(t, 2)
	configure(t, c, "busy-reply-threshold", "3600000")
	c.Must("FUNCTION", "LOAD", "REPLACE", library("endless", "while true do end"))
	endless.Send("FCALL", "endless", "1", "a")
	await(t, c, `["running_script" ["name" "endless"`, "FUNCTION", "STATS")
	c.Play(`
		FUNCTION KILL => -NOTBUSY ...
		SCRIPT KILL   => -NOTBUSY ...`)

	brief.Send("EVAL", `
		local function now() local time = redis.call("TIME"); return time[1] + time[2] / 1e6 end
		local began = now()
		repeat until now() - began > 0.2
		return "whole"`, "1", "b")
	finished := make(chan plugintest.Reply)
	go func() { finished <- brief.Receive() }()
	for running := true; running; {
		select {
		case reply := <-finished:
			assert.Equal(t, "whole", reply.Text, "TIME goes on during a script")
			running = false
		case <-time.After(10 * time.Millisecond):
			c.Play(`SCRIPT KILL => -NOTBUSY ...`)
		}
	}

	c.Must("CONFIG", "SET", "busy-reply-threshold", "1")
	await(t, c, "OK", "FUNCTION", "KILL")
	assert.Contains(t, endless.Receive().Text, "killed by user")
}

// testUnkillable leaves a script running, which closing the node must end.
func testUnkillable(t *testing.T, node plugintest.Node) {
	c := node.Dial(t, 2)
	c.Must("CONFIG", "SET", "busy-reply-threshold", "1")
	node.Dial(t, 2).Send("EVAL", "redis.call('set', KEYS[1], 1); while true do end", "1", "k")
	await(t, c, "-BUSY", "PING")
	c.Play(`SCRIPT KILL => -UNKILLABLE ...`)
}

func testCacheLimits(t *testing.T, node plugintest.Node) {
	c := node.Dial(t, 2)
	c.Must("SCRIPT", "FLUSH")
	pinned := c.Must("SCRIPT", "LOAD", "return 'pinned'").Text
	digestOf := func(i int) string {
		return c.Must("EVAL", "return redis.sha1hex(ARGV[1])", "0", "return "+strconv.Itoa(i)).Text
	}
	for i := range 510 {
		c.Must("EVAL", "return "+strconv.Itoa(i), "0")
		c.Must("EVAL", "return 0", "0")
	}
	assert.Equal(t, "[1 1 0 1]", c.Must("SCRIPT", "EXISTS", pinned, digestOf(0), digestOf(1), digestOf(509)).String())

	configure(t, c, "lua-max-cache", "1mb")
	padding := "\n--" + strings.Repeat("x", 600<<10)
	c.Must("SCRIPT", "LOAD", "return 1"+padding)
	assert.Contains(t, c.Do("SCRIPT", "LOAD", "return 2"+padding).Text, "script cache is full")
	assert.Equal(t, "2", c.Do("EVAL", "return 2"+padding, "0").String())
	assert.Contains(t, c.Do("FUNCTION", "LOAD", library("large", "")+padding+padding).Text, "lua-max-cache")
	c.Must("SCRIPT", "FLUSH")
}
