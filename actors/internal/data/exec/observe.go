package exec

import (
	"cmp"

	"github.com/troupekv/troupe/actors/internal/data/datatype"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/plugins"
)

// Observe has a plugin told of every change of a key, inside the turn that makes it.
func (e *Executor) Observe(plugin string, observer func(plugins.Change)) {
	e.Hooks.Observers.Add(func(change plugins.Change) {
		defer e.survive(plugin, "its observer panicked, and has missed a change")
		observer(change)
	})
}

func (r *Runner) isObserved() bool { return len(r.executor.Hooks.Observers.List()) > 0 }

// byCommand stands for the runner's cause, which is worked out only for observers.
const byCommand plugins.Cause = ""

// cause says why the runner's commands change keys.
func (r *Runner) cause() plugins.Cause {
	switch {
	case r.source == fromMaster:
		return plugins.ByMaster
	case r.source == fromFile:
		return plugins.ByLoad
	case r.source == fromImport, r.job.flags&plugins.Asking != 0:
		return plugins.ByImport
	}
	return plugins.ByClient
}

// causeOfRemoval says why the node deletes a key that no command asked it to.
func causeOfRemoval(class plugins.EventClass) plugins.Cause {
	switch class {
	case plugins.EventExpired:
		return plugins.ByExpiry
	case plugins.EventEvicted:
		return plugins.ByEviction
	}
	return plugins.ByExport
}

func (r *Runner) observe(cause plugins.Cause, database, slot int, value plugins.Value, emptied bool) {
	change := plugins.Change{Cause: cause, Database: database, Slot: slot, Value: value, SlotIsEmpty: emptied}
	for _, observer := range r.executor.Hooks.Observers.List() {
		(*observer)(change)
	}
}

func (r *Runner) observeEntry(cause plugins.Cause, e *entry) {
	writer := e.call
	e.call = nil // An observer may only read.
	r.observe(cmp.Or(cause, r.cause()), e.database, e.index, e, !e.Exists() && r.executor.Slots.Len(e.index) == 0)
	e.call = writer
}

// observeLeaving tells that all the keys of a database in a slot are about to go.
func (r *Runner) observeLeaving(database, slot int) {
	left := r.executor.Slots.Len(slot)
	r.eachObserved(database, slot, func(e *entry) {
		left--
		r.observe(plugins.ByFlush, database, slot, datatype.Missing(e.Key()), left == 0)
	})
}

// observeArrival tells of all the keys that a database now has in a slot.
func (r *Runner) observeArrival(cause plugins.Cause, database, slot int) {
	r.eachObserved(database, slot, func(e *entry) { r.observe(cause, database, slot, e, false) })
}

func (r *Runner) eachObserved(database, slot int, visit func(*entry)) {
	if t := (Turn{r, slot, database}); r.isObserved() {
		t.Table().Scan(0, t.Table().Len(), func(item *keyspace.Item) { visit(t.entry(item)) })
	}
}
