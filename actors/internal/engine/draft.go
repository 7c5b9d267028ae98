package engine

import (
	"slices"

	"github.com/troupekv/troupe/plugins"
)

// draft is a plugins.Entry outside any table: a value that is being loaded, a
// copy that is encoded outside its turn, or a missing key.
type draft struct {
	key       []byte
	typ       string
	exists    bool
	packed    []byte
	object    plugins.Object
	expiresAt int64
}

func (d *draft) Exists() bool           { return d.exists }
func (d *draft) Key() []byte            { return d.key }
func (d *draft) Object() plugins.Object { return d.object }
func (d *draft) ExpiresAt() int64       { return d.expiresAt }
func (d *draft) Encoding() string       { return "raw" }
func (d *draft) Size() int              { return len(d.packed) }
func (d *draft) Idle() (int64, bool)    { return 0, false }
func (d *draft) Frequency() (int, bool) { return 0, false }

func (d *draft) Type() string {
	if !d.exists {
		return ""
	}
	return d.typ
}

func (d *draft) Bytes() []byte {
	if !d.exists || d.object != nil {
		return nil
	}
	return d.packed
}

func (d *draft) SetBytes(value []byte) {
	d.exists, d.object, d.packed = true, nil, append(d.packed[:0], value...)
}

func (d *draft) SetObject(value plugins.Object) { d.exists, d.object = true, value }

func (d *draft) Put(value []byte, expiresAt int64) {
	d.SetBytes(value)
	d.expiresAt = expiresAt
}

func (d *draft) Splice(offset, remove, insert int) []byte {
	if !d.exists {
		d.SetBytes(nil)
	}
	old, size := d.packed, len(d.packed)-remove+insert
	d.packed = slices.Grow(old, max(insert-remove, 0))[:size]
	copy(d.packed[offset+insert:], old[offset+remove:])
	return d.packed
}

func (d *draft) Edit(offset, n int) []byte {
	old := len(d.Bytes())
	clear(d.Splice(old, 0, max(offset+n-old, 0))[old:])
	return d.packed
}

func (d *draft) Delete()            { d.exists, d.object, d.expiresAt = false, nil, 0 }
func (d *draft) SetExpiry(at int64) { d.expiresAt = at }

// storeIn gives an entry the draft's value and expiry.
func (d *draft) storeIn(e plugins.Entry) {
	if d.object != nil {
		e.SetObject(d.object)
		e.SetExpiry(d.expiresAt)
	} else {
		e.Put(d.packed, d.expiresAt)
	}
}

// Nobody follows a draft, and nothing evicts it.

func (d *draft) Changed(plugins.EventClass, string)        {}
func (d *draft) ChangedQuietly(plugins.EventClass, string) {}
func (d *draft) SetIdle(int64)                             {}
func (d *draft) SetFrequency(int)                          {}
