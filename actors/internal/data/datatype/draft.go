package datatype

import (
	"bytes"
	"slices"

	"github.com/troupekv/troupe/keyspace"
	"github.com/troupekv/troupe/plugins"
)

// Draft is a plugins.Entry outside any table: a value that is being loaded, a
// copy that is encoded outside its turn, or a missing key.
type Draft struct {
	key       []byte
	typ       string
	exists    bool
	packed    []byte
	object    plugins.Object
	expiresAt int64
}

// Missing returns a key that does not exist.
func Missing(key []byte) *Draft { return &Draft{key: key} }

// Detach copies a key out of its table. An object is not copied, so it must not change while the draft is in use.
func Detach(v plugins.Value) *Draft {
	return &Draft{
		key: bytes.Clone(v.Key()), typ: v.Type(), exists: true,
		packed: bytes.Clone(v.Bytes()), object: v.Object(), expiresAt: v.ExpiresAt(),
	}
}

// Reset makes the draft a missing key, and keeps its memory for the next value.
func (d *Draft) Reset(key []byte) {
	d.Delete()
	d.key = key
}

// PutInto makes an item of a table hold what the draft does. typ is the id of its type.
func (d *Draft) PutInto(item *keyspace.Item, typ uint8) {
	switch {
	case !d.exists:
		item.Delete()
	case d.object != nil:
		item.PutObject(typ, d.object, d.expiresAt)
	default:
		item.Put(typ, d.packed, d.expiresAt)
	}
}

func (d *Draft) Exists() bool           { return d.exists }
func (d *Draft) Key() []byte            { return d.key }
func (d *Draft) Object() plugins.Object { return d.object }
func (d *Draft) ExpiresAt() int64       { return d.expiresAt }
func (d *Draft) Label() string          { return d.Type() }
func (d *Draft) Encoding() string       { return "raw" }
func (d *Draft) Size() int              { return len(d.packed) }
func (d *Draft) Idle() (int64, bool)    { return 0, false }
func (d *Draft) Frequency() (int, bool) { return 0, false }

func (d *Draft) Type() string {
	if !d.exists {
		return ""
	}
	return d.typ
}

func (d *Draft) Bytes() []byte {
	if !d.exists || d.object != nil {
		return nil
	}
	return d.packed
}

func (d *Draft) SetBytes(value []byte) {
	d.exists, d.object, d.packed = true, nil, append(d.packed[:0], value...)
}

func (d *Draft) SetObject(value plugins.Object) { d.exists, d.object = true, value }

func (d *Draft) Put(value []byte, expiresAt int64) {
	d.SetBytes(value)
	d.expiresAt = expiresAt
}

func (d *Draft) Splice(offset, remove, insert int) []byte {
	if !d.exists {
		d.SetBytes(nil)
	}
	old, size := d.packed, len(d.packed)-remove+insert
	d.packed = slices.Grow(old, max(insert-remove, 0))[:size]
	copy(d.packed[offset+insert:], old[offset+remove:])
	return d.packed
}

func (d *Draft) Edit(offset, n int) []byte {
	old := len(d.Bytes())
	clear(d.Splice(old, 0, max(offset+n-old, 0))[old:])
	return d.packed
}

func (d *Draft) Delete()            { d.exists, d.object, d.expiresAt = false, nil, 0 }
func (d *Draft) SetExpiry(at int64) { d.expiresAt = at }

// Nobody follows a draft, and nothing evicts it.

func (d *Draft) Changed(plugins.EventClass, string)        {}
func (d *Draft) ChangedQuietly(plugins.EventClass, string) {}
func (d *Draft) SetIdle(int64)                             {}
func (d *Draft) SetFrequency(int)                          {}
