package keyspace

import (
	"bytes"
	"slices"
)

// frozenBlock is how much is copied around an edit. Small, so that scattered edits of a bitmap cost little.
const frozenBlock = 256

// Frozen is a long packed value as it was at one moment. It shares the value's
// buffer, and gets a copy of each block that is edited before it has been read.
// Like an Item, it belongs to the slot's turn.
type Frozen struct {
	value []byte
	read  int
	// copies holds blocks by their offsets.
	copies map[int][]byte
	// next is the one that was made before it of the same buffer.
	next *Frozen
}

// Freeze returns the packed value as it is now, in constant time. It must be read to its end.
func (it *Item) Freeze() *Frozen {
	b := it.table.boxOf(it.current())
	if b == nil || b.value == nil {
		return &Frozen{value: bytes.Clone(it.Bytes())}
	}
	b.frozen = &Frozen{value: b.value, next: b.readers()}
	return b.frozen
}

// Len is the number of bytes that have yet to be read.
func (f *Frozen) Len() int { return len(f.value) - f.read }

// Read lends about n further bytes to visit, in one piece or several.
func (f *Frozen) Read(n int, visit func([]byte)) {
	size := frozenBlock
	if len(f.copies) == 0 {
		size *= max(n/frozenBlock, 1)
	}
	for ; n > 0 && f.Len() > 0; n -= size {
		piece, copied := f.copies[f.read]
		if copied {
			delete(f.copies, f.read)
		} else {
			piece = f.value[f.read:][:min(size, f.Len())]
		}
		visit(piece)
		f.read += len(piece)
	}
	if f.Len() == 0 {
		f.value, f.read, f.copies = nil, 0, nil
	}
}

// preserve copies the unread blocks that lie between two offsets.
func (f *Frozen) preserve(from, to int) {
	for at := max(from-from%frozenBlock, f.read); at < min(to, len(f.value)); at += frozenBlock {
		if f.copies == nil {
			f.copies = map[int][]byte{}
		}
		if f.copies[at] == nil {
			f.copies[at] = slices.Clone(f.value[at:min(at+frozenBlock, len(f.value))])
		}
	}
}

// readers returns the newest Frozen that still reads the box's buffer, or nil.
func (b *box) readers() *Frozen {
	for b.frozen != nil && b.frozen.Len() == 0 {
		b.frozen = b.frozen.next
	}
	return b.frozen
}
