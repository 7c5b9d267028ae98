package keyspace

import "github.com/troupekv/troupe/keyspace/internal/slab"

// Item is a handle on one key of a table, present or not. Table.Seek sets it
// up; it can be reused, and several may be open at once, even on the same key.
//
// Slices that it returns point into the store. They are valid until the key is
// changed or the turn ends. Apart from Put and PutObject, methods that write do
// nothing to a missing key, and those that read return zero.
type Item struct {
	table   *Table
	key     []byte
	record  record // nil if the key is missing
	ref     slab.Ref
	version uint64
	hash    uint32
	keyCopy []byte // holds key once the record that it pointed into is gone
}

func (it *Item) find() {
	it.ref, it.record = it.table.lookup(it.key, it.hash)
	it.version = it.table.version
}

// current returns the key's record, looking again if the table has changed.
func (it *Item) current() record {
	if it.version != it.table.version {
		it.find()
	}
	return it.record
}

func (it *Item) header() header {
	if r := it.current(); r != nil {
		return r.header()
	}
	return 0
}

func (it *Item) set(f field, value uint32) {
	if r := it.current(); r != nil {
		r.setHeader(r.header().with(f, value))
	}
}

// Exists reports whether the key is in the table, expired or not.
func (it *Item) Exists() bool { return it.current() != nil }

// Key returns the key, also after Delete.
func (it *Item) Key() []byte { return it.key }

// Hash returns the key's hash.
func (it *Item) Hash() uint32 { return it.hash }

// Type returns the type given to Put or PutObject, which is below 64.
func (it *Item) Type() uint8 { return uint8(it.header().get(typeField())) }

// Bytes returns the packed value, or nil if the value is an Object.
func (it *Item) Bytes() []byte {
	r := it.current()
	if r == nil {
		return nil
	}
	if b := it.table.boxOf(r); b != nil {
		return b.value[:len(b.value):len(b.value)]
	}
	return r.value()
}

// Object returns the value, or nil if it is packed.
func (it *Item) Object() Object {
	if b := it.table.boxOf(it.current()); b != nil {
		return b.object
	}
	return nil
}

// ExpiresAt returns the key's expiry in Unix milliseconds, or 0 if it has none.
func (it *Item) ExpiresAt() int64 {
	if r := it.current(); r != nil {
		return r.expiresAt()
	}
	return 0
}

// Size returns the bytes that the key, its value and its entry occupy.
func (it *Item) Size() int {
	r := it.current()
	if r == nil {
		return 0
	}
	size := entrySize + r.header().blockSize()
	if b := it.table.boxOf(r); b != nil {
		size += b.size
	}
	return size
}

// Marks returns four bits that the caller keeps with the key. They start at
// zero and last until it is deleted.
func (it *Item) Marks() uint8 { return uint8(it.header().get(marksField())) }

// SetMarks stores the low four bits of marks.
func (it *Item) SetMarks(marks uint8) { it.set(marksField(), uint32(marks)) }

// Access returns 24 bits that the caller keeps with the key to track its use.
// They start at zero and last until it is deleted.
func (it *Item) Access() uint32 { return it.header().get(accessField()) }

// SetAccess stores the low 24 bits of access.
func (it *Item) SetAccess(access uint32) { it.set(accessField(), access) }
