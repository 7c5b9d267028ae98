package lua_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

func testLanguage(t *testing.T, node plugintest.Node) {
	show, err := os.ReadFile("testdata/show.lua")
	require.NoError(t, err)
	cases, err := os.ReadFile("testdata/language.txt")
	require.NoError(t, err)
	c, code := node.Dial(t, 2), ""
	for line := range strings.Lines(string(cases)) {
		line = strings.TrimRight(line, "\r\n")
		if want, ok := strings.CutPrefix(line, "=> "); ok {
			assert.Equal(t, want, c.Do("EVAL", "local function case() "+code+" end\n"+string(show), "0").Text, code)
		}
		code = line
	}
}

func testSandbox(t *testing.T, node plugintest.Node) {
	c := node.Dial(t, 2)
	for _, script := range []string{
		`x = 1`, `function f() end`, `local a; a, x = 1, 2`, `redis.call = nil`, `_G["re" .. "dis"] = 1`,
		`rawset(_G, "x", 1)`, `setmetatable(string, {})`, `getmetatable("").__index = {}`, `getmetatable(_G).__index = nil`,
		`table.insert(math, 1)`, `getfenv().x = 1`, `loadstring("x = 1")()`, `setmetatable({}, {__newindex = _G}).x = 1`,
	} {
		assert.Contains(t, c.Do("EVAL", script, "0").Text, "Attempt to modify a readonly table", script)
	}
	for _, name := range []string{"io", "debug", "require", "package", "dofile", "loadfile", "print", "newproxy"} {
		assert.Contains(t, c.Do("EVAL", "return "+name, "0").Text, "nonexistent global variable '"+name+"'")
	}
	c.Play(`
		EVAL "return {next(os), next(os, 'clock')}" 0                         => ["clock"]
		EVAL "local env = {}; setfenv(1, env); x = 5; return env.x" 0         => 5
		EVAL "setfenv(0, {})" 0                                               => -ERR user_script:1: 'setfenv' cannot...
		EVAL "cjson.encode_max_depth(1); redis.setresp(3)" 0
		EVAL "return {cjson.encode({{1}}), redis.call('get', 'none') == false}" 0 => ["[[1]]" 1]
	`)
}
