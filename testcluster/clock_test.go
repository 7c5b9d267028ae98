package testcluster_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/testcluster"
	"github.com/troupekv/troupe/transport/resp"
)

// punctual notes the node's time as it starts.
type punctual struct{ startedAt *atomic.Int64 }

func (p punctual) Manifest() plugins.Manifest {
	return plugins.Manifest{Name: "punctual", Commands: []plugins.Command{{
		Name: "punch", Arity: 1, Flags: plugins.Loading | plugins.Stale, Run: func(c plugins.Call) error {
			p.startedAt.Store(c.Now())
			c.Reply().OK()
			return nil
		},
	}}}
}

func (punctual) Start(host plugins.Host) error {
	return host.Run(context.Background(), new(resp.Writer), "PUNCH")
}

func TestARestartedNodeHasTheClustersClockFromItsStart(t *testing.T) {
	t.Parallel()
	var startedAt atomic.Int64
	c := testcluster.Start(t, testcluster.Options{Standalone: true, Plugins: func() []plugins.Plugin { return []plugins.Plugin{punctual{&startedAt}} }})
	c.AdvanceClock(24 * time.Hour)
	c.Nodes()[0].Restart()
	require.WithinDuration(t, time.Now().Add(24*time.Hour), time.UnixMilli(startedAt.Load()), time.Hour)
}
