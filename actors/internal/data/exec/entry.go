package exec

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/troupekv/troupe/actors/internal/data/datatype"
	"github.com/troupekv/troupe/actors/internal/data/slots"
	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/plugins"
)

// entry implements plugins.Value and plugins.Entry over a slot's table.
type entry struct {
	runner          *Runner
	item            keyspace.Item
	database, index int
	// call is set if the entry is writable, and typ is then the type that it stores.
	call *call
	typ  string
	// dirty tells of a change, and loud of one that may serve any blocked client.
	dirty, loud bool
	// unrecorded tells that the value may have changed since the call was last recorded.
	unrecorded bool
}

func (r *Runner) seek(database, slot int, key []byte) *entry {
	return r.seekHashed(database, slot, key, r.executor.Slots.Store.Hash(key))
}

func (r *Runner) seekHashed(database, slot int, key []byte, hash uint32) *entry {
	if r.opened == len(r.entries) {
		r.entries = append(r.entries, &entry{runner: r})
	}
	e := r.entries[r.opened]
	r.opened++
	e.database, e.index, e.call, e.dirty, e.loud, e.unrecorded = database, slot, nil, false, false, false
	r.executor.Slots.Table(database, slot).Seek(&e.item, key, hash)
	return e
}

// settle closes the open entries, and tells everyone who cares of those that changed.
func (r *Runner) settle(cause plugins.Cause) {
	for _, e := range r.entries[:r.opened] {
		if e.dirty {
			e.item.Remeasure()
			r.changed(e, r.client.Identity, cause)
		}
	}
	r.opened = 0
}

func (r *Runner) changed(e *entry, by plugins.Client, cause plugins.Cause) {
	r.tally.Changes++
	r.wrote = true
	if s := e.slot(); !s.IsPlain() {
		s.ViolateWatches(e.database, e.item.Key(), !e.dirty && cause == plugins.ByExpiry)
		r.markReady(s.WaitQueue(e.database, e.item.Key()), e.dirty && !e.loud)
	}
	for _, changed := range r.executor.Hooks.KeyChanged.List() {
		(*changed)(e.item.Key(), by)
	}
	if r.isObserved() {
		r.observeEntry(cause, e)
	}
}

func (r *Runner) notify(event KeyEvent) {
	for _, listener := range r.executor.Hooks.KeyEvent.List() {
		// A full outbox stops writes, but not the reads that miss.
		if event.Class != plugins.EventMiss || !r.executor.outbox.IsFull() {
			(*listener)(r, event)
		}
	}
}

func (e *entry) slot() *slots.Slot { return e.runner.executor.Slots.At(e.index) }

func (e *entry) notify(class plugins.EventClass, event string) {
	if len(e.runner.executor.Hooks.KeyEvent.List()) > 0 {
		e.runner.notify(KeyEvent{class, event, e.database, e.item.Key()})
	}
}

func (e *entry) is(database int, key []byte) bool {
	return e.database == database && bytes.Equal(e.item.Key(), key)
}

// isHeld reports that the key is locked, or its slot paused.
func (e *entry) isHeld() bool { return e.slot().Holds(e.database, e.item.Key()) }

// preserve lets the running snapshots save the key before it changes.
func (e *entry) preserve() {
	if e.slot().Snapshots != 0 {
		e.runner.executor.Snapshots.Preserve(e.database, e.index, &e.item, &e.runner.saving)
	}
}

// noteStrayValue is called when a command stores an object in e. If it has a key
// of another slot open too, an object that a snapshot has frozen may have changed slots.
func (e *entry) noteStrayValue() {
	r := e.runner
	if (r.exclusive || r.claims != nil) && slices.ContainsFunc(r.entries[:r.opened], func(other *entry) bool { return other.index != e.index }) {
		r.executor.Snapshots.ValueChangedSlots()
	}
}

// orMissing hides an expired key that could not be deleted.
func (e *entry) orMissing() plugins.Value {
	if e.item.Exists() {
		return datatype.Missing(e.item.Key())
	}
	return e
}

func (e *entry) dataType() *plugins.Type { return e.runner.executor.Types.At(e.item.Type()) }

func (e *entry) checkType(want string) error {
	if want != plugins.Any && e.dataType().Name != want {
		return plugins.ErrWrongType
	}
	return nil
}

func (e *entry) Exists() bool     { return e.item.Exists() }
func (e *entry) Key() []byte      { return e.item.Key() }
func (e *entry) Bytes() []byte    { return e.item.Bytes() }
func (e *entry) ExpiresAt() int64 { return e.item.ExpiresAt() }
func (e *entry) Size() int        { return e.item.Size() }

func (e *entry) Object() plugins.Object {
	object := e.item.Object()
	if e.call != nil && object != nil {
		e.call.exposed, e.unrecorded = true, true
	}
	return object
}

func (e *entry) Type() string {
	if !e.item.Exists() {
		return ""
	}
	return e.dataType().Name
}

func (e *entry) Label() string {
	if e.item.Exists() && e.dataType().Label != nil {
		return e.dataType().Label(e)
	}
	return e.Type()
}

func (e *entry) Encoding() string {
	if e.item.Exists() {
		return datatype.EncodingOf(e.dataType(), e)
	}
	return "raw"
}

func (e *entry) SetBytes(value []byte) { e.Put(value, e.item.ExpiresAt()) }

func (e *entry) Put(value []byte, expiresAt int64) {
	existed, typ := e.item.Exists(), e.typeID()
	e.modify()
	e.item.Put(typ, value, expiresAt)
	if !existed {
		e.created()
	}
}

func (e *entry) SetObject(value plugins.Object) {
	existed, typ := e.item.Exists(), e.typeID()
	e.modify()
	e.item.PutObject(typ, value, e.item.ExpiresAt())
	e.noteStrayValue()
	if !existed {
		e.created()
	}
}

func (e *entry) Splice(offset, remove, insert int) []byte {
	if !e.item.Exists() {
		e.Put(nil, 0)
	}
	e.modify()
	return e.item.Splice(offset, remove, insert)
}

func (e *entry) Edit(offset, n int) []byte {
	if !e.item.Exists() {
		e.Put(nil, 0)
	}
	e.modify()
	return e.item.Edit(offset, n)
}

func (e *entry) SetExpiry(at int64) {
	if e.item.Exists() {
		e.modify()
		e.item.SetExpiry(at)
	}
}

func (e *entry) Delete() {
	if e.item.Exists() {
		e.modify()
		e.item.Delete()
	}
}

func (e *entry) Changed(class plugins.EventClass, event string) {
	e.modify()
	if class == plugins.EventExpired {
		e.runner.tally.Expired++
	}
	if event != "" {
		e.notify(class, event)
	}
}

func (e *entry) ChangedQuietly(class plugins.EventClass, event string) {
	loud := e.loud
	e.Changed(class, event)
	e.loud = loud
}

func (e *entry) modify() {
	if e.call == nil {
		panic(abort{errNotWrite})
	}
	e.dirty, e.loud, e.unrecorded, e.call.changed = true, true, true, true
}

func (e *entry) created() {
	if e.slot().Snapshots != 0 {
		e.runner.executor.Snapshots.Created(e.database, e.index, &e.item)
	}
	e.item.SetAccess(e.runner.executor.Usage.Initial(e.runner.now))
	e.notify(plugins.EventNew, "new")
}

// typeID is the type that the entry stores.
func (e *entry) typeID() uint8 {
	if e.item.Exists() && (e.typ == plugins.Any || e.dataType().Name == e.typ) {
		return e.item.Type()
	}
	id, ok := e.runner.executor.Types.Named(e.typ)
	if !ok {
		panic(abort{fmt.Errorf("no plugin declares the type %q", e.typ)})
	}
	return id
}
