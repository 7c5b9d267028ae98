package wasm

import (
	"fmt"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/packed"
	"github.com/troupekv/troupe/plugins/wasm/abi"
)

// entry is a module's copy of a key.
type entry struct {
	call   *call
	key    []byte
	stored abi.Stored
	saved  rdb.Value
	// typ is that of the present value, or empty, and stores that of the next.
	typ, stores string
	value       packed.Draft
	expiresAt   int64
	events      []abi.Event

	writable, loaded bool
	// replaced tells that the value may differ from the stored one, and touched that anything may.
	replaced, touched bool
}

func (g *guest) typeNamed(name string) *plugins.Type {
	for i := range g.types {
		if g.types[i].Name == name {
			return &g.types[i]
		}
	}
	return nil
}

func (e *entry) reset(key []byte, stored abi.Stored) {
	if e.typ != string(stored.Type) {
		e.typ = string(stored.Type)
	}
	e.key, e.stored, e.expiresAt, e.events = append(e.key[:0], key...), stored, stored.ExpiresAt, e.events[:0]
	e.loaded, e.replaced, e.touched = false, false, false
	e.value.SetBytes(nil)
}

// load checks the key's type, and reads its value if the module knows that type.
func (e *entry) load(want string) error {
	own := e.call.guest.typeNamed(e.typ)
	switch {
	case e.typ == "":
		return nil
	case want != plugins.Any && want != e.typ:
		return plugins.ErrWrongType
	case e.loaded || e.replaced:
	case e.typ == abi.StringType:
		e.value.SetBytes(e.stored.Value)
	case own != nil:
		if err := e.loadOwn(own); err != nil {
			return fmt.Errorf("the stored %s cannot be read: %w", e.typ, err)
		}
	case want != plugins.Any:
		return unsupported("reading a " + want + " other than by Invoke")
	}
	e.loaded = e.loaded || own != nil || e.typ == abi.StringType
	return nil
}

func (e *entry) loadOwn(typ *plugins.Type) error {
	saved := &e.saved
	if err := saved.Open(e.stored.Value); err != nil {
		return err
	}
	if saved.TypeVersion() > typ.Version {
		return fmt.Errorf("it has version %d, and this plugin reads up to %d", saved.TypeVersion(), typ.Version)
	}
	writable, touched := e.writable, e.touched
	e.writable, e.stores = true, e.typ
	saved.Fail(typ.Load(saved, e))
	e.writable, e.touched, e.replaced = writable, touched, false
	return saved.Close()
}

// save returns the DUMP payload of a value of the module's own type. It is valid until the next.
func (e *entry) save() []byte {
	c, typ, writable := e.call, e.call.guest.typeNamed(e.typ), e.writable
	if c.encoder == nil {
		c.encoder = rdb.NewEncoder(nil, rdb.Version10)
	}
	out := c.encoder
	out.Reset(out.Buffered()[:0])
	out.TypeVersion, e.writable = typ.Version, false
	out.BeginPayload(rdb.Module, typ.Name)
	typ.Save(out, e)
	out.EndValue()
	_ = out.Seal() // It has no writer that could fail.
	e.writable = writable
	return out.Buffered()
}

func (e *entry) hasChanged() bool { return e.touched }

func (e *entry) change() abi.Change {
	c := abi.Change{Key: e.key, KeepsValue: !e.replaced, Events: e.events}
	if c.ExpiresAt = e.expiresAt; c.KeepsValue || e.typ == "" {
		return c
	}
	if c.Type, c.Value = append(e.call.Scratch(0), e.typ...), e.value.Bytes(); e.typ != abi.StringType {
		c.Value = e.save()
	}
	e.call.scratch = c.Type
	return c
}

func (e *entry) touch() {
	if !e.writable {
		panic(refusal{plugins.Error("ERR a key that was only read cannot be changed")})
	}
	e.touched = true
}

// replace precedes a change of the value.
func (e *entry) replace() {
	if e.touch(); e.stores != plugins.Any {
		e.typ = e.stores
	}
	if e.replaced = true; e.typ != abi.StringType && e.call.guest.typeNamed(e.typ) == nil {
		panic(unsupported(fmt.Sprintf("storing the type %q other than by Invoke", e.typ)))
	}
}

func (e *entry) Object() plugins.Object {
	// It may be changed in place, and only saving it again would tell.
	if e.writable && e.value.Object() != nil {
		e.touched, e.replaced = true, true
	}
	return e.value.Object()
}

func (e *entry) Bytes() []byte {
	if e.typ == "" || e.value.Object() != nil {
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
	old := len(e.Bytes())
	clear(e.Splice(old, 0, max(offset+n-old, 0))[old:])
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
		e.typ, e.expiresAt, e.replaced = "", 0, true
		e.value.SetBytes(nil)
	}
}

func (e *entry) Changed(class plugins.EventClass, event string) {
	if e.touch(); event != "" {
		e.events = append(e.events, abi.Event{Class: class, Name: event})
	}
}

func (e *entry) ChangedQuietly(class plugins.EventClass, event string) { e.Changed(class, event) }

func (e *entry) Exists() bool     { return e.typ != "" }
func (e *entry) Key() []byte      { return e.key }
func (e *entry) Type() string     { return e.typ }
func (e *entry) Label() string    { return e.typ }
func (e *entry) ExpiresAt() int64 { return e.expiresAt }
func (e *entry) Encoding() string { return "raw" }
func (e *entry) Size() int        { return len(e.key) + len(e.stored.Value) }

// Eviction is the node's business.

func (*entry) Idle() (int64, bool)    { return 0, false }
func (*entry) Frequency() (int, bool) { return 0, false }
func (*entry) SetIdle(int64)          { panic(unsupported("SetIdle")) }
func (*entry) SetFrequency(int)       { panic(unsupported("SetFrequency")) }
