package wasm

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/packed"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

// entry is a module's copy of a key.
type entry struct {
	call *call
	// key is either an argument or keyCopy.
	key, keyCopy []byte
	// stored is the value as the node has it.
	stored []byte
	saved  rdb.Value
	// typ is that of the present value, and stores that of the next, whose name is storesName. None stands for the same.
	typ, stores abi.Type
	storesName  string
	value       packed.Draft
	expiresAt   int64
	events      []abi.Event

	writable, loaded bool
	// replaced tells that the value may differ from the stored one, and touched that anything may.
	replaced, touched bool
	// exposed tells that the handler has the Object, and may be changing it.
	exposed bool
}

// own returns the value's type if it is one of the plugin's.
func (e *entry) own() *ownType {
	if e.typ < abi.FirstOwn {
		return nil
	}
	return &e.call.guest.types[e.typ-abi.FirstOwn]
}

func (e *entry) Type() string {
	switch e.typ {
	case abi.None:
		return ""
	case abi.String:
		return abi.StringType
	case abi.Other:
		return string(e.stored)
	}
	return e.own().Name
}

func (e *entry) reset(key []byte, stored *abi.Stored) {
	e.key, e.stored, e.events = key, stored.Value, e.events[:0]
	e.typ, e.expiresAt, e.loaded, e.replaced, e.touched, e.exposed = stored.Type, stored.ExpiresAt, false, false, false, false
	e.value.Reset()
}

// load checks the key's type, and reads its value if the module knows that type.
func (e *entry) load(want abi.Type, name string) error {
	switch {
	case e.typ == abi.None:
		return nil
	case want != abi.None && want != e.typ, want == abi.Other && name != e.Type():
		return plugins.ErrWrongType
	case e.loaded || e.replaced:
	case e.typ == abi.String:
		e.value.SetBytes(e.stored)
	case e.typ != abi.Other:
		if err := e.loadOwn(e.own()); err != nil {
			return fmt.Errorf("the stored %s cannot be read: %w", e.Type(), err)
		}
	case want == abi.Other:
		return unsupported("reading a " + name + " other than by Invoke")
	}
	e.loaded = e.typ != abi.Other
	return nil
}

func (e *entry) loadOwn(typ *ownType) error {
	saved := &e.saved
	if err := saved.OpenBrief(e.stored, typ.Name); err != nil {
		return err
	}
	if saved.TypeVersion() > typ.Version {
		return fmt.Errorf("it has version %d, and this plugin reads up to %d", saved.TypeVersion(), typ.Version)
	}
	// As in a node, Load fills a missing key, and only the value comes of it.
	writable, touched, stores, expiresAt, events := e.writable, e.touched, e.stores, e.expiresAt, len(e.events)
	e.writable, e.stores, e.typ, e.expiresAt = true, typ.code, abi.None, 0
	saved.Fail(typ.Load(saved, e))
	e.writable, e.touched, e.stores, e.replaced, e.exposed = writable, touched, stores, false, false
	e.typ, e.expiresAt, e.events = typ.code, expiresAt, e.events[:events]
	return saved.Close()
}

func (e *entry) save(typ *ownType, out *rdb.Encoder) {
	writable := e.writable
	e.writable = false
	typ.Save(out, e)
	e.writable = writable
}

func (e *entry) hasChanged() bool { return e.touched || e.exposed }

// forgetExposure takes an Object for unchanged if it saves as what is stored.
func (e *entry) forgetExposure() {
	if e.exposed && !e.touched && bytes.Equal(e.payload(e.own()), e.stored) {
		e.exposed = false
	}
}

// payload returns what is stored of a value of the plugin's own type. It is valid until the next.
func (e *entry) payload(own *ownType) []byte {
	out := &e.call.encoder
	out.BeginBrief(own.Version)
	e.save(own, out)
	return out.EndBrief()
}

func (e *entry) appendChange(m abi.Message) abi.Message {
	c := abi.Change{Key: e.key, KeepsValue: !e.replaced, Events: e.events}
	if c.ExpiresAt = e.expiresAt; e.replaced {
		c.Type, c.Value = e.typ, e.value.Bytes()
	}
	if own := e.own(); own != nil && e.replaced {
		c.Value = e.payload(own)
	}
	return m.Change(&c)
}

func (e *entry) touch() {
	if !e.writable {
		panic(refusal{plugins.Error("ERR a key that was only read cannot be changed")})
	}
	e.touched = true
}

// replace precedes a change of the value.
func (e *entry) replace() {
	if e.touch(); e.stores != abi.None {
		e.typ = e.stores
	}
	if e.replaced = true; e.typ == abi.None || e.typ == abi.Other {
		panic(unsupported(fmt.Sprintf("storing the type %q other than by Invoke", cmp.Or(e.storesName, e.Type()))))
	}
}

func (e *entry) Object() plugins.Object {
	// It may be changed in place, and only saving it again would tell.
	if e.writable && e.value.Object() != nil {
		e.exposed, e.replaced = true, true
	}
	return e.value.Object()
}

func (e *entry) Bytes() []byte {
	if e.typ == abi.None || e.value.Object() != nil {
		return nil
	}
	return e.value.Bytes()
}

func (e *entry) SetBytes(value []byte) {
	e.replace()
	e.value.SetBytes(value)
}

func (e *entry) SetObject(value plugins.Object) {
	e.replace()
	e.value.SetObject(value)
}

func (e *entry) Put(value []byte, expiresAt int64) {
	e.SetBytes(value)
	e.expiresAt = expiresAt
}

func (e *entry) Splice(offset, remove, insert int) []byte {
	e.replace()
	return e.value.Splice(offset, remove, insert)
}

func (e *entry) Edit(offset, n int) []byte {
	e.replace()
	if old := len(e.value.Bytes()); offset+n > old {
		clear(e.value.Splice(old, 0, offset+n-old)[old:])
	}
	return e.value.Bytes()
}

func (e *entry) SetExpiry(at int64) {
	if e.Exists() {
		e.touch()
		e.expiresAt = at
	}
}

func (e *entry) Delete() {
	if e.Exists() {
		e.touch()
		e.typ, e.expiresAt, e.replaced = abi.None, 0, true
		e.value.SetBytes(nil)
	}
}

func (e *entry) Changed(class plugins.EventClass, event string) {
	if e.touch(); event != "" {
		e.events = append(e.events, abi.Event{Class: class, Name: event})
	}
}

func (e *entry) ChangedQuietly(class plugins.EventClass, event string) { e.Changed(class, event) }

func (e *entry) Exists() bool     { return e.typ != abi.None }
func (e *entry) Key() []byte      { return e.key }
func (e *entry) Label() string    { return e.Type() }
func (e *entry) ExpiresAt() int64 { return e.expiresAt }
func (e *entry) Encoding() string { return "raw" }
func (e *entry) Size() int        { return len(e.key) + len(e.stored) }

// Eviction is the node's business.

func (*entry) Idle() (int64, bool)    { return 0, false }
func (*entry) Frequency() (int, bool) { return 0, false }
func (*entry) SetIdle(int64)          { panic(unsupported("SetIdle")) }
func (*entry) SetFrequency(int)       { panic(unsupported("SetFrequency")) }
