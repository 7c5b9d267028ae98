package lists

import "github.com/troupekv/troupe/keyspace"

// chain is the form of a large list: linked chunks, none of them empty. An
// element too large for any chunk has one to itself.
type chain struct {
	first, last *chunk
	count       int
	bytes       int // of the encoded elements
	held        int // by the chunks, spare room included
}

// Size implements plugins.Object.
func (l *chain) Size() int { return chunkOverhead + l.held }

// locate returns the chunk that holds an element, and the element's index there.
func (l *chain) locate(index int) (*chunk, int) {
	if index < l.count/2 {
		c := l.first
		for ; index >= c.count; c = c.next {
			index -= c.count
		}
		return c, index
	}
	c := l.last
	for index -= l.count - c.count; index < 0; index += c.count {
		c = c.prev
	}
	return c, index
}

// insert puts an element before the one at index, which may be count.
func (l *chain) insert(index int, element []byte, lim limit) {
	c, size := l.last, encodedSize(element)
	switch {
	case c == nil:
		c = l.link(nil)
	case index == l.count:
		index = c.count
	default:
		c, index = l.locate(index)
	}
	if c.count > 0 && !lim.admits(c.count+1, c.size()+size) {
		c, index = l.vacancy(c, index, size, lim)
	}
	encode(l.open(c, c.run().offset(index), size, 1, lim), element)
}

// vacancy finds another place for an element that does not fit into c at index.
func (l *chain) vacancy(c *chunk, index, size int, lim limit) (*chunk, int) {
	fits := func(c *chunk) bool { return c != nil && lim.admits(c.count+1, c.size()+size) }
	if index > 0 && index < c.count {
		l.split(c, index, lim)
	}
	before, after := c, c.next
	if index == 0 {
		before, after = c.prev, c
	}
	switch {
	case fits(before):
		return before, before.count
	case fits(after):
		return after, 0
	}
	return l.link(before), 0
}

// split moves the elements from index on into a new chunk.
func (l *chain) split(c *chunk, index int, lim limit) {
	at := c.run().offset(index)
	moved := run{data: c.run().data[at:], count: c.count - index}
	l.extend(l.link(c), moved, lim)
	l.cut(c, at, c.size(), moved.count)
}

// remove deletes n elements, starting at index.
func (l *chain) remove(index, n int) {
	for c, index := l.locate(index); n > 0; index = 0 {
		here, next, elements := min(n, c.count-index), c.next, c.run()
		l.cut(c, elements.offset(index), elements.offset(index+here), here)
		c, n = next, n-here
	}
}

// removeCopies deletes up to most copies of element nearest to one end.
func (l *chain) removeCopies(element []byte, most int, from end, lim limit) {
	c := l.first
	if from == tail {
		c = l.last
	}
	for c != nil && most > 0 {
		following := c.following(from)
		kept := c.run()
		if !c.shared || kept.matches(element) > 0 {
			c.own()
			kept = c.run().without(element, most, from)
		}
		removed := c.count - kept.count
		most -= removed
		l.cut(c, len(kept.data), c.size(), removed)
		// Only chunks already searched are merged, so following stays in the chain.
		if kept.count > 0 && from == head {
			l.merge(c.prev, c, lim)
		} else if kept.count > 0 {
			l.merge(c, c.next, lim)
		}
		c = following
	}
}

// following is the next chunk on a walk that began at the given end.
func (c *chunk) following(from end) *chunk {
	if from == tail {
		return c.prev
	}
	return c.next
}

// merge joins two neighbours if they fit into one chunk.
func (l *chain) merge(left, right *chunk, lim limit) {
	if left != nil && right != nil && lim.admits(left.count+right.count, left.size()+right.size()) {
		l.extend(left, right.run(), lim)
		l.cut(right, 0, right.size(), right.count)
	}
}

func (l *chain) extend(c *chunk, elements run, lim limit) {
	copy(l.open(c, c.size(), len(elements.data), elements.count, lim), elements.data)
}

// open makes a gap in c for count elements, and keeps the totals.
func (l *chain) open(c *chunk, at, size, count int, lim limit) []byte {
	l.held -= cap(c.buf)
	gap := c.open(at, size, lim.bytes)
	l.held += cap(c.buf)
	c.count += count
	l.count += count
	l.bytes += size
	return gap
}

// cut removes count elements from c, and c itself if they were its last.
func (l *chain) cut(c *chunk, from, to, count int) {
	c.cut(from, to)
	c.count -= count
	l.count -= count
	l.bytes -= to - from
	if c.count == 0 {
		l.join(c.prev, c.next)
		l.held -= chunkOverhead + cap(c.buf)
	}
}

// link adds an empty chunk after prev, or first if prev is nil.
func (l *chain) link(prev *chunk) *chunk {
	c, next := &chunk{}, l.first
	if prev != nil {
		next = prev.next
	}
	l.join(prev, c)
	l.join(c, next)
	l.held += chunkOverhead
	return c
}

func (l *chain) join(left, right *chunk) {
	if left == nil {
		l.first = right
	} else {
		left.next = right
	}
	if right == nil {
		l.last = left
	} else {
		right.prev = left
	}
}

// prefetchEnd returns the Prefetch of a command that works at an end. It loads the chunk there, and then its edge.
func prefetchEnd(at end) func(keyspace.Object, [][]byte, int) {
	return func(object keyspace.Object, _ [][]byte, step int) {
		l, ok := object.(*chain)
		if !ok || l.first == nil {
			return
		}
		c := l.first
		if at == tail {
			c = l.last
		}
		switch {
		case step == 0:
			keyspace.PrefetchAt(c)
		case at == tail:
			keyspace.PrefetchAt(&c.buf[len(c.buf)-1])
		default:
			keyspace.PrefetchAt(&c.buf[max(c.start-1, 0)])
		}
	}
}
