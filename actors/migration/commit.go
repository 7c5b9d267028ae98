package migration

import (
	"context"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/cluster/msg"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/actors/internal/workers"
)

// awaitStored returns nil once the stream up to offset is committed. Replicas
// that can be elected though no commit waits for them must have it too, if they seem healthy.
func (m *Migration) awaitStored(ctx context.Context, tenure *commitlog.Tenure, offset int64) error {
	if err := tenure.Await(ctx, offset); err != nil {
		return err
	}
	view := m.Data.View()
	foreign := slices.ContainsFunc(view.Replicas(view.Myself().ID), func(n *cluster.Node) bool { return n.Is(cluster.Foreign) })
	if (foreign || view.Promise().State != cluster.PromiseOn) && !m.AwaitHealthy(ctx, offset) {
		return errNoReplicas
	}
	return nil
}

// awaitKnown waits until no failover can undo what this master's view says of
// its slots and open migrations. It reports false if ctx ends first.
func (m *Migration) awaitKnown(ctx context.Context) bool {
	return retry(ctx, func() bool { return m.Control().Ask(ctx, msg.AwaitReplicas{Timeout: m.NodeTimeout()}) == nil })
}

// retry reports whether attempt succeeded before ctx ended.
func retry(ctx context.Context, attempt func() bool) bool {
	for ctx.Err() == nil {
		if attempt() {
			return true
		}
		workers.Sleep(ctx, retryEvery)
	}
	return false
}
