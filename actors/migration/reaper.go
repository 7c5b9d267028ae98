package migration

import (
	"slices"
	"time"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/actors/internal/data/exec"
	"github.com/troupekv/troupe/actors/internal/workers"
	"github.com/troupekv/troupe/plugins"
)

const (
	// The reaper rests as long as it works, to leave room for clients.
	reapSlice = time.Millisecond
	// reapRetry is the wait while the node cannot delete.
	reapRetry = 100 * time.Millisecond

	unplacedAdvice = "move the slots to this node key by key, or set cluster-drop-other-shards-keys to delete the keys"

	errLeftovers plugins.Error = "TRYAGAIN An atomic move of the slot is under way, or the keys that a move has left here are still being deleted"
)

// noteStrays has the reaper look into slots that may have gone to another shard.
func (m *Migration) noteStrays(slots *cluster.SlotSet) {
	view := m.Data.View()
	for slot := range slots.All() {
		if !view.Serves(slot) && m.Data.Slots.Len(slot) > 0 {
			m.strays[slot] = time.Now()
		}
	}
}

// reviewStrays condemns the strays whose owner has been in good health for a node
// timeout. Until then this node's view may be old, or the owner may have died
// before its shard knew of the slots, and these keys be the only copy.
func (m *Migration) reviewStrays() {
	view, ripe, moving := m.Data.View(), new(cluster.SlotSet), new(cluster.SlotSet)
	for _, j := range m.active {
		moving = moving.Union(j.Slots)
	}
	unplaced, spared := m.Data.Slots.Unplaced(), 0
	for slot, since := range m.strays {
		switch owner := view.Owner(slot); {
		case view.Myself().Is(cluster.Replica) || view.Serves(slot) || view.ImportingFrom(slot) != nil || moving.Has(slot):
			delete(m.strays, slot)
		case owner == nil || owner.Is(cluster.Suspected|cluster.Failed|cluster.Waiting) || view.Recovering():
			m.strays[slot] = time.Now()
		case time.Since(since) <= m.NodeTimeout():
		case unplaced.Has(slot):
			spared += m.Data.Slots.Len(slot)
		default:
			ripe.Add(slot)
			delete(m.strays, slot)
		}
	}
	if spared > m.spared {
		m.Logger.Warn("keeping restored keys that no client can reach, since their slots belong to other shards: "+unplacedAdvice, "count", spared)
		m.spared = spared
	}
	m.condemn(ripe, "their slots belong to another shard")
}

// condemn has the keys of slots deleted that another shard is known to hold.
func (m *Migration) condemn(slots *cluster.SlotSet, reason string) {
	view, keys := m.Data.View(), 0
	if view.Myself().Is(cluster.Replica) || slots.Len() == 0 {
		return
	}
	for slot := range slots.All() {
		if !view.Serves(slot) {
			keys += m.Data.Slots.Condemn(slot)
		}
	}
	if keys > 0 {
		m.Logger.Info("deleting keys", "count", keys, "reason", reason)
	}
	workers.Wake(m.condemned)
}

// awaitVacant reports whether a slot may be imported key by key. The reaper spares such
// a slot, so the old keys that it had yet to delete would count again.
func (m *Migration) awaitVacant(slot int, mayWait bool) bool {
	for began := time.Now(); ; {
		question := &checkVacant{slot: slot}
		m.mailbox.Run(question)
		if question.vacant || !mayWait || time.Since(began) > m.NodeTimeout() || !workers.Sleep(m.life, retryEvery) {
			return question.vacant
		}
	}
}

// isVacant belongs to the actor's turn, in which a move ends and its keys are condemned at once.
func (m *Migration) isVacant(slot int) bool {
	if view := m.Data.View(); view.Serves(slot) || view.Myself().Is(cluster.Replica) {
		return true // CLUSTER SETSLOT has its own answer to that.
	}
	moving := slices.ContainsFunc(m.active, func(j *job) bool { return j.Slots.Has(slot) })
	return !moving && (!m.Data.Slots.IsCondemned(slot) || m.Data.Slots.Len(slot) == 0)
}

// reap deletes the keys of condemned slots.
func (m *Migration) reap() {
	runner := m.Data.Exec.NewRunner(exec.Client{})
	for {
		select {
		case <-m.life.Done():
			return
		case <-m.condemned:
		}
		// A replica that took over with the deletions but the old slots would claim those, empty.
		for !m.awaitKnown(m.life) || !m.purge(runner, cluster.AllSlots()) {
			if !workers.Sleep(m.life, reapRetry) {
				return
			}
		}
	}
}

// purge reports whether none of the slots is condemned any more.
func (m *Migration) purge(runner *exec.Runner, slots *cluster.SlotSet) bool {
	began, done := runner.Begin(), true
	goOn := func() bool {
		if time.Since(began) > reapSlice {
			workers.Sleep(m.life, reapSlice)
			began = time.Now()
		}
		return m.life.Err() == nil
	}
	for slot := range slots.All() {
		done = runner.Purge(slot, goOn) && done
	}
	return runner.End() == nil && done
}
