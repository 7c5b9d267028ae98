package lua_test

import (
	"fmt"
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
		big + `local t = {}; while true do t[#t + 1] = big:sub(2) end`,
		big + `local t = {}; while true do t[#t + 1] = big:upper():gmatch("y") end`,
		big + `local t = {}; while true do t[#t + 1] = loadstring("return '" .. big .. "'")() end`,
		big + `local t = {}; while true do local s = big .. "y"; t[#t + 1] = coroutine.wrap(function() return s end) end`,
		`local function f(...) return 1 + f(1, ...) end; f()`,
		`local function f(n, ...) if n > 0 then return f(n - 1, ` + strings.Repeat("1, ", 5e4) + `...) end; return #n end; f(40)`,
		big + `local function f(n) if n > 0 then xpcall(function() f(n - 1) end, (function(s) return function() return s end end)(big .. n)) end end; f(40)`,
		big + `local function f(n) if n > 0 then local t = {big .. n, ""}; table.sort(t, function(a, b) a, b, t[1] = nil; f(n - 1) end) end end; f(40)`,
		`return #cjson.decode("[" .. string.rep("{},", 1e6) .. "1]")`,
		`while true do pcall(string.rep, "x", 1e12) end`,
	} {
		assert.Contains(t, c.Do("EVAL", script, "0").Text, "ERR not enough memory", "%.200s", script)
	}
	garbage := big + `for i = 1, 64 do local s = big .. i end; return 1`
	assert.Equal(t, "1", c.Do("EVAL", garbage, "0").String(), "garbage does not count")

	c.Must("FUNCTION", "LOAD", "REPLACE", `#!lua name=hoard
		local kept = {}
		redis.register_function("hoard", function() kept[#kept + 1] = string.rep("x", 3e6); return #kept end)
		redis.register_function("waste", function() return #string.rep("x", 3e6) end)`)
	for range 20 {
		c.Must("FCALL", "waste", "0")
	}
	for i := range 5 {
		assert.Equal(t, strconv.Itoa(i+1), c.Do("FCALL", "hoard", "0").String())
	}
	assert.Contains(t, c.Do("FCALL", "hoard", "0").Text+c.Do("FCALL", "hoard", "0").Text, "not enough memory", "what a library keeps counts")
}

func testKeptArgumentsCount(t *testing.T, node plugintest.Node) {
	c := node.Dial(t, 2)
	configure(t, c, "lua-max-memory", "16mb")
	c.Must("FUNCTION", "LOAD", "REPLACE", `#!lua name=keep
		local kept = {}
		redis.register_function("keep", function(_, args) kept[#kept + 1] = args[1] end)`)
	replies := ""
	for range 8 {
		replies += c.Do("FCALL", "keep", "0", strings.Repeat("x", 3e6)).Text
	}
	assert.Contains(t, replies, "not enough memory")
}

// The limit makes the machine weigh, and so clear weak tables, while it writes this one.
func testWeakTableIsWrittenWhole(t *testing.T, node plugintest.Node) {
	c := node.Dial(t, 2)
	configure(t, c, "lua-max-memory", "16mb")
	const weak = `ARGV.weak = setmetatable({}, {__mode = "v"})
		local garbage = #string.rep("x", 12e6)
		for i = 1, 3 do ARGV.weak["k" .. i] = {string.rep("x", 1e6)} end
		`
	assert.Equal(t, "1", c.Do("EVAL", weak+`return cmsgpack.unpack(cmsgpack.pack(ARGV.weak)).k3 ~= nil`, "0").String())
	c.Send("EVAL", weak+`return {map = ARGV.weak}`, "0")
	c.Send("PING")
	c.Send("PING")
	reply := c.Receive()
	require.Len(t, reply.Items, 6)
	assert.Equal(t, "k3", reply.Items[4].Text)
}

func testOthersMemoryDoesNotCount(t *testing.T, node plugintest.Node) {
	c, mover := node.Dial(t, 2), node.Dial(t, 2)
	configure(t, c, "lua-max-memory", "16mb")
	configure(t, c, "busy-reply-threshold", "0")
	c.Must("FUNCTION", "LOAD", "REPLACE", library("move", `
		redis.call("decrby", keys[1], 10)
		repeat local garbage = string.rep("x", 1e5) until redis.call("pubsub", "numsub", "go")[2] > 0
		for i = 1, 400 do local garbage = string.rep("x", 1e5) end
		return redis.call("incrby", keys[2], 10)`))
	mover.Send("FCALL", "move", "2", "{m}from", "{m}to")
	await(t, c, `["running_script" ["name" "move"`, "FUNCTION", "STATS")
	c.Must("SETRANGE", "large", strconv.Itoa(64<<20), "x")
	node.Dial(t, 2).Must("SUBSCRIBE", "go")
	assert.Equal(t, "10", mover.Receive().String())
	c.Must("DEL", "large")

	for _, script := range []string{
		`for i = 1, 40 do redis.call("rpush", KEYS[1], string.rep("x", 1e6)) end; return redis.call("del", KEYS[1])`,
		`local t = {}; for i = 1, 40 do t[i] = string.rep("x", 1e6):sub(1, 9) end; return 1`,
		`local t = setmetatable({}, {__mode = "v"}); for i = 1, 40 do t[i] = {string.rep("x", 1e6)} end; return 1`,
		`string.rep("x", 7e5):gsub(".", type); return 1`,
	} {
		assert.Equal(t, "1", c.Do("EVAL", script, "1", "long list").String(), script)
	}
}

func testLongCode(t *testing.T, node plugintest.Node) {
	const n = 5000
	c := node.Dial(t, 2)
	numbered := func(format string) string {
		var text strings.Builder
		for i := 1; i <= n; i++ {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	for _, code := range []string{
		"if x == 0 then" + numbered(" elseif x == %[1]d then return %[1]d") + " end",
		"if x == 0" + numbered(" or x == %d") + " then return x end",
		"return x" + numbered(" and %d"),
		"return 0" + numbered(" + %[1]d / %[1]d"),
		"local t = {x}; t.t = t; return t" + strings.Repeat(".t", n) + "[1]",
		"local function f(a) return a or f end; return f" + strings.Repeat("()", n) + "(x)",
		"return #('x'" + strings.Repeat(" .. 'x'", n-1) + ")",
		"return select(2, ('a'):rep(x):find(('a?'):rep(x)))",
		"return #{" + strings.Repeat("1,", 10*n) + "} / 10",
		"local t = {}" + numbered(" t.k%[1]d = function() return %[1]d end") + " return t['k' .. x]()",
		"local function f(d) return d == 0 and 0 or 1 + f(d - 1) end; return select(2, pcall(coroutine.wrap(f), x))",
	} {
		assert.Equal(t, strconv.Itoa(n), c.Do("EVAL", "local x = tonumber(ARGV[1]) "+code, "0", strconv.Itoa(n)).String(), "%.80s", code)
	}
}

// manyUpvalues is a short script in which each of many functions has to hand on many variables.
func manyUpvalues() string {
	var names []string
	for i := range 200 {
		names = append(names, "v"+strconv.Itoa(i))
	}
	list := strings.Join(names, ",")
	nest := strings.Repeat("local function f() ", 900) + "return " + list + strings.Repeat(" end", 900)
	return "local " + list + " f = function() " + strings.Repeat("do "+nest+" end ", 3) + "end"
}

func testDepthLimits(t *testing.T, node plugintest.Node) {
	c := node.Dial(t, 2)
	for script, want := range map[string]string{
		`local function f() return 1 + f() end; f()`:                                      "stack overflow",
		`local t = setmetatable({}, {__index = function(t, k) return t[k] end}); f = t.a`: "stack overflow",
		`local function f() error(select(2, pcall(f)), 0) end; f()`:                       "C stack overflow",
		`local function f() coroutine.wrap(f)() end; f()`:                                 "C stack overflow",
		"return " + strings.Repeat("(", 5000) + "1":                                       "too many syntax levels",
		"return " + strings.Repeat("2 ^ - ", 5000) + "1":                                  "too many syntax levels",
		strings.Repeat("do ", 5000):                                                       "too many syntax levels",
		manyUpvalues():                                                                    "upvalues",
		`cjson.decode_max_depth(1e9); cjson.decode(string.rep("[", 1e5))`:                 "too many nested",
		`cmsgpack.unpack(string.rep("\145", 1e5))`:                                        "nested too deeply",
		"return " + strings.Repeat("{", 5000) + strings.Repeat("}", 5000):                 "too many syntax levels",
		strings.Repeat(" ", 5<<20):                                                        "source is longer",
	} {
		assert.Contains(t, c.Do("EVAL", script, "0").Text, want, "%.80s", script)
	}
}

func testTimeLimit(t *testing.T, node plugintest.Node) {
	c := node.Dial(t, 2)
	configure(t, c, "lua-max-run-time", "20")
	const farBorder = `local keys = {}; for i = 0, 29 do keys[i + 1] = "[2^" .. i .. "] = 1" end
		local t = loadstring("return {" .. table.concat(keys, ",") .. "}")(); `
	for _, script := range []string{
		`while true do end`,
		`local function f() return f() end; f()`,
		`while true do pcall(function() while true do end end) end`,
		`while true do coroutine.resume(coroutine.create(function() while true do end end)) end`,
		`string.rep("a", 100):find(string.rep("a*", 50) .. "b")`,
		`table.insert({}, -1e15, 1)`,
		// The end of what is sought has the same rolling hash as a row of "b"s.
		`local x, y = "a", "c"; for i = 1, 8 do x, y = x .. y, y .. x end
		string.rep("b", 8e5):find(string.rep("b", 4e5) .. x, 1, true)`,
		farBorder + `table.remove(t, 1)`,
		farBorder + `table.foreachi(t, redis.debug)`,
		`while true do redis.pcall("get", KEYS[1]) end`,
	} {
		assert.Contains(t, c.Do("EVAL", script, "1", "k").Text, "longer than lua-max-run-time", script)
	}
	assert.Equal(t, "2", c.Must("EVAL", `
		local function now() local time = redis.call("TIME"); return time[1] + time[2] / 1e6 end
		redis.call("incr", KEYS[1])
		local began = now()
		while now() < began + 0.1 do end
		return redis.call("incr", KEYS[1])`, "1", "whole").Text, "a script that has written runs to its end")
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
