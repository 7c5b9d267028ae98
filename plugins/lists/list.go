package lists

import (
	"encoding/binary"
	"math"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/change"
)

// end is one of a list's two ends.
type end bool

const (
	head end = false
	tail end = true
)

// limit bounds a packed list, and each chunk of a chain.
type limit struct{ count, bytes int }

// limitOf reads list-max-listpack-size: a number of elements, or from -1 to -5
// a size from 4 to 64 KiB.
func limitOf(setting int64) limit {
	if setting < 0 {
		return limit{count: math.MaxUint16, bytes: 2048 << min(-setting, 5)}
	}
	return limit{count: int(max(setting, 1)), bytes: 8192}
}

func (lim limit) admits(count, bytes int) bool { return count <= lim.count && bytes <= lim.bytes }

// A packed list is its count in countSize bytes, and then a run.
const countSize = 2

// list reads either form. A missing key reads as an empty list.
type list struct {
	packed run
	chain  *chain
}

func view(v plugins.Value) list {
	if data := v.Bytes(); len(data) > 0 {
		return list{packed: unpack(data)}
	}
	large, _ := v.Object().(*chain)
	return list{chain: large}
}

func unpack(data []byte) run {
	return run{data: data[countSize:], count: int(binary.LittleEndian.Uint16(data))}
}

func (l *list) len() int {
	if l.chain != nil {
		return l.chain.count
	}
	return l.packed.count
}

// cursor walks away from one end. Its user counts, and stops at the other.
type cursor struct {
	rest  []byte
	chunk *chunk
	from  end
}

// seek returns a cursor that has skipped fewer than len elements from one end.
func (l *list) seek(skip int, from end) cursor {
	c, elements, index := cursor{from: from}, l.packed, skip
	if from == tail {
		index = l.len() - 1 - skip
	}
	if l.chain != nil {
		c.chunk, index = l.chain.locate(index)
		elements = c.chunk.run()
	}
	if from == tail {
		c.rest = elements.data[:elements.offset(index+1)]
	} else {
		c.rest = elements.data[elements.offset(index):]
	}
	return c
}

func (c *cursor) next() (element []byte) {
	if len(c.rest) == 0 {
		c.chunk = c.chunk.following(c.from)
		c.rest = c.chunk.run().data
	}
	if c.from == tail {
		element, c.rest = cutLast(c.rest)
	} else {
		element, c.rest = cutFirst(c.rest)
	}
	return element
}

func (l *list) at(skip int, from end) []byte {
	c := l.seek(skip, from)
	return c.next()
}

// editor changes a list. After removing elements, call settle.
type editor struct {
	list
	entry plugins.Entry
	limit limit
}

func (e *editor) push(to end, element []byte) {
	if to == head {
		e.insert(0, element)
	} else {
		e.insert(e.len(), element)
	}
}

// insert puts an element, which must not be a slice of the list, before index.
func (e *editor) insert(index int, element []byte) {
	size := encodedSize(element)
	if e.chain == nil && !e.limit.admits(e.packed.count+1, len(e.packed.data)+size) {
		e.expand()
	}
	switch {
	case e.chain != nil:
		e.chain.insert(index, element, e.limit)
	case e.packed.count == 0:
		e.recount(e.entry.Splice(0, 0, countSize+size), 1)
		encode(e.packed.data, element)
	default:
		at := e.packed.offset(index)
		e.recount(e.entry.Splice(countSize+at, 0, size), e.packed.count+1)
		encode(e.packed.data[at:at+size], element)
	}
}

func (e *editor) recount(data []byte, count int) {
	binary.LittleEndian.PutUint16(data, uint16(count))
	e.packed = run{data: data[countSize:], count: count}
}

func (e *editor) expand() {
	large := &chain{}
	if e.packed.count > 0 {
		large.extend(large.link(nil), e.packed, e.limit)
	}
	e.list = list{chain: large}
	e.entry.SetObject(large)
}

// drop removes n elements at one end.
func (e *editor) drop(from end, n int) {
	if from == head {
		e.remove(0, n)
	} else {
		e.remove(e.len()-n, n)
	}
}

func (e *editor) remove(index, n int) {
	switch {
	case n == 0:
	case n == e.len():
		e.list = list{} // settle deletes the key.
	case e.chain != nil:
		e.chain.remove(index, n)
	default:
		from, to := e.packed.offset(index), e.packed.offset(index+n)
		e.recount(e.entry.Splice(countSize+from, to-from, 0), e.packed.count-n)
	}
}

func (e *editor) replace(index int, element []byte) {
	if len(e.at(index, head)) != len(element) {
		e.insert(index, element)
		e.remove(index+1, 1)
		return
	}
	if e.chain == nil {
		e.packed = unpack(e.entry.Splice(0, 0, 0))
		copy(e.at(index, head), element)
		return
	}
	c, index := e.chain.locate(index)
	c.own()
	old, _ := cutFirst(c.run().data[c.run().offset(index):])
	copy(old, element)
}

// removeCopies deletes up to most copies of element, and returns how many.
func (e *editor) removeCopies(element []byte, most int, from end) int {
	before := e.len()
	if e.chain != nil {
		e.chain.removeCopies(element, most, from, e.limit)
	} else if e.packed.matches(element) > 0 {
		all := unpack(e.entry.Splice(0, 0, 0))
		kept := all.without(element, most, from)
		e.recount(e.entry.Splice(countSize+len(kept.data), len(all.data)-len(kept.data), 0), kept.count)
	}
	return before - e.len()
}

// settle reports a removal, deletes an empty list, and packs one that has shrunk
// to half the limit: any sooner, and a list at the limit would keep changing form.
func (e *editor) settle(event string) {
	e.entry.Changed(plugins.EventList, event)
	switch {
	case e.len() == 0:
		change.Delete(e.entry)
	case e.chain != nil && e.limit.admits(2*e.chain.count, 2*e.chain.bytes):
		e.entry.SetBytes(e.chain.pack())
		e.list = view(e.entry)
	}
}

func (l *chain) pack() []byte {
	data := binary.LittleEndian.AppendUint16(make([]byte, 0, countSize+l.bytes), uint16(l.count))
	for c := l.first; c != nil; c = c.next {
		data = append(data, c.run().data...)
	}
	return data
}
