package streams

import (
	"iter"
	"slices"
)

// stream is a log of entries in order of id, and the groups that consume it.
type stream struct {
	nodes  index[*node] // by base id
	groups roster[*group]
	// producers is nil until a command needs it.
	producers *producers
	length    int64
	added     int64 // the number of entries ever added

	first      id // of the oldest entry, or zero
	last       id // the greatest ever added
	maxDeleted id // the greatest that XDEL has removed

	size int // of the nodes and groups
}

const streamOverhead = 160

// Size implements plugins.Object.
func (s *stream) Size() int {
	if s.producers != nil {
		return streamOverhead + s.size + s.producers.size
	}
	return streamOverhead + s.size
}

// nodeLimit says when a node is full. With entries 0, only bytes count.
type nodeLimit struct{ entries, bytes int }

// maxNodeBytes keeps a node well within the 32 bits of a listpack's size.
const maxNodeBytes = 1 << 30

func payloadSize(pairs [][]byte) (size int) {
	for _, text := range pairs {
		size += len(text)
	}
	return size
}

// append adds an entry whose id is above last.
func (s *stream) append(added id, pairs [][]byte, limit nodeLimit) {
	n := s.openNode(added, pairs, limit)
	s.size -= n.size()
	n.append(added, pairs)
	s.size += n.size()
	if s.length++; s.length == 1 {
		s.first = added
	}
	s.added = oneMore(s.added)
	s.last = added
}

func (s *stream) openNode(added id, pairs [][]byte, limit nodeLimit) *node {
	const firstCapacity, maxCapacity = 64, 8192
	capacity := firstCapacity
	if last := s.nodes.last(); last != nil {
		n := last.value
		if len(n.lp)+payloadSize(pairs) < limit.bytes && (limit.entries == 0 || n.live+n.dead < limit.entries) {
			return s.own(n)
		}
		s.seal(n)
		// The next node is likely to come out much like this one.
		capacity = min(len(n.lp)+len(n.lp)/16, maxCapacity)
	}
	n := newNode(added, pairs, capacity)
	s.addNode(n)
	return n
}

func (s *stream) addNode(n *node) {
	*s.nodes.put(n.base) = n
	s.size += n.size()
}

func (s *stream) removeNode(n *node) {
	s.nodes.remove(n.base)
	s.size -= n.size()
}

// seal gives back the room that a full node will not use.
func (s *stream) seal(n *node) {
	if cap(n.lp)-len(n.lp) > len(n.lp)/8 && !n.shared {
		s.size -= n.size()
		n.lp = slices.Clone(n.lp)
		s.size += n.size()
	}
}

// ascending yields the entries of an interval. No entry may be added or deleted meanwhile.
func (s *stream) ascending(in interval) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		at := s.nodes.floor(in.start)
		if at == nil {
			at = s.nodes.first()
		}
		for ; at != nil && !in.end.before(at.id); at = s.nodes.after(at.id) {
			for e := range at.value.forward {
				if in.end.before(e.id) || !e.id.before(in.start) && !yield(e) {
					return
				}
			}
		}
	}
}

// descending is ascending in reverse.
func (s *stream) descending(in interval) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for at := s.nodes.floor(in.end); at != nil; at = s.nodes.below(at.id) {
			for e := range at.value.backward {
				if e.id.before(in.start) || !in.end.before(e.id) && !yield(e) {
					return
				}
			}
		}
	}
}

func (s *stream) find(wanted id) (entry, bool) {
	for e := range s.ascending(interval{wanted, wanted}) {
		return e, true
	}
	return entry{}, false
}

// oldest returns the zero entry if the stream is empty.
func (s *stream) oldest() entry {
	for e := range s.ascending(everything()) {
		return e
	}
	return entry{}
}

// newest returns the zero entry if the stream is empty.
func (s *stream) newest() entry {
	for e := range s.descending(everything()) {
		return e
	}
	return entry{}
}

func (s *stream) delete(unwanted id) {
	e, found := s.find(unwanted)
	if !found {
		return
	}
	e.node = s.own(e.node)
	e.flagDeleted()
	s.length--
	s.tidy(e.node)
	if unwanted == s.first {
		s.first = s.oldest().id
	}
	if s.maxDeleted.before(unwanted) {
		s.maxDeleted = unwanted
	}
}

// tidy follows the deletion of entries from a node.
func (s *stream) tidy(n *node) {
	if n.live == 0 {
		s.removeNode(n)
		return
	}
	s.size -= n.size()
	n.recount()
	s.size += n.size()
}

// trim removes the oldest entries as the rule says, and returns their number.
func (s *stream) trim(rule trimRule) int64 {
	before := s.length
	for s.length > 0 && rule.removes(s.length, s.first) {
		n := s.nodes.first().value
		if rule.limit > 0 && before-s.length+int64(n.live) > rule.limit {
			break
		}
		if last, _ := n.readBefore(n.lp.End()); rule.removes(s.length-int64(n.live)+1, last.id) {
			s.length -= int64(n.live)
			s.removeNode(n)
		} else if rule.approximate {
			break
		} else {
			n = s.own(n)
			s.trimInside(n, rule)
			s.tidy(n)
		}
		s.first = s.oldest().id
	}
	return before - s.length
}

func (s *stream) trimInside(n *node, rule trimRule) {
	for e := range n.forward {
		if !rule.removes(s.length, e.id) {
			return
		}
		e.flagDeleted()
		s.length--
	}
}
