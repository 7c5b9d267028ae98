package migration

import (
	"time"

	"github.com/troupekv/troupe/actors/cluster"
	"github.com/troupekv/troupe/actors/internal/engine"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

const (
	// The reaper rests as long as it works, to leave room for clients.
	reapSlice = time.Millisecond
	// reapRetry is the wait while the node cannot delete.
	reapRetry = 100 * time.Millisecond
)

// Load has the keys deleted that a move left behind before a restart. The data must have been loaded.
func (m *Migration) Load() error {
	m.inTurn(func() {
		m.condemn(allSlots(), false, "they were loaded, and their slots belong to other shards")
		if m.life.Err() == nil {
			m.running.Go(m.reap)
		}
	})
	return nil
}

// OnView stops the moves that a change has overtaken, and has the keys of lost slots deleted.
func (m *Migration) OnView(old, next *cluster.View) {
	m.inTurn(func() {
		for _, j := range m.active {
			if err := j.check(next); err != nil {
				j.stop(err)
			}
		}
		if me := old.Myself(); me.Is(cluster.Replica) {
			if next.Myself().Is(cluster.Master) {
				m.condemn(allSlots(), false, "the former master was moving them")
			}
		} else {
			had, has := old.Slots(me.ID), next.Slots(me.ID)
			m.condemn(had.Minus(&has), false, "their slots have gone to another shard")
		}
	})
}

func allSlots() *cluster.SlotSet {
	all := new(cluster.SlotSet)
	all.AddRange(0, hashslot.Count-1)
	return all
}

// condemn picks those of the slots that another shard owns and no move needs.
// The keys of a slot without an owner may be the only copy, unless they were imported.
func (m *Migration) condemn(slots *cluster.SlotSet, imported bool, reason string) {
	view, keys := m.Engine.View(), 0
	if view.Myself().Is(cluster.Replica) || slots.Len() == 0 {
		return
	}
	for _, j := range m.active {
		slots = slots.Minus(j.Slots)
	}
	for slot := range slots.All() {
		if engine.IsForeign(view, slot) || imported && !view.Serves(slot) {
			keys += m.Engine.Condemn(slot)
		}
	}
	if keys > 0 {
		m.Logger.Info("deleting keys", "count", keys, "reason", reason)
	}
	select {
	case m.condemned <- struct{}{}:
	default:
	}
}

// reap deletes the keys of condemned slots.
func (m *Migration) reap() {
	runner := m.Engine.NewRunner(engine.Client{})
	for {
		select {
		case <-m.life.Done():
			return
		case <-m.condemned:
		}
		// A replica that took over with the deletions but the old slots would claim those, empty.
		for m.Control().AwaitReplicas(m.life, m.NodeTimeout()) != nil || !m.purge(runner, allSlots()) {
			if !sleep(m.life, reapRetry) {
				return
			}
		}
	}
}

// purge reports whether none of the slots is condemned any more.
func (m *Migration) purge(runner *engine.Runner, slots *cluster.SlotSet) bool {
	began, done := runner.Begin(), true
	goOn := func() bool {
		if time.Since(began) > reapSlice {
			sleep(m.life, reapSlice)
			began = time.Now()
		}
		return m.life.Err() == nil
	}
	for slot := range slots.All() {
		done = runner.Purge(slot, goOn) && done
	}
	return runner.End() == nil && done
}
