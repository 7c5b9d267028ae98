package streams

import (
	"errors"
	"fmt"

	"github.com/troupekv/troupe/keyspace/listpack"
	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

// The versions of the stream layout that added fields.
const (
	withCounters   = 2
	withActiveTime = 3
	withProducers  = 4
	withReleased   = 5
)

func load(in *rdb.Value, e plugins.Entry) error {
	s, err := loadStream(in)
	if err == nil {
		e.SetObject(s)
	}
	return err
}

// loader builds a stream from untrusted input. Errors gather in the rdb.Value.
// A false counter is brought into the range that commands accept, since replicas and slot moves get it by commands.
type loader struct {
	*stream
	in  *rdb.Value
	top id // of the newest entry so far
}

func loadStream(in *rdb.Value) (*stream, error) {
	l := loader{stream: &stream{}, in: in}
	l.repeat(l.node)
	l.require(in.Int() == l.length, "the stream's length is not the number of its entries")
	l.last, l.first, l.added = l.id(), l.oldest().id, l.length
	l.require(!l.last.before(l.top), "the stream has an entry beyond its last id")
	if in.StreamVersion() >= withCounters {
		l.id() // The first id, which the entries have given.
		l.maxDeleted, l.added = l.id(), max(in.Int(), l.length)
		if l.last.before(l.maxDeleted) {
			l.maxDeleted = l.last
		}
	}
	if l.repeat(l.group); in.StreamVersion() >= withProducers {
		l.loadProducers()
	}
	return l.stream, in.Err()
}

func (l *loader) repeat(read func()) {
	for n := l.in.Len(); n > 0 && l.in.Err() == nil; n-- {
		read()
	}
}

func (l *loader) require(holds bool, complaint string) bool {
	if !holds {
		l.in.Fail(errors.New(complaint))
	}
	return l.in.Err() == nil
}

func (l *loader) id() id { return id{ms: l.in.Uint(), seq: l.in.Uint()} }

func (l *loader) rawID() id {
	var raw [idBinarySize]byte
	l.in.Raw(raw[:])
	return binaryID(raw[:])
}

func (l *loader) node() {
	key, data := l.in.Bytes(), l.in.Bytes()
	if !l.require(len(key) == idBinarySize, "a stream node's key is not an id") {
		return
	}
	n, err := parseNode(binaryID(key), data)
	if err != nil {
		l.in.Fail(fmt.Errorf("stream node %s: %w", binaryID(key).appendText(nil), err))
		return
	}
	if n.live == 0 {
		return // Redis may keep such a node after trimming by id.
	}
	ordered := l.top.before(n.base)
	for e := range n.forward {
		ordered = ordered && l.top.before(e.id) && !e.id.before(n.base)
		l.top = e.id
	}
	if l.require(ordered, "the stream's ids are out of order") {
		l.addNode(n)
		l.length += int64(n.live)
	}
}

func (l *loader) group() {
	g := &group{named: named{l.in.Text()}, last: l.id()}
	if l.in.StreamVersion() >= withCounters {
		g.read = min(max(l.in.Int(), unknown), l.added)
	} else {
		g.read = l.addedUpTo(g.last)
	}
	l.require(l.addGroup(g), "two consumer groups have one name")
	l.repeat(func() {
		before := g.pending.len
		*g.pending.put(l.rawID()) = delivery{time: max(l.in.Millis(), 0), count: max(l.in.Int(), 0)}
		l.require(g.pending.len > before, "an entry is pending twice")
	})
	unowned := g.pending.len
	l.repeat(func() { unowned -= l.consumer(g).pending.len })
	if l.in.StreamVersion() >= withReleased {
		l.repeat(func() {
			held := l.rawID()
			if d := g.pending.get(held); l.require(d != nil && d.owner == nil, "a released entry is not pending, or has a consumer") {
				l.disown(g, held, d.count)
				unowned--
			}
		})
	}
	l.require(unowned == 0, "a pending entry has no consumer")
}

func (l *loader) loadProducers() {
	ps := &producers{retention: retention{l.in.Int(), l.in.Int()}}
	l.require(min(ps.seconds, ps.entries) > 0 && ps.seconds <= mostSeconds && ps.entries <= mostEntries, "the stream's IDMP settings are out of range")
	l.repeat(func() {
		producer := l.in.Bytes()
		ps.overrides = ps.overrides || len(producer) == 0
		l.repeat(func() { ps.remember(producer, receipt{l.in.Text(), l.id()}) })
	})
	if ps.added, ps.duplicates = l.in.Int(), l.in.Int(); ps.added > 0 || ps.mustBeSaved() {
		l.producers = ps
	}
}

func (l *loader) consumer(g *group) *consumer {
	member := &consumer{named: named{l.in.Text()}, seen: l.in.Millis()}
	member.active = member.seen
	if l.in.StreamVersion() >= withActiveTime {
		member.active = l.in.Millis()
	}
	l.require(l.addConsumer(g, member), "two consumers have one name")
	l.repeat(func() {
		held := l.rawID()
		d := g.pending.get(held)
		if l.require(d != nil && d.owner == nil, "a consumer holds an entry that is not pending for it") {
			l.assign(g, held, delivery{owner: member, time: d.time, count: d.count})
		}
	})
	return member
}

// parseNode checks everything about a node that reading it takes for granted.
func parseNode(base id, data []byte) (*node, error) {
	lp, err := listpack.Validate(data)
	if err != nil {
		return nil, err
	}
	items := checker{lp: lp, at: listpack.First}
	n := &node{lp: lp, base: base, live: items.count(), dead: items.count(), usual: items.count()}
	items.skip(n.usual)
	items.expect(0)
	live, dead := 0, 0
	for !items.bad && items.at < lp.End() {
		if items.entry(n.usual)&flagDeleted != 0 {
			dead++
		} else {
			live++
		}
	}
	if items.bad || live != n.live || dead != n.dead {
		return nil, errors.New("its entries are damaged")
	}
	return n, nil
}

// checker reads a valid listpack whose items may not be what a node should have.
type checker struct {
	lp  listpack.Listpack
	at  int
	bad bool
}

func (c *checker) next() (item listpack.Entry) {
	if c.bad = c.bad || c.at == c.lp.End(); !c.bad {
		item, c.at = c.lp.Read(c.at)
	}
	return item
}

func (c *checker) int() int64 {
	item := c.next()
	c.bad = c.bad || !item.IsInt
	return item.Int
}

func (c *checker) count() int {
	n := c.int()
	c.bad = c.bad || n < 0 || n > int64(len(c.lp))
	return int(n)
}

func (c *checker) expect(n int) { c.bad = c.count() != n || c.bad }

func (c *checker) skip(items int) {
	for ; items > 0 && !c.bad; items-- {
		c.next()
	}
}

func (c *checker) entry(usual int) (flags int64) {
	// Flags are rewritten in place, so they must have the one-byte form.
	c.bad = c.bad || c.lp[c.at] > flagDeleted|flagUsualFields
	flags = c.int()
	c.int()
	c.int()
	prefix, content := entryPrefix, usual
	if flags&flagUsualFields == 0 {
		prefix, content = entryPrefix+1, 2*c.count()
	}
	c.skip(content)
	c.expect(prefix + content)
	return flags
}
