package engine

import (
	"fmt"

	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/plugins"
)

// entry implements plugins.Value and plugins.Entry over a slot's table.
type entry struct {
	runner *Runner
	item   keyspace.Item
	index  int
	// call is set if the entry is writable, and typ is then the type that it stores.
	call *call
	typ  string
	// dirty tells of a change, and loud of one that may serve any blocked client.
	dirty, loud bool
}

func (r *Runner) seek(slot int, key []byte) *entry {
	return r.seekHashed(slot, key, r.engine.Store.Hash(key))
}

func (r *Runner) seekHashed(slot int, key []byte, hash uint32) *entry {
	if r.opened == len(r.entries) {
		r.entries = append(r.entries, &entry{runner: r})
	}
	e := r.entries[r.opened]
	r.opened++
	e.index, e.call, e.dirty, e.loud = slot, nil, false, false
	r.engine.Store.Table(slot).Seek(&e.item, key, hash)
	return e
}

// settle closes the open entries, and tells everyone who cares of those that changed.
func (r *Runner) settle() {
	for _, e := range r.entries[:r.opened] {
		if e.dirty {
			e.item.Remeasure()
			r.changed(e, r.client.Identity, false)
		}
	}
	r.opened = 0
}

func (r *Runner) changed(e *entry, by plugins.Client, byExpiry bool) {
	r.tally.changes++
	r.wrote = true
	if x := e.slot().extra; x != nil {
		x.violateWatches(e.item.Key(), byExpiry)
		r.markReady(e.index, x.waiters[string(e.item.Key())], e.dirty && !e.loud)
	}
	for _, changed := range r.engine.Hooks.KeyChanged.List() {
		(*changed)(e.item.Key(), by)
	}
}

func (r *Runner) notify(class plugins.EventClass, event string, key []byte) {
	for _, listener := range r.engine.Hooks.KeyEvent.List() {
		// A full outbox stops writes, but not the reads that miss.
		if class != plugins.EventMiss || !r.engine.outbox.full.Load() {
			(*listener)(r, class, event, key)
		}
	}
}

func (e *entry) slot() *slot { return &e.runner.engine.slots[e.index] }

// orMissing hides an expired key that could not be deleted.
func (e *entry) orMissing() plugins.Value {
	if e.item.Exists() {
		return &draft{key: e.item.Key()}
	}
	return e
}

func (e *entry) dataType() *plugins.Type { return &e.runner.engine.Types.all[e.item.Type()] }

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
		e.call.exposed = true
	}
	return object
}

func (e *entry) Type() string {
	if !e.item.Exists() {
		return ""
	}
	return e.dataType().Name
}

func (e *entry) Encoding() string {
	if e.item.Exists() && e.dataType().Encoding != nil {
		return e.dataType().Encoding(e)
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
	if e.runner.exclusive {
		e.runner.noteStrayValue(e)
	}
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
	if event != "" {
		e.runner.notify(class, event, e.item.Key())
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
	e.dirty, e.loud, e.call.changed = true, true, true
}

func (e *entry) created() {
	// No snapshot that has yet to reach the key may save it: it is newer than they are.
	if e.slot().lanes != 0 {
		e.item.SetMarks(e.runner.engine.lanesBehind(e))
	}
	e.item.SetAccess(e.runner.engine.Usage.initial(e.runner.now))
	e.runner.notify(plugins.EventNew, "new", e.item.Key())
}

// typeID is the type that the entry stores.
func (e *entry) typeID() uint8 {
	if e.item.Exists() && (e.typ == plugins.Any || e.dataType().Name == e.typ) {
		return e.item.Type()
	}
	id, ok := e.runner.engine.Types.named(e.typ)
	if !ok {
		panic(abort{fmt.Errorf("no plugin declares the type %q", e.typ)})
	}
	return id
}
