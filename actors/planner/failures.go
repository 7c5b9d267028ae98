package planner

import (
	"cmp"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
)

// failures is when nodes have failed and returned.
type failures struct {
	failedAt map[string]time.Time
	// last tells of the latest failure or return, which was at lastAt.
	last   string
	lastAt time.Time
}

func (f *failures) note(now time.Time, view *cluster.View) {
	failedAt := map[string]time.Time{}
	for _, n := range view.Nodes() {
		switch since, failed := f.failedAt[n.ID]; {
		case n.IsGone():
			if failedAt[n.ID] = cmp.Or(since, now); !failed {
				f.last, f.lastAt = nameOf(n)+" has just failed, and may be back soon", now
			}
		case failed:
			f.last, f.lastAt = nameOf(n)+" has just returned, and may fail again", now
		}
	}
	f.failedAt = failedAt
}

func (f *failures) deadFor(now time.Time, n *cluster.Node, long time.Duration) bool {
	return n.IsGone() && now.Sub(f.failedAt[n.ID]) >= long
}

// unsettled keeps a restart from costing a full sync, and a node that keeps crashing from getting slots back.
func (f *failures) unsettled(now time.Time, patience time.Duration) string {
	if now.Before(f.lastAt.Add(patience)) {
		return f.last
	}
	return ""
}
