package dashboard_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/dashboard"
	"github.com/troupekv/troupe/testcluster"
)

const patience = time.Minute

func get(t require.TestingT, address string) (*http.Response, []byte) {
	response, err := http.Get(address)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response, body
}

func must(t require.TestingT, node *testcluster.Node, args ...any) any {
	reply, err := node.Do(args...)
	require.NoError(t, err)
	return reply
}

func TestStateCoversOtherNodesOnceSomeoneLooks(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Options{Masters: 3, HTTP: true, Transport: "tcp"})
	viewer, target, owner := cluster.Nodes()[0], cluster.Nodes()[1], cluster.Owner("foo")
	require.Same(t, cluster.Nodes()[2], owner)
	must(t, owner, "SET", "foo", "1")
	cluster.HoldSlot(16000, target)
	for _, node := range cluster.Nodes() {
		require.NotContains(t, must(t, node, "CLUSTER", "INFO"), "messages_module")
	}

	var state dashboard.State
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		must(t, owner, "GET", "foo")
		_, body := get(t, viewer.URL()+"/dashboard/state")
		require.NoError(t, json.Unmarshal(body, &state))
		require.NotEmpty(t, state.Traffic.Hottest)
		require.NotContains(t, strings.Replace(string(body), `"planner":null`, "", 1), "null")
	}, patience, 50*time.Millisecond)

	assert.Contains(t, must(t, viewer, "CLUSTER", "INFO"), "messages_module")
	assert.Equal(t, viewer.ID(), state.Myself)
	assert.NotEmpty(t, state.Version)
	assert.Equal(t, testcluster.Slot("foo"), state.Traffic.Hottest[0].Slot)
	load := state.Shards[2].Nodes[0].Load
	assert.EqualValues(t, 1, load.Keys)
	assert.Positive(t, load.Memory)
	assert.Positive(t, load.Rate)
	require.Len(t, state.Moves, 1)
	assert.Equal(t, []string{owner.ID(), target.ID()}, []string{state.Moves[0].From, state.Moves[0].To})
}

func TestRoutesNeedThePasswordAndCarryThePolicy(t *testing.T) {
	node := testcluster.Start(t, testcluster.Options{HTTP: true, Transport: "tcp"}).Nodes()[0]
	_, body := get(t, node.URL()+"/dashboard/state")
	assert.Contains(t, string(body), `"addr":"`+node.Addr())
	must(t, node, "CONFIG", "SET", "requirepass", "secret")
	signedIn, err := url.Parse(node.URL())
	require.NoError(t, err)
	signedIn.User = url.UserPassword("default", "secret")

	for path, kind := range map[string]string{
		"/": "text/html", "/dashboard/main.js": "javascript", "/dashboard/theme.css": "text/css", "/dashboard/state": "application/json",
	} {
		response, _ := get(t, node.URL()+path)
		assert.Equal(t, http.StatusUnauthorized, response.StatusCode, path)
		response, _ = get(t, signedIn.String()+path)
		assert.Equal(t, http.StatusOK, response.StatusCode, path)
		assert.Contains(t, response.Header.Get("Content-Type"), kind)
		assert.Contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'")
	}
	for _, path := range []string{"/missing", "/dashboard/missing.js", "/dashboard/dashboard.go"} {
		response, _ := get(t, signedIn.String()+path)
		assert.Equal(t, http.StatusNotFound, response.StatusCode, path)
	}
}

func TestAFailedMoveAndAnUnlinkedReplicaShowOnAnyNode(t *testing.T) {
	cluster := testcluster.Start(t, testcluster.Options{Masters: 3, HTTP: true, Transport: "tcp"})
	viewer, source, target := cluster.Nodes()[0], cluster.Nodes()[1], cluster.Nodes()[2]
	replica := cluster.AddNode(source)
	must(t, target, "ACL", "SETUSER", "default", "-cluster|importslots")
	must(t, source, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", 6000, 6001, "NODE", target.ID())
	must(t, source, "ACL", "SETUSER", "default", "-psync", "-sync")
	must(t, source, "CLIENT", "KILL", "TYPE", "replica")

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		var state dashboard.State
		_, body := get(t, viewer.URL()+"/dashboard/state")
		require.NoError(t, json.Unmarshal(body, &state))
		require.Contains(t, state.Problems, replica.Addr()+" is not linked to its master")
		require.Regexp(t, `"kind":"move failed"[^}]*"slots":\[\[6000,6001]][^}]*"cause":"[^"]*NOPERM`, string(body))
	}, patience, 50*time.Millisecond)
}
