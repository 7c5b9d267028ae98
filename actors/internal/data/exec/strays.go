package exec

import (
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/plugins"
)

// purgeStep is how many keys one turn of a purge deletes.
const purgeStep = 128

func (e *Executor) mayPurge() bool {
	return e.Gate.Closed()&commitlog.Writes == 0 && e.Refusal(Loading) == nil && !e.View().Recovering()
}

// Purge deletes the keys of a condemned slot, a few each turn, and replicates
// that. It spares a slot that is in use again. It reports false if it has to be
// called again: because writes are closed, or because goOn, which is asked
// between turns, said no.
func (r *Runner) Purge(slot int, goOn func() bool) bool {
	e := r.executor
	if e.Slots.IsCondemned(slot) && e.mayPurge() && e.Slots.Len(slot) == 0 {
		e.Slots.Spare(slot)
	}
	for able := true; e.Slots.IsCondemned(slot); {
		r.Visit(slot, func(t Turn) {
			view := e.View()
			if !e.Slots.IsCondemned(slot) || view.Myself().Is(cluster.Replica) || view.Serves(slot) || view.ImportingFrom(slot) != nil {
				e.Slots.Spare(slot)
				return
			}
			if able = e.mayPurge(); !able {
				return
			}
			for t := range t.Databases() {
				t.Table().Scan(0, purgeStep, func(item *keyspace.Item) {
					able = t.Remove(item, plugins.EventGeneric, "") && able
				})
			}
			if t.Len() == 0 {
				e.Slots.Spare(slot)
			}
		})
		e.Stream.Notify()
		if !able || !goOn() {
			break
		}
	}
	return !e.Slots.IsCondemned(slot)
}
