package streams

import (
	"math"
	"slices"
	"sort"
)

// unknown is the value of a count or time that is not known.
const unknown = -1

// Estimates of memory, spare room included.
const (
	groupOverhead    = 128
	consumerOverhead = 96
	pendingOverhead  = 72
	timelineOverhead = 96
)

// group shares a stream's entries out among its consumers.
type group struct {
	named
	last      id    // the greatest id delivered
	read      int64 // the number of entries ever added up to last, or unknown
	pending   index[delivery]
	consumers roster[*consumer]
	timeline  *timeline
	released  *released
}

// pendingSize is the memory of each pending entry.
func (g *group) pendingSize() int {
	if g.timeline != nil {
		return pendingOverhead + timelineOverhead
	}
	return pendingOverhead
}

// delivery is an entry that a consumer has received and not acknowledged.
type delivery struct {
	owner       *consumer
	time, count int64
}

// oneMore stays at the greatest count. Clients can set that one, and a replica takes no negative one.
func oneMore(count int64) int64 { return min(count, math.MaxInt64-1) + 1 }

type consumer struct {
	named
	seen    int64 // when it last asked for entries
	active  int64 // when it last got any, or unknown
	pending index[struct{}]
}

type named struct{ name string }

func (n named) label() string { return n.name }

// roster is sorted by name, the order in which replies list its members.
type roster[T interface{ label() string }] []T

func (r roster[T]) search(name string) (int, bool) {
	i := sort.Search(len(r), func(i int) bool { return r[i].label() >= name })
	return i, i < len(r) && r[i].label() == name
}

// find returns the zero T if nobody has the name.
func (r roster[T]) find(name []byte) (member T) {
	if i, found := r.search(string(name)); found {
		member = r[i]
	}
	return member
}

// add reports false if the name is taken.
func (r *roster[T]) add(member T) bool {
	i, taken := r.search(member.label())
	if !taken {
		*r = slices.Insert(*r, i, member)
	}
	return !taken
}

func (r *roster[T]) remove(member T) {
	i, _ := r.search(member.label())
	*r = without(*r, i)
}

func (s *stream) addGroup(g *group) bool {
	added := s.groups.add(g)
	if added {
		s.size += groupOverhead + len(g.name)
	}
	return added
}

func (s *stream) removeGroup(g *group) {
	s.groups.remove(g)
	s.size -= groupOverhead + len(g.name) + g.pendingSize()*g.pending.len + releasedOverhead*g.released.len()
	for _, member := range g.consumers {
		s.size -= consumerOverhead + len(member.name)
	}
}

func (s *stream) addConsumer(g *group, member *consumer) bool {
	added := g.consumers.add(member)
	if added {
		s.size += consumerOverhead + len(member.name)
	}
	return added
}

func (s *stream) removeConsumer(g *group, member *consumer) {
	for held := range member.pending.from(id{}) {
		g.timeline.remove(g.pending.get(held).time, held)
		g.pending.remove(held)
	}
	g.consumers.remove(member)
	s.size -= consumerOverhead + len(member.name) + g.pendingSize()*member.pending.len
}

// assign records a delivery, in place of any earlier one of the same entry.
func (s *stream) assign(g *group, delivered id, d delivery) {
	record := g.pending.put(delivered)
	s.dequeue(g, delivered, record)
	if record.owner == nil {
		s.size += g.pendingSize()
	} else if g.timeline.remove(record.time, delivered); record.owner != d.owner {
		record.owner.pending.remove(delivered)
	}
	g.timeline.add(d.time, delivered)
	d.owner.pending.put(delivered)
	*record = d
}

// release forgets an entry's delivery, if there is one.
func (s *stream) release(g *group, delivered id) {
	record := g.pending.get(delivered)
	if record == nil {
		return
	}
	s.dequeue(g, delivered, record)
	g.timeline.remove(record.time, delivered)
	record.owner.pending.remove(delivered)
	g.pending.remove(delivered)
	s.size -= g.pendingSize()
}

// advance moves a group on to the next entry.
func (s *stream) advance(g *group, next id) {
	if s.countHolds(g) && !g.last.before(s.first) {
		g.read = oneMore(g.read)
	} else {
		g.read = s.addedUpTo(next)
	}
	g.last = next
}

// lag returns how many entries are left for the group to read.
func (s *stream) lag(g *group) (entries int64, known bool) {
	if s.length == 0 || g.last.before(s.first) && s.maxDeleted.before(s.first) {
		return s.length, true
	}
	read := g.read
	if !s.countHolds(g) {
		read = s.addedUpTo(g.last)
	}
	return max(s.added-read, 0), read != unknown
}

// countHolds reports that the group's count of entries read is known, and that
// XDEL has left no gap ahead of the group.
func (s *stream) countHolds(g *group) bool {
	return g.read != unknown && (s.length == 0 || s.maxDeleted.isZero() || s.maxDeleted.before(g.last))
}

// addedUpTo returns how many entries were ever added up to an id. That follows
// from the counters only at the ends of the stream, and is unknown elsewhere.
func (s *stream) addedUpTo(bound id) int64 {
	gapless := s.maxDeleted.before(s.first)
	switch {
	case bound == s.last, s.length == 0 && bound.before(s.last):
		return s.added
	case !bound.isZero() && bound.before(s.maxDeleted):
		return unknown
	case gapless && bound.before(s.first):
		return s.added - s.length
	case gapless && bound == s.first:
		return s.added - s.length + 1
	}
	return unknown
}
