package migration

import (
	"context"
	"fmt"
	"slices"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/commitlog"
)

// recordHandover makes sure that whoever leads this shard next knows that the other
// end may claim the slots. It would otherwise take writes, and lose them when that claim arrives.
func (m *Migration) recordHandover(j *job) (erase func(), err error) {
	// An inherited record could be on the same slot, and is yet to be erased.
	if !retry(j.ctx, func() bool { return m.inherited.Load() == 0 }) {
		return func() {}, context.Cause(j.ctx)
	}
	view, action := m.Data.View(), "migrating"
	// A Foreign successor would take the record for a migration.
	if view.Promise().State == cluster.PromiseOff {
		return func() {}, nil
	}
	if j.Import {
		action = "importing"
	}
	var slot int
	for slot = range j.Slots.All() {
		break
	}
	erase = func() { m.eraseHandover(slot) }
	if err = m.Control().SetSlot(slot, action, view.Myself().ID, true); err == nil {
		err = m.Control().AwaitReplicas(j.ctx, maxPause)
	}
	if err != nil {
		return erase, j.reason(fmt.Errorf("cannot record the handover: %w", err))
	}
	return erase, nil
}

func (m *Migration) eraseHandover(slot int) {
	if m.life.Err() == nil && slices.Contains(m.Data.View().Handovers(), slot) {
		_ = m.Control().SetSlot(slot, "stable", "", true) // It fails on a replica, whose master erases it.
	}
}

// inheritHandovers keeps a new master from writing until the claims that may be out have arrived, or cannot win.
func (m *Migration) inheritHandovers(view *cluster.View) {
	slots := view.Handovers()
	if len(slots) == 0 {
		return
	}
	m.Logger.Warn("a slot move was cut off in its handover; writes wait until the slots' owner is certain")
	// The record does not tell which other slots the move had.
	reopen := m.Data.Gate.Close(commitlog.Writes)
	m.inherited.Add(1)
	m.spawn("inherited handover", func() {
		defer m.inherited.Add(-1)
		ctx, cancel := m.whileMaster()
		defer cancel()
		atStake := func(view *cluster.View) bool { return slices.ContainsFunc(slots, view.Serves) }
		if m.awaitKnown(ctx) && m.secure(ctx, atStake) {
			for _, slot := range slots {
				m.eraseHandover(slot)
			}
		}
		if m.life.Err() == nil {
			reopen()
		}
	})
}
