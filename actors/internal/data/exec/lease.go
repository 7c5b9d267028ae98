package exec

import (
	"context"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/transport/resp"
)

// leases is what a runner has checked since it last read the clock afresh.
// Once for a batch is enough: its commands had all arrived by then.
type leases struct {
	majority, unreplaced bool
	// view is the one under which both held, if it is up and has no open migration.
	view *cluster.View
}

// checkLeases refuses or parks a job for which this master's data may be stale.
func (r *Runner) checkLeases(view *cluster.View) (*Pending, error) {
	j, e := &r.job, r.executor
	if view.Recovering() {
		return nil, errDown(view)
	}
	// The batch has outlasted its tenure, which knows nothing of the present log.
	if r.ticket.Tenure != e.Watermark.Tenure() {
		return retryAfter(nil), nil
	}
	if r.leases.majority && r.leases.unreplaced || j.needsNoLease(view, e.AllowReadsWhenDown.Get()) {
		return nil, nil
	}
	if !r.hasMajority() {
		return nil, errDown(view)
	}
	if changed := e.Unreplaced(r.clock.Time()); changed != nil {
		return e.retryAfterEither(changed, view), nil
	}
	if r.leases.unreplaced = true; view.Up() && len(view.Moves()) == 0 {
		r.leases.view = view
	}
	return nil, nil
}

func (j *job) needsNoLease(view *cluster.View, staleReadsAllowed bool) bool {
	switch {
	case staleReadsAllowed && j.flags&plugins.Write == 0:
		return true
	case j.slot >= 0:
		return false
	}
	// Operators empty and inspect nodes that are in no working cluster.
	return j.lead.Spec.Flags&plugins.Write != 0 || !slices.ContainsFunc(view.Ranges(), func(r cluster.Range) bool { return view.Serves(r.First) })
}

func (r *Runner) hasMajority() bool {
	if !r.leases.majority {
		r.leases.majority = r.executor.Lease(r.clock.Time())
	}
	return r.leases.majority
}

// retryAfterEither waits for changed, or for a view other than the one given.
func (e *Executor) retryAfterEither(changed <-chan struct{}, view *cluster.View) *Pending {
	viewChanged := e.ViewChanged()
	if e.View() != view {
		return retryAfter(nil)
	}
	return &Pending{Retry: true, Wait: func(ctx context.Context, _ *resp.Writer) {
		select {
		case <-changed:
		case <-viewChanged:
		case <-ctx.Done():
		}
	}}
}
