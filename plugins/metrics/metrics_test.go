package metrics_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
)

func get(t *testing.T, url string) (status int, body string) {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

// faulty declares metrics that cannot be collected.
type faulty struct{}

func (faulty) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "faulty", Metrics: []plugins.Metric{
		{Name: "panics", Collect: func(func(float64, ...string)) { panic("bug") }},
		{Name: "bad name", Collect: func(add func(float64, ...string)) { add(1) }},
	}}
}

func TestMetricsAndHealthFollowTheCluster(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{
		Masters: 2, Transport: "tcp", HTTP: true, Plugins: func() []plugins.Plugin { return []plugins.Plugin{faulty{}} },
	})
	master, other := c.Nodes()[0], c.Nodes()[1]
	replica := c.AddNode(master)
	for range 3 {
		_, err := master.Do("CL.THROTTLE", "b", 0, 1, 3600)
		require.NoError(t, err)
	}
	finish := c.HoldSlot(0, other)
	_, text := get(t, master.URL()+"/metrics")
	finish()
	for _, sample := range []string{
		`commands_total{command="cl.throttle"} 3`, `command_duration_seconds_count{command="cl.throttle"} 3`,
		"throttle_refusals_total 2", "keys 1", "slots 8192", "master 1", "cluster_up 1", "replicas 1", "aof_ok 1", "loading 0",
		`cluster_nodes{state="healthy"} 3`, `migrating_slots{method="key-by-key"} 1`, "memory_limit_bytes 0", "memory_used_bytes ",
		`replication_lag_bytes{replica="` + replica.ID(), `bus_bytes_total{direction="sent"}`, `mailbox_messages{path="node/slots/slot"} 0`,
	} {
		require.Contains(t, text, "\ntroupe_"+sample)
	}
	for line := range strings.Lines(text) {
		require.Regexp(t, "^(# HELP |# TYPE |)troupe_", line)
	}
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	require.NoError(t, err)
	require.Empty(t, problems)
	require.Contains(t, master.Log(), "troupe_panics")

	c.FailOver(replica)
	_, text = get(t, replica.URL()+"/metrics")
	require.Contains(t, text, "\ntroupe_elections_won_total 1")
	status, _ := get(t, master.URL()+"/readyz")
	require.Equal(t, http.StatusOK, status)

	replica.Kill()
	for n, cause := range map[*testcluster.Node]string{master: "", other: "the cluster is down"} {
		for deadline := time.Now().Add(time.Minute); ; <-time.After(20 * time.Millisecond) {
			if status, text = get(t, n.URL()+"/readyz"); status != http.StatusOK || time.Now().After(deadline) {
				break
			}
		}
		require.Equal(t, http.StatusServiceUnavailable, status)
		require.Contains(t, text, cause)
		status, _ = get(t, n.URL()+"/healthz")
		require.Equal(t, http.StatusOK, status)
	}
}
