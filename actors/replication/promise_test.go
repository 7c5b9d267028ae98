package replication

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
)

func TestTheMetricsShowTheSetAndWhatItHasYetToStore(t *testing.T) {
	r := newRig(t, "master")
	layout := pairLayout("master")
	layout.Promise.State = cluster.PromiseOn
	for _, n := range layout.Nodes {
		n.Flags |= cluster.InSync
	}
	r.Data.SetView(cluster.NewView(layout))
	watermark := r.Data.Watermark
	watermark.Tenure().Require(commitlog.InSync{Replicas: []string{"replica"}})
	watermark.Acknowledge("replica", 100)
	r.Data.Stream.Append(make([]byte, 30))
	collect := func() map[string]float64 {
		series := map[string]float64{}
		for _, metric := range r.metrics() {
			metric.Collect(func(value float64, labels ...string) {
				series[strings.Join(append([]string{metric.Name}, labels...), " ")] = value
			})
		}
		return series
	}
	want := map[string]float64{
		"in_sync_replicas": 1, "commit_lag_bytes": 30, "reply_promise on": 1, "reply_promise off": 0, "reply_promise waiting": 0,
	}
	require.Equal(t, want, collect())
	watermark.Unlink("replica")
	require.Equal(t, want, collect(), "what was committed stays so")
}
