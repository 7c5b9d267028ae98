// Package datatype holds the data types that a node's plugins declare, and
// saves, loads and copies their values outside any slot.
package datatype

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

const maxTypes = 64

// ErrEmptyValue is for a stored collection without elements.
var ErrEmptyValue = errors.New("the value is empty")

// Table holds the data types of a node's plugins. Add belongs to the node's start.
type Table struct {
	// Libraries stores functions. It is nil without a plugin for them.
	Libraries plugins.Libraries

	all    []plugins.Type
	owners []owner
}

type owner struct {
	plugin  string
	guarded bool
}

// GuardedPlugin returns the name of a type's plugin, unless that is Unguarded.
func (t *Table) GuardedPlugin(id uint8) string {
	if t.owners[id].guarded {
		return t.owners[id].plugin
	}
	return ""
}

// Add registers a plugin's types. It fails if a name or one of Redis's kinds is taken.
func (t *Table) Add(manifest *plugins.Manifest) error {
	plugin := manifest.Name
	for _, typ := range manifest.Types {
		taken := slices.IndexFunc(t.all, func(other plugins.Type) bool {
			return other.Name == typ.Name || other.Kind == typ.Kind && typ.Kind != rdb.Module
		})
		switch {
		case typ.Name == "" || typ.Save == nil || typ.Load == nil:
			return fmt.Errorf("plugin %s: type %q needs a name, Save and Load", plugin, typ.Name)
		case typ.Version < 0 || typ.Version > rdb.MaxTypeVersion:
			return fmt.Errorf("plugin %s: the version of type %s is not between 0 and %d", plugin, typ.Name, rdb.MaxTypeVersion)
		case taken >= 0:
			return fmt.Errorf("plugin %s: type %s has the name or the kind of type %s of plugin %s",
				plugin, typ.Name, t.all[taken].Name, t.owners[taken].plugin)
		case len(t.all) == maxTypes:
			return fmt.Errorf("plugin %s: type %s is one more than the %d that a node can hold", plugin, typ.Name, maxTypes)
		}
		t.all, t.owners = append(t.all, typ), append(t.owners, owner{plugin, !manifest.Unguarded})
	}
	return nil
}

// At returns the type with the given id.
func (t *Table) At(id uint8) *plugins.Type { return &t.all[id] }

// Named returns the id of a type.
func (t *Table) Named(name string) (uint8, bool) {
	for id := range t.all {
		if t.all[id].Name == name {
			return uint8(id), true
		}
	}
	return 0, false
}

// HasLabel reports whether TYPE may answer with a name.
func (t *Table) HasLabel(name string) bool {
	return slices.ContainsFunc(t.all, func(typ plugins.Type) bool { return typ.Name == name || typ.HasLabel != nil && typ.HasLabel(name) })
}

// MissingTypeError is data that none of the node's plugins can hold.
type MissingTypeError struct{ Name string }

func (e MissingTypeError) Error() string {
	return fmt.Sprintf("this node has no plugin for the type %q", e.Name)
}

// Load reads a stored value into d, and returns its type.
func (t *Table) Load(value *rdb.Value, d *Draft) (id uint8, err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("its plugin panicked while loading it: %v", reason)
		}
	}()
	id, known := t.Of(value)
	if !known {
		return 0, MissingTypeError{value.TypeName()}
	}
	if typ := &t.all[id]; value.TypeVersion() > typ.Version {
		return 0, fmt.Errorf("it has version %d of the type %q, and this node's plugin reads up to %d", value.TypeVersion(), typ.Name, typ.Version)
	}
	d.typ = t.all[id].Name
	value.Fail(t.all[id].Load(value, d))
	if err = value.Close(); err == nil && !d.exists {
		err = ErrEmptyValue
	}
	return id, err
}

// Of returns the type of a stored value.
func (t *Table) Of(value *rdb.Value) (id uint8, known bool) {
	for id := range t.all {
		if typ := &t.all[id]; typ.Kind == value.Kind() && (typ.Kind != rdb.Module || typ.Name == value.TypeName()) {
			return uint8(id), true
		}
	}
	return 0, false
}

// KindOf returns the shape in which a value of a type is written.
func KindOf(typ *plugins.Type, object plugins.Object) rdb.Kind {
	if timed, ok := object.(plugins.Timed); ok && typ.Kind == rdb.Hash && timed.NextExpiry() != 0 {
		return rdb.TimedHash
	}
	if stream, ok := object.(plugins.Extended); ok && typ.Kind == rdb.Stream && stream.IsExtended() {
		return rdb.ExtendedStream
	}
	return typ.Kind
}

// Fits returns why a value of one of these types cannot be dumped in a format, or nil.
func (t *Table) Fits(value plugins.Value, format rdb.Format) error {
	id, _ := t.Named(value.Type())
	if err := format.Holds(KindOf(&t.all[id], value.Object())); err != nil {
		return fmt.Errorf("key %.200q: %w", value.Key(), err)
	}
	return nil
}

// Dump serializes a value that fits the format as DUMP does, in the oldest version that holds all of it.
func (t *Table) Dump(value plugins.Value, format rdb.Format) []byte {
	id, _ := t.Named(value.Type())
	typ, version := &t.all[id], rdb.Version10
	kind := KindOf(typ, value.Object())
	switch kind {
	case rdb.Stream:
		version = format.Usual
	case rdb.TimedHash:
		version = format.Timed
	case rdb.ExtendedStream:
		version = rdb.Version14
	}
	out := rdb.NewEncoder(nil, version)
	out.TypeVersion = typ.Version
	out.BeginPayload(kind, typ.Name)
	typ.Save(out, value)
	out.EndValue()
	_ = out.Seal() // It has no writer that could fail.
	return out.Buffered()
}

// Reopen returns a value as a file would hold it.
func (t *Table) Reopen(value plugins.Value) (*rdb.Value, error) {
	return rdb.OpenPayload(t.Dump(value, rdb.Own()))
}

// Clone returns a copy of a key, with its expiry, that shares nothing with it.
func (t *Table) Clone(value plugins.Value) (d *Draft, err error) {
	d = &Draft{key: bytes.Clone(value.Key()), typ: value.Type()}
	if !value.Exists() {
		return d, nil
	}
	switch object := value.Object().(type) {
	case nil:
		d.SetBytes(value.Bytes())
	case plugins.Cloner:
		d.SetObject(object.Clone())
	default:
		var saved *rdb.Value
		if saved, err = t.Reopen(value); err == nil {
			_, err = t.Load(saved, d)
		}
	}
	d.expiresAt = value.ExpiresAt()
	return d, err
}

// EncodingOf is what OBJECT ENCODING answers for a value of a type.
func EncodingOf(typ *plugins.Type, value plugins.Value) string {
	if typ.Encoding == nil {
		return "raw"
	}
	return typ.Encoding(value)
}

// LibrarySources returns the code of every library, if the node has any.
func (t *Table) LibrarySources() [][]byte {
	if t.Libraries == nil {
		return nil
	}
	return t.Libraries.Sources()
}
