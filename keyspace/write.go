package keyspace

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/troupekv/troupe/keyspace/internal/slab"
)

// Put stores a copy of value, which may be part of the old value. expiresAt is
// in Unix milliseconds, or 0 for no expiry.
func (it *Item) Put(typ uint8, value []byte, expiresAt int64) {
	h := it.header().with(typeField(), uint32(typ))
	if fitsInline(len(it.key), len(value)) {
		it.writeInline(h, expiresAt, value, 0, nil)
		return
	}
	// A shorter value gets a new buffer sooner than in Splice: it is not growing.
	b := it.table.boxOf(it.record)
	if b != nil && len(value) <= cap(b.value) && len(value) >= cap(b.value)/4*3 && b.readers() == nil {
		it.writeBoxed(h, expiresAt, append(b.value[:0], value...), nil)
	} else {
		it.writeBoxed(h, expiresAt, append([]byte{}, value...), nil)
	}
}

// Adopt is Put for a value too long for a record, which it keeps in place of a copy.
func (it *Item) Adopt(typ uint8, value []byte, expiresAt int64) {
	it.writeBoxed(it.header().with(typeField(), uint32(typ)), expiresAt, value, nil)
}

// PutObject stores obj as the value. Call Remeasure after each change to it.
func (it *Item) PutObject(typ uint8, obj Object, expiresAt int64) {
	it.writeBoxed(it.header().with(typeField(), uint32(typ)), expiresAt, nil, obj)
}

// Take stores the value and the expiry of another key, which must exist, and
// deletes that key. A large value changes hands without being copied.
func (it *Item) Take(from *Item) {
	typ, expiresAt := from.Type(), from.ExpiresAt()
	if b := from.table.boxOf(from.record); b != nil && (b.object != nil || !fitsInline(len(it.key), len(b.value))) {
		it.writeBoxed(it.header().with(typeField(), uint32(typ)), expiresAt, b.value, b.object)
		it.table.boxOf(it.record).frozen = b.frozen
	} else {
		it.Put(typ, from.Bytes(), expiresAt)
	}
	from.Delete()
}

// Remeasure counts the key's Object again.
func (it *Item) Remeasure() {
	if b := it.table.boxOf(it.current()); b != nil {
		it.table.measure(b)
		it.retime(b)
	}
}

// Splice replaces remove bytes at offset of a packed value with insert zero
// bytes. It returns the whole value, for the caller to write in. Growing a
// value at its end takes amortized constant time.
func (it *Item) Splice(offset, remove, insert int) []byte {
	if !it.Exists() {
		return nil
	}
	old, h := it.Bytes(), it.record.header()
	head, tail := old[:offset], old[offset+remove:]
	size := len(head) + insert + len(tail)
	if fitsInline(len(it.key), size) {
		it.writeInline(h, it.record.expiresAt(), head, insert, tail)
		return it.record.value()
	}
	var value []byte
	if b := it.table.boxOf(it.record); b != nil && b.suits(size) && b.readers() == nil {
		value = b.value[:size]
		assemble(value, head, insert, tail)
	} else {
		value = slices.Grow([]byte{}, max(size, min(size, len(old))/4*5))[:size]
		copy(value, head)
		copy(value[offset+insert:], tail)
	}
	it.writeBoxed(h, it.record.expiresAt(), value, nil)
	return value[:size:size]
}

// Edit returns the whole packed value, for the caller to write in the n bytes at
// offset and nowhere else. A value that is too short is padded with zeros first.
// Unlike Splice, it copies no more than those bytes of a value that is frozen.
func (it *Item) Edit(offset, n int) []byte {
	old := len(it.Bytes())
	size := max(old, offset+n)
	b := it.table.boxOf(it.record)
	if b == nil || b.frozen == nil || size > cap(b.value) {
		return it.Splice(old, 0, size-old)
	}
	for f := b.readers(); f != nil; f = f.next {
		f.preserve(offset, offset+n)
	}
	b.value = b.value[:size]
	clear(b.value[old:])
	return b.value[:size:size]
}

// SetExpiry sets the key's expiry in Unix milliseconds; 0 removes it.
func (it *Item) SetExpiry(at int64) {
	r := it.current()
	if r == nil {
		return
	}
	h := r.header()
	it.write(h.shaped(len(r.key()), len(r.value()), at != 0, h.boxed()), at, r.value(), 0, nil)
}

// Delete removes the key.
func (it *Item) Delete() {
	r := it.current()
	if r == nil {
		return
	}
	t := it.table
	t.unlink(it.hash, it.ref)
	if r.header().boxed() {
		t.dropBox(r.boxIndex())
	}
	t.account(-r.header().blockSize())
	it.freeRecord()
	it.ref, it.record, it.version = 0, nil, t.version
}

func (it *Item) writeInline(h header, expiresAt int64, head []byte, gap int, tail []byte) {
	if h.boxed() {
		it.table.dropBox(it.record.boxIndex())
	}
	h = h.shaped(len(it.key), len(head)+gap+len(tail), expiresAt != 0, false)
	it.write(h, expiresAt, head, gap, tail)
}

func (it *Item) writeBoxed(h header, expiresAt int64, value []byte, obj Object) {
	t := it.table
	var index [boxIndexSize]byte
	b := t.boxOf(it.record)
	if b != nil {
		copy(index[:], it.record.value())
	} else {
		b = new(box)
		if len(it.key) > maxInlineKey {
			b.key = new(bytes.Clone(it.key))
		}
		binary.LittleEndian.PutUint32(index[:], t.addBox(b))
	}
	b.value, b.object, b.frozen = value, obj, nil
	t.measure(b)
	it.retime(b)
	it.write(h.shaped(len(it.key)-len(b.longKey()), boxIndexSize, expiresAt != 0, true), expiresAt, index[:], 0, nil)
}

// write makes the key's record one with header h, whose value is head, gap
// zeros and tail. It stays in place if the key does and the block's size suits.
func (it *Item) write(h header, expiresAt int64, head []byte, gap int, tail []byte) {
	if r := it.record; r != nil && r.header().volatile() == h.volatile() && r.header().blockSize() == h.blockSize() {
		assemble(r[h.valueStart():h.end()], head, gap, tail)
		r.setHeader(h)
	} else {
		it.rewrite(h, head, gap, tail)
	}
	if h.volatile() {
		binary.LittleEndian.PutUint64(it.record[headerSize:], uint64(expiresAt))
		it.table.noteExpiry(it.hash, expiresAt)
	}
}

// rewrite is write into a new block.
func (it *Item) rewrite(h header, head []byte, gap int, tail []byte) {
	t := it.table
	ref := t.heap.Alloc(t.shard.index, h.end())
	r := record(t.heap.At(ref))
	r.setHeader(h)
	copy(r.key(), it.key)
	assemble(r.value(), head, gap, tail)

	e, growth := makeEntry(it.hash, h.volatile(), ref), h.blockSize()
	if it.record == nil {
		t.link(e)
	} else {
		t.relink(it.ref, e)
		growth -= it.record.header().blockSize()
		it.freeRecord()
	}
	t.account(growth)
	it.ref, it.record, it.version = ref, r, t.version
}

// freeRecord frees the item's record, first saving the key if it points there.
func (it *Item) freeRecord() {
	if stored := it.record.key(); len(stored) > 0 && &stored[0] == &it.key[0] {
		it.keyCopy = append(it.keyCopy[:0], stored...)
		it.key = it.keyCopy
	}
	it.table.heap.Free(it.ref)
}

// assemble fills value with head, gap zeros and tail, either of which may
// already lie in value.
func assemble(value, head []byte, gap int, tail []byte) {
	if len(head) > 0 && &value[0] != &head[0] {
		copy(value, head)
	}
	if len(value) > len(head) {
		copy(value[len(head)+gap:], tail)
		clear(value[len(head):][:gap])
	}
}

// pointAt sets the item up for the key of an entry.
func (it *Item) pointAt(t *Table, hash uint32, ref slab.Ref) {
	it.table, it.hash, it.ref, it.version = t, hash, ref, t.version
	it.record = t.heap.At(ref)
	it.key = t.keyOf(it.record)
}
