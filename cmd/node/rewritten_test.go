package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/cmd/internal/launch"
	"github.com/troupekv/troupe/cmd/internal/launch/launchtest"
)

func TestAFileThatARealServerRewroteKeepsItsMeaning(t *testing.T) {
	for _, c := range []struct {
		server launch.Tool
		keys   map[string]string
		users  map[string]string
	}{
		{launch.ValkeyServer, map[string]string{"shutdown-on-sigterm": "safe", "log-timestamp-format": "iso8601", "commandlog-reply-larger-than": "-1"},
			map[string]string{"first": "+@all db=0", "second": "+@all db=1 (+get ~* alldbs)", "none": "+@all resetdbs"}},
		{launch.Redis8Server, map[string]string{"maxmemory-policy": "allkeys-lrm", "slowlog-entry-max-argc": "9"},
			map[string]string{"plain": "+@all -@array"}},
	} {
		t.Run(c.server.Name, func(t *testing.T) {
			t.Parallel()
			ctx, file := launchtest.Context(t), filepath.Join(t.TempDir(), "server.conf")
			require.NoError(t, os.WriteFile(file, nil, 0o600))
			start := func(path string) *launch.Process {
				p, err := launch.Start(ctx, launch.Spec{Path: path, Config: file, Dir: t.TempDir()})
				require.NoError(t, err)
				t.Cleanup(p.Kill)
				return p
			}
			peer := start(launchtest.Tool(t, c.server))
			for name, value := range c.keys {
				require.NoError(t, peer.Client.ConfigSet(ctx, name, value).Err())
			}
			c.users["named"] = "+" + strings.Join(peer.Client.CommandList(ctx, nil).Val(), " +") + " -hexpire -set"
			c.users["hasty"] = "+@all -@blocking -@dangerous"
			for name, rules := range c.users {
				send(t, peer, "acl setuser "+name+" on >word ~* "+rules)
			}
			require.NoError(t, peer.Client.ConfigRewrite(ctx).Err())

			node := start(launchtest.Node(t))
			for name, value := range c.keys {
				assert.Equal(t, map[string]string{name: value}, node.Client.ConfigGet(ctx, name).Val())
			}
			for _, line := range []string{"get k", "set k v", "dbsize", "flushall", "ping", "select 0", "eval x 0", "wait 0 0", "config get port"} {
				for name := range c.users {
					may := func(p *launch.Process) bool { return send(t, p, "acl dryrun "+name+" "+line) == "OK" }
					assert.Equal(t, may(peer), may(node), "%s: %s", name, line)
				}
			}
			assert.True(t, slices.ContainsFunc(node.Client.ACLList(ctx).Val(), func(user string) bool { return strings.Contains(user, " -hexpire") }))
		})
	}
}
