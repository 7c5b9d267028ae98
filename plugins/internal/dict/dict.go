// Package dict is the hash table behind large hashes, sets and sorted sets.
//
// Unlike a Go map, it has a scan cursor that survives resizing, picks elements
// fairly at random, shrinks, and knows its size. It is made of small segments
// that resize one at a time, so no operation stalls, and a segment packs its
// keys in one buffer, so the garbage collector has few pointers to follow.
//
// Keys are copied in. A key that comes out must not be changed, and stays valid
// whatever happens to the table. A table must not change while it is being
// iterated, and is not safe for concurrent use.
package dict

import (
	"hash/maphash"
	"iter"
	"reflect"
)

// seed keeps clients from choosing keys that collide. It never changes.
var seed = maphash.MakeSeed()

func hashOf(key []byte) uint32 { return uint32(maphash.Bytes(seed, key)) }

// Dict maps byte strings to values of a fixed size. The zero Dict is empty.
type Dict[V any] struct {
	// directory finds a segment by the first depth bits of a hash. A shallower
	// segment fills several neighbouring positions.
	directory []*segment[V]
	depth     uint
	length    int
	cells     int // in all segments
	bytes     int // of all segments, apart from their cells
	frozen    []*Frozen
}

// Len returns the number of keys.
func (d *Dict[V]) Len() int { return d.length }

// Size returns the bytes held, apart from any that the values point to.
func (d *Dict[V]) Size() int {
	return d.bytes + d.cells*int(reflect.TypeFor[cell[V]]().Size()) + 8*len(d.directory)
}

// Get returns a key's value.
func (d *Dict[V]) Get(key []byte) (value V, found bool) {
	if _, c := d.find(key); c != nil {
		return c.value, true
	}
	return value, false
}

// Upsert adds a key with the zero value unless it is there, and returns a
// pointer to its value, which is valid until the next Upsert or Delete.
func (d *Dict[V]) Upsert(key []byte) (value *V, added bool) {
	_, c, added := d.upsert(key, nil)
	return &c.value, added
}

// Delete removes a key and returns the value that it had.
func (d *Dict[V]) Delete(key []byte) (value V, found bool) {
	if d.length == 0 {
		return value, false
	}
	hash := hashOf(key)
	s := d.segmentFor(hash)
	i, found := s.probe(key, hash)
	if !found {
		return value, false
	}
	if len(d.frozen) > 0 {
		d.preserve(key, hash, s, s.cells[i].at)
		d.forgetIfNew(key, hash)
	}
	value = s.cells[i].value
	d.bytes += s.discard(s.cells[i].at)
	s.vacate(i)
	d.length--
	d.shrink(s, hash)
	return value, true
}

// All yields every key with its value.
func (d *Dict[V]) All() iter.Seq2[[]byte, V] {
	return func(yield func([]byte, V) bool) {
		for s, c := range d.all {
			if !yield(s.key(c.at), c.value) {
				return
			}
		}
	}
}

// Scan visits about count keys, starting at cursor 0, and returns the next
// cursor, which is 0 at the end. The table may change between calls: a key that
// is there throughout is visited exactly once.
func (d *Dict[V]) Scan(cursor uint64, count int, visit func(key []byte, value V)) uint64 {
	return d.scan(cursor, count, func(s *segment[V], c *cell[V]) { visit(s.key(c.at), c.value) })
}

// Random returns any key, each as likely as the next. The table must not be empty.
func (d *Dict[V]) Random() ([]byte, V) {
	s, c := d.random()
	return s.key(c.at), c.value
}

// Sample visits count different keys chosen at random, or all if there are fewer.
func (d *Dict[V]) Sample(count int, visit func(key []byte, value V)) {
	d.sample(count, func(s *segment[V], c *cell[V]) { visit(s.key(c.at), c.value) })
}

func (d *Dict[V]) segmentFor(hash uint32) *segment[V] {
	return d.directory[uint64(hash)>>(hashBits-d.depth)]
}

func (d *Dict[V]) find(key []byte) (*segment[V], *cell[V]) {
	if d.length == 0 {
		return nil, nil
	}
	hash := hashOf(key)
	s := d.segmentFor(hash)
	if i, found := s.probe(key, hash); found {
		return s, &s.cells[i]
	}
	return nil, nil
}

// upsert returns a key's cell. A key that is new gets the given text.
func (d *Dict[V]) upsert(key, text []byte) (s *segment[V], c *cell[V], added bool) {
	if d.directory == nil {
		d.directory = []*segment[V]{d.build(0, 0, 0)}
	}
	hash := hashOf(key)
	s = d.segmentFor(hash)
	i, found := s.probe(key, hash)
	if len(d.frozen) > 0 {
		d.preserve(key, hash, s, s.cells[i].at)
	}
	if found {
		return s, &s.cells[i], false
	}
	if s.full() {
		s = d.grow(s, hash)
		i = s.vacancy(hash)
	}
	at, growth := s.store(hash, key, text)
	s.cells[i] = cell[V]{hash: hash, at: at}
	s.count++
	d.length++
	d.bytes += growth
	return s, &s.cells[i], true
}
