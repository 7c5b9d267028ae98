package engine

import (
	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/plugins"
)

// purgeStep is how many keys one turn of a purge deletes.
const purgeStep = 128

// IsForeign reports whether no client can reach a slot's keys in this shard,
// because another owns the slot. Such keys are on their way in or out.
func IsForeign(view *cluster.View, slot int) bool {
	owner := view.Owner(slot)
	return owner != nil && owner != view.Myself() && owner != view.MyMaster() && view.ImportingFrom(slot) == nil
}

// Condemn marks a slot's keys for Purge, and returns their number.
func (e *Engine) Condemn(slot int) int {
	e.condemned[slot].Store(true)
	return e.Store.Table(slot).Len()
}

func (e *Engine) mayPurge() bool {
	return e.Gate.Closed()&commitlog.Writes == 0 && e.Refusal(Loading) == nil && !e.View().Recovering()
}

// Purge deletes the keys of a condemned slot, a few each turn, and replicates
// that. It spares a slot that is in use again. It reports false if it has to be
// called again: because writes are closed, or because goOn, which is asked
// between turns, said no.
func (r *Runner) Purge(slot int, goOn func() bool) bool {
	e, condemned := r.engine, &r.engine.condemned[slot]
	if condemned.Load() && e.mayPurge() && e.Store.Table(slot).Len() == 0 {
		condemned.Store(false)
	}
	var cursor uint32
	for able := true; condemned.Load(); {
		r.Visit(slot, func(t Turn) {
			view := e.View()
			if !condemned.Load() || view.Myself().Is(cluster.Replica) || view.Serves(slot) || view.ImportingFrom(slot) != nil {
				condemned.Store(false)
				return
			}
			if able = e.mayPurge(); !able {
				return
			}
			cursor = t.Table().Scan(cursor, purgeStep, func(item *keyspace.Item) {
				able = t.Remove(item, plugins.EventGeneric, "") && able
			})
			condemned.Store(t.Table().Len() > 0)
		})
		e.Stream.Notify()
		if !able || !goOn() {
			break
		}
	}
	return !condemned.Load()
}
