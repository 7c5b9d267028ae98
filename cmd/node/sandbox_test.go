package main

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

// These tests run real processes, since the race detector makes the compiling of a module many times slower.

func buildModule(t *testing.T, source string) []byte {
	path := filepath.Join(t.TempDir(), "module.wasm")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-buildmode=c-shared", "-o", path, source)
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "GOFLAGS=")
	output, err := build.CombinedOutput()
	require.NoError(t, err, string(output))
	module, err := os.ReadFile(path)
	require.NoError(t, err)
	return module
}

func refusalOf(t *testing.T, p *launch.Process, args ...any) string {
	t.Helper()
	err := p.Client.WithTimeout(launchtest.Patience).Do(t.Context(), args...).Err()
	require.Error(t, err, "%.40s", args)
	return err.Error()
}

func loadModule(t *testing.T, p *launch.Process, module []byte) {
	t.Helper()
	require.NoError(t, p.Client.WithTimeout(launchtest.Patience).Do(t.Context(), "PLUGIN", "LOAD", "tally", module).Err())
}

func TestAModuleReachesEveryNodeAndOutlastsRestarts(t *testing.T) {
	t.Parallel()
	module, ctx := buildModule(t, "../../plugins/wasm/example"), launchtest.Context(t)
	nodes := formTroupe(t, 1, 1, "--enable-module-command", "yes", "--enable-debug-command", "yes", "--appendonly", "yes")
	master, replica := nodes[0], nodes[1]
	loadModule(t, replica, module)
	assert.EqualValues(t, 5, send(t, master, "tally.add k 5"))
	assert.EqualValues(t, 3, send(t, master, "TALLY.ADD k -2"))
	assert.Equal(t, "tally", send(t, master, "type k"))
	assert.Equal(t, []any{"0", []any{"k"}}, send(t, master, "scan 0 type tally"))
	assert.Equal(t, send(t, master, "debug digest"), send(t, replica, "debug digest"))
	assert.Equal(t, []any{"k"}, send(t, master, "command getkeys tally.add k 1"))

	send(t, master, "acl setuser reader on nopass ~* +@all -tally.add")
	assert.Contains(t, send(t, master, "acl dryrun reader tally.add k 1"), "no permissions")

	late, err := master.Sibling(ctx)
	require.NoError(t, err)
	launchtest.Keep(t, late)
	host, port, _ := net.SplitHostPort(master.Addr)
	send(t, late, "cluster meet", host, port)
	launchtest.Eventually(t, func(c *assert.CollectT) { assert.Contains(c, late.Client.CommandList(ctx, nil).Val(), "tally.add") })

	replica.Kill()
	require.NoError(t, master.Stop())
	require.NoError(t, master.Restart(ctx))
	launchtest.Eventually(t, func(c *assert.CollectT) { assert.EqualValues(c, 3, master.Client.Do(ctx, "tally.add", "k", 0).Val()) })

	launchtest.Eventually(t, func(c *assert.CollectT) { assert.Contains(c, late.Client.ClusterNodes(ctx).Val(), "fail") })
	assert.Equal(t, "OK", send(t, late, "plugin unload tally"))
	assert.Contains(t, refusalOf(t, master, "tally.add", "k", 1), "unknown command")
	assert.EqualValues(t, 1, send(t, master, "exists k"))
	assert.Empty(t, send(t, master, "plugin list"))
}

func TestAModuleCannotHurtItsNode(t *testing.T) {
	t.Parallel()
	module := buildModule(t, "./testdata/rogue")
	assert.Contains(t, refusalOf(t, startStandalone(t, launchtest.Node(t)), "PLUGIN", "LOAD", "tally", module), "enable-module-command")

	node := startStandalone(t, launchtest.Node(t), "--enable-module-command", "local", "--enable-debug-command", "yes", "--appendonly", "yes", "--plugin-memory-limit", "32mb")
	for _, malformed := range [][]byte{[]byte("text"), module[:8], module[:len(module)/2]} {
		assert.Contains(t, refusalOf(t, node, "PLUGIN", "LOAD", "tally", malformed), "plugin tally cannot be loaded")
	}
	loadModule(t, node, buildModule(t, "../../plugins/wasm/example"))
	assert.EqualValues(t, 1, send(t, node, "tally.add sum 1"))
	queued := node.Client.Conn()
	defer queued.Close()
	require.NoError(t, queued.Do(t.Context(), "multi").Err())
	require.NoError(t, queued.Do(t.Context(), "tally.add", "sum", 1).Err())
	loadModule(t, node, module)
	assert.Equal(t, []any{int64(2)}, queued.Do(t.Context(), "exec").Val(), "the new version has the old one's data, and its commands that were under way")

	const sandboxed, wholeTally = "\a\x81\xb6\xba.\xa5\xef\xa9\x94\x00\x05\tsandboxed\x05", "%tally \a\x81\xb6\xba.\xa5\xef\xa9\x94\x00\x05\x05tally\x02p9\x00\n\x00"
	for form, dumped := range map[string]string{
		"whole, with a checksum": sandboxed + wholeTally + "\x8f\xcd\xa9\xf8\xc5\x92<\xcf\x00\n\x001u\x0c\x85\x94\x8e\xa98",
		"whole, without":         sandboxed + wholeTally + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\n\x00]\x8d<\xc7Y\x97R#",
		"brief":                  sandboxed + "\x0ctally \x80\x00\x02p9\x00\x00\n\x00\x96*\xfd\xf8\xc2M\xd9l",
	} {
		send(t, node, "restore stored 0", dumped, "replace")
		assert.EqualValues(t, 12346, send(t, node, "tally.add stored 1"), form)
	}

	for _, size := range []int{abi.InboxSize / 2, abi.InboxSize - 200, 2 << 20} {
		text := strings.Repeat("t", size)
		send(t, node, "set long", text)
		send(t, node, "rogue.run long texts", text)
		require.True(t, send(t, node, "get long") == text+"!" && send(t, node, "rpop texts") == text, "%d bytes", size)
	}

	send(t, node, "rogue.run text list once")
	digest := send(t, node, "debug digest")
	for _, c := range []struct {
		want  string
		deed  []any
		limit int
	}{
		{"as asked", []any{"fail"}, 0}, {"plugin tally failed: panic: as asked", []any{"panic"}, 0}, {"plugin tally failed", []any{"exit"}, 0},
		{"plugin-time-limit", []any{"loop"}, 50}, {"plugin-time-limit", []any{"sleep"}, 50},
		{"plugin tally failed", []any{"recurse"}, 0}, {"out of memory", []any{"hoard"}, 0},
		{"/etc/hostname", []any{"file"}, 0}, {"dial", []any{"dial", node.Addr}, 0},
		{"only the keys that its command declares", []any{"stray", "sum"}, 0}, {"only the keys", []any{"invoke", "DEL", "sum"}, 0},
		{"cannot invoke 'keys'", []any{"invoke", "KEYS", "*"}, 0}, {"cannot invoke 'eval'", []any{"invoke", "EVAL", "return 1", 1, "text"}, 0},
		{"Keyspace is unsupported", []any{"scan"}, 0}, {"standalone is true", []any{"mode"}, 0},
		{"plugin tally wrote 0 replies", []any{"mute"}, 0}, {"plugin tally wrote 2 replies", []any{"stammer"}, 0},
	} {
		send(t, node, "config set plugin-time-limit", cmp.Or(c.limit, 60_000))
		assert.Contains(t, refusalOf(t, node, append([]any{"rogue.run", "text", "list"}, c.deed...)...), c.want)
		require.Equal(t, digest, send(t, node, "debug digest"), "%s left a part of its write", c.deed)
	}
	assert.Contains(t, refusalOf(t, node, "tally.add", "text", 1), "WRONGTYPE")

	assert.Equal(t, "7", send(t, node, `actor ask account a deposit {"Amount":7}`))
	assert.Equal(t, "4", send(t, node, `actor ask account a transfer {"To":"b","Amount":3}`))
	assert.Contains(t, refusalOf(t, node, "actor", "tell", "account", "a", "rob"), "no handler")
	awaitText(t, node, "3", "actor", "ask", "account", "b", "balance")

	send(t, node, "del a b")
	digest = send(t, node, "debug digest")
	node.Kill()
	require.NoError(t, node.Restart(launchtest.Context(t)))
	awaitText(t, node, fmt.Sprint(digest), "debug", "digest")
}

func TestAModuleCannotWaitForItself(t *testing.T) {
	module, binary := buildModule(t, "./testdata/rogue"), launchtest.Node(t)
	t.Setenv("GOMAXPROCS", "1") // One command then takes every instance.
	node := startStandalone(t, binary, "--enable-module-command", "yes")
	loadModule(t, node, module)
	assert.Equal(t, "7", send(t, node, "rogue.ask a"))
	assert.Equal(t, "14", send(t, node, "rogue.ask a"))
	assert.Equal(t, "OK", send(t, node, "plugin unload tally"))
}
