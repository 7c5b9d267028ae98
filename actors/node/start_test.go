package node_test

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/actors/node"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/standard"
	"github.com/troupekv/troupe/transport/resp"
)

// manifest is a plugin that is nothing but its declarations.
type manifest plugins.Manifest

func (m manifest) Manifest() plugins.Manifest { return plugins.Manifest(m) }

func anyPort(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func bare(t *testing.T, dir string, args ...string) node.Options {
	return node.Options{
		Args: append([]string{"--dir", dir, "--cluster-transport", "tcp"}, args...),
		Log:  io.Discard, Listener: anyPort(t), BusListener: anyPort(t),
	}
}

func requireRefusal(t *testing.T, options node.Options, cause string) {
	t.Helper()
	_, err := node.Start(options)
	require.ErrorContains(t, err, cause)
	require.NotContains(t, err.Error(), "\n")
}

func TestABadConfigurationIsRefusedByNameAndWritesNothing(t *testing.T) {
	dir := t.TempDir()
	requireRefusal(t, bare(t, dir, "--no-such-key", "1"), "no-such-key")
	requireRefusal(t, bare(t, dir, "--cluster-node-timeout", "soon"), "cluster-node-timeout")
	requireRefusal(t, bare(t, dir, "--replicaof", "127.0.0.1 1"), "replicaof needs cluster-enabled no")
	requireRefusal(t, bare(t, filepath.Join(dir, "missing")), "no such file")
	port := strconv.Itoa(anyPort(t).Addr().(*net.TCPAddr).Port)
	taken := bare(t, dir, "--port", port)
	taken.Listener = nil
	requireRefusal(t, taken, "Failed listening on port "+port)
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, files)
}

func TestABusBeyondLoopbackMustBeProtected(t *testing.T) {
	options := func(args ...string) node.Options {
		o := bare(t, t.TempDir(), args...)
		o.BusListener = exposed{o.BusListener}
		return o
	}
	for _, args := range [][]string{nil, {"--requirepass", "secret"}, {"--protected-mode", "no"}} {
		requireRefusal(t, options(args...), "same cluster-secret, or set tls-cluster yes")
	}
	for _, args := range [][]string{{"--cluster-secret", "long and random"}, {"--cluster-bus-port-protected-mode", "no"}} {
		n, err := node.Start(options(args...))
		require.NoError(t, err)
		n.Close()
	}
}

// exposed listens on loopback, and says that it listens on every address.
type exposed struct{ net.Listener }

func (e exposed) Addr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4zero, Port: e.Listener.Addr().(*net.TCPAddr).Port}
}

func TestANodeKeepsItsDirectoryAndItsIdentity(t *testing.T) {
	dir := t.TempDir()
	first, err := node.Start(bare(t, dir))
	require.NoError(t, err)
	requireRefusal(t, bare(t, dir), "nodes.conf")
	first.Close()
	second, err := node.Start(bare(t, dir))
	require.NoError(t, err)
	second.Close()
	require.Equal(t, first.ID(), second.ID())

	conf := filepath.Join(dir, "nodes.conf")
	require.NoError(t, os.WriteFile(conf, []byte("damaged\n"), 0o600))
	requireRefusal(t, bare(t, dir), "nodes.conf")
	content, err := os.ReadFile(conf)
	require.NoError(t, err)
	require.Equal(t, "damaged\n", string(content))
}

func TestPluginsThatClashOrLackADependencyAreRefusedByName(t *testing.T) {
	ping := []plugins.Command{{Name: "PING", Arity: 1, Run: func(plugins.Call) error { return nil }}}
	for cause, set := range map[string][]plugins.Plugin{
		"two plugins are named a":                        {manifest{Name: "a"}, manifest{Name: "a"}},
		"plugin a requires plugin b, which":              {manifest{Name: "a", Requires: []string{"b"}}},
		"plugins a, b form a circle":                     {manifest{Name: "a", Requires: []string{"b"}}, manifest{Name: "b", Requires: []string{"a"}}},
		"plugin a: command ping is already declared":     {manifest{Name: "a", Commands: ping}},
		"plugin a: type \"t\" needs":                     {manifest{Name: "a", Types: []plugins.Type{{Name: "t"}}}},
		"plugin a: metric bus_links is already declared": {manifest{Name: "a", Metrics: []plugins.Metric{{Name: "bus_links"}}}},
	} {
		options := bare(t, t.TempDir())
		options.Plugins = set
		requireRefusal(t, options, cause)
	}
}

func TestAPanicAfterAChangeStopsTheNodeAndOneBeforeDoesNot(t *testing.T) {
	options := bare(t, t.TempDir())
	options.Plugins = standard.Plugins(manifest{Name: "faulty", Commands: []plugins.Command{{
		Name: "fault", Arity: 3, Flags: plugins.Write, Keys: plugins.FirstKey(plugins.RW),
		Run: func(c plugins.Call) error {
			if entry := c.Overwrite(c.Args()[1], "string"); plugins.Is(c.Args()[2], "after") {
				entry.SetBytes([]byte("half"))
			}
			c.Reply().Array(2)
			panic("bug")
		},
	}}})
	n, err := node.Start(options)
	require.NoError(t, err)
	defer n.Close()
	client := dialogue.Dial(t, n.Addr())
	client.Play("CLUSTER ADDSLOTSRANGE 0 16383 => OK\nSET k whole => OK")
	for range 20 {
		client.Play("FAULT k before => -ERR internal error in command 'fault'...\nGET k => whole")
	}
	client.Play("FAULT k after => (closed)")
	require.ErrorContains(t, n.Err(), "command fault panicked while changing data")
}

// early is a plugin that is nothing but its Start.
type early func(plugins.Host) error

func (early) Manifest() plugins.Manifest      { return plugins.Manifest{Name: "early"} }
func (e early) Start(host plugins.Host) error { return e(host) }

func TestAStandaloneServerSaysThatItIsLoading(t *testing.T) {
	options := bare(t, t.TempDir(), "--cluster-enabled", "no")
	options.Plugins = standard.Plugins(early(func(host plugins.Host) error {
		for _, command := range [][]string{{"FLUSHALL"}, {"GET", "k"}, {"SET", "k", "v"}} {
			var reply resp.Writer
			require.NoError(t, host.Run(t.Context(), &reply, command...))
			require.Contains(t, string(reply.Bytes()), "-LOADING ", command)
		}
		return nil
	}))
	n, err := node.Start(options)
	require.NoError(t, err)
	n.Close()
}
