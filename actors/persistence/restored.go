package persistence

import (
	"fmt"

	"github.com/troupekv/troupe/actors/internal/cluster"
	"github.com/troupekv/troupe/keyspace/hashslot"
)

const dropKey = "cluster-drop-other-shards-keys"

// restored reports whether somebody has put the loaded files there. Otherwise they are
// as this node left them, and any keys of other shards in them are left over from moves.
func (k *Keeper) restored(m marker, snapshot, log, loaded *source) bool {
	if logged := log.at.stamp(); loaded == log {
		return logged.Home != m.Home || k.Restoring && m.Journaled && !m.heldBy(logged, logged, k.Boot)
	}
	saved, last := m.stampOf(snapshot), m.Snapshot.Stamp
	older := saved.sharesHome(last) && !saved.reaches(last) || m.Journaled && !log.exists()
	return saved.Home != m.Home || older || k.Restoring
}

// protectRestored keeps the loaded keys that may have no other copy from being deleted. If
// they belong to other shards already, it stops the start. No data file has been replaced yet.
func (k *Keeper) protectRestored(m marker, snapshot, log, loaded *source) error {
	e := k.Data
	switch {
	case !loaded.exists() || k.settings.dropOthers.Get():
		return nil
	case !k.restored(m, snapshot, log, loaded):
		e.Slots.SetUnplaced(cluster.UnpackSlots(m.Unplaced))
		return nil
	}
	e.Slots.SetUnplaced(cluster.AllSlots())
	view, keys, first, last := e.View(), 0, hashslot.Count, 0
	for slot := range e.Slots.Unplaced().All() {
		if view.IsForeign(slot) {
			keys, first, last = keys+e.Slots.Len(slot), min(first, slot), slot
		}
	}
	if keys == 0 || e.IsReplica() {
		return nil
	}
	return fmt.Errorf("%s holds %d keys of other shards, in slots between %d and %d, and they may have no other copy: "+
		"restore it to a master that owns the slots that it was saved with, and move slots afterwards; "+
		"or, to delete those keys, start with --%s yes", loaded.name, keys, first, last, dropKey)
}

func (k *Keeper) giveUpUnplaced() error {
	if k.settings.dropOthers.Get() {
		k.Data.Slots.SetUnplaced(new(cluster.SlotSet))
	}
	return nil
}
