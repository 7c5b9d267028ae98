package node_test

import (
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/dialogue"
	"github.com/troupekv/troupe/actors/node"
	"github.com/troupekv/troupe/plugins"
)

func routed(name string, routes ...plugins.Route) manifest {
	return manifest{Name: name, Routes: routes}
}

func TestRoutesAskForCredentialsAndEndWithTheNode(t *testing.T) {
	var ended atomic.Bool
	ok := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	endless := http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		out.(http.Flusher).Flush()
		<-r.Context().Done()
		ended.Store(true)
	})
	options := bare(t, t.TempDir(), "--requirepass", "secret", "--user", "app", "on", ">word", "+ping")
	options.HTTPListener = anyPort(t)
	options.Plugins = []plugins.Plugin{routed("a",
		plugins.Route{Pattern: "/private", Handler: ok},
		plugins.Route{Pattern: "/public", Handler: ok, Public: true},
		plugins.Route{Pattern: "/endless", Handler: endless, Public: true},
	)}
	n, err := node.Start(options)
	require.NoError(t, err)
	defer n.Close()

	status := func(credentials, path string) int {
		response, err := http.Get("http://" + credentials + options.HTTPListener.Addr().String() + path)
		require.NoError(t, err)
		t.Cleanup(func() { response.Body.Close() })
		return response.StatusCode
	}
	require.Equal(t, http.StatusOK, status("", "/public"))
	for credentials, want := range map[string]int{
		"": http.StatusUnauthorized, "default:wrong@": http.StatusUnauthorized, "nobody:secret@": http.StatusUnauthorized,
		"app:word@": http.StatusForbidden, "default:secret@": http.StatusOK, ":secret@": http.StatusOK,
	} {
		require.Equal(t, want, status(credentials, "/private"), credentials)
	}
	require.Equal(t, http.StatusOK, status("", "/endless"))
	n.Close()
	require.True(t, ended.Load())
}

func TestBadRoutesAndATakenHTTPPortAreRefused(t *testing.T) {
	route := func(pattern string) plugins.Route {
		return plugins.Route{Pattern: pattern, Handler: http.NotFoundHandler()}
	}
	for cause, set := range map[string][]plugins.Plugin{
		`plugin b: route "/{y}" conflicts with "/{x}" of plugin a`: {routed("a", route("/{x}")), routed("b", route("/{y}"))},
		`plugin a: bad route: parsing "x"`:                         {routed("a", route("x"))},
		`plugin a: route "/x" has no handler`:                      {routed("a", plugins.Route{Pattern: "/x"})},
	} {
		options := bare(t, t.TempDir())
		options.Plugins = set
		requireRefusal(t, options, cause)
	}
	port := strconv.Itoa(anyPort(t).Addr().(*net.TCPAddr).Port)
	requireRefusal(t, bare(t, t.TempDir(), "--http-port", port), "http-port: Failed listening on port "+port)
}

func TestProfilesNeedAnAdministratorsPassword(t *testing.T) {
	options := bare(t, t.TempDir(), "--user", "watcher", "on", ">word", "+info")
	options.HTTPListener = anyPort(t)
	n, err := node.Start(options)
	require.NoError(t, err)
	defer n.Close()
	status := func(credentials, profile string) int {
		response, err := http.Get("http://" + credentials + options.HTTPListener.Addr().String() + "/debug/pprof/" + profile)
		require.NoError(t, err)
		response.Body.Close()
		return response.StatusCode
	}
	require.Equal(t, http.StatusForbidden, status("", "heap"))
	dialogue.Dial(t, n.Addr()).Play("CONFIG SET requirepass secret => OK")
	require.Equal(t, http.StatusUnauthorized, status("", "heap"))
	require.Equal(t, http.StatusForbidden, status("watcher:word@", "heap"))
	for profile, want := range map[string]int{
		"heap": http.StatusOK, "profile?seconds=0.01": http.StatusOK, "profile?seconds=1e9": http.StatusBadRequest, "cmdline": http.StatusNotFound,
	} {
		require.Equal(t, want, status(":secret@", profile), profile)
	}
}
