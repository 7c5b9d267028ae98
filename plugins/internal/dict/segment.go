package dict

import (
	"bytes"
	"math"
	"slices"
)

const (
	hashBits  = 32
	hashSpace = 1 << hashBits

	// A small record is the key's length, the text's length, the key and the text.
	recordHeader = 2
	maxSmall     = math.MaxUint8

	segmentOverhead = 96
	largeOverhead   = 32
)

// position locates a key and its text. Zero is an empty cell; a positive one
// is 1 more than an offset in records, and a negative one is ^index in large.
type position int32

type cell[V any] struct {
	value V
	hash  uint32
	at    position
}

// large is a key and text too long to be copied whenever a segment is rebuilt.
type large struct {
	data   []byte
	keyLen uint32
	hash   uint32
}

// segment is a linear-probing table of the keys whose hashes share their first
// depth bits. A key in records is never overwritten, so slices of it stay valid.
type segment[V any] struct {
	cells   []cell[V]
	records []byte
	depth   uint8
	count   int
	garbage int // bytes of records that no cell refers to
	large   []large
}

func (s *segment[V]) full() bool { return s.count >= min(len(s.cells)*3/4, splitCount) }

// home returns the first cell to try for a hash. It grows with the hash.
func (s *segment[V]) home(hash uint32) int {
	return int(uint64(hash<<s.depth) * uint64(len(s.cells)) >> hashBits)
}

func (s *segment[V]) next(i int) int {
	if i++; i == len(s.cells) {
		return 0
	}
	return i
}

// span returns the range of hashes of the segment, which holds hash.
func (s *segment[V]) span(hash uint64) (first, end uint64) {
	width := uint64(1) << hashBits >> s.depth
	first = hash &^ (width - 1)
	return first, first + width
}

// probe returns the key's cell, or the empty one where it belongs.
func (s *segment[V]) probe(key []byte, hash uint32) (i int, found bool) {
	for i = s.home(hash); s.cells[i].at != 0; i = s.next(i) {
		if c := &s.cells[i]; c.hash == hash && bytes.Equal(s.key(c.at), key) {
			return i, true
		}
	}
	return i, false
}

func (s *segment[V]) vacancy(hash uint32) int {
	i := s.home(hash)
	for s.cells[i].at != 0 {
		i = s.next(i)
	}
	return i
}

// vacate empties a cell, and moves back the later ones that probed past it.
func (s *segment[V]) vacate(hole int) {
	for i := s.next(hole); s.cells[i].at != 0; i = s.next(i) {
		// Unsigned differences measure the way back round the ring.
		if uint(i-s.home(s.cells[i].hash)) >= uint(i-hole) {
			s.cells[hole], hole = s.cells[i], i
		}
	}
	s.cells[hole] = cell[V]{}
	s.count--
}

func (s *segment[V]) key(at position) []byte {
	key, _ := s.pair(at)
	return key
}

func (s *segment[V]) pair(at position) (key, text []byte) {
	if at < 0 {
		l := &s.large[^at]
		return l.data[:l.keyLen:l.keyLen], slices.Clip(l.data[l.keyLen:])
	}
	record := s.record(at)
	split := recordHeader + int(record[0])
	return record[recordHeader:split:split], record[split:]
}

func (s *segment[V]) record(at position) []byte {
	record := s.records[at-1:]
	size := recordHeader + int(record[0]) + int(record[1])
	return record[:size:size]
}

// store copies a key and its text in, and returns by how much the segment grew.
func (s *segment[V]) store(hash uint32, key, text []byte) (at position, growth int) {
	if len(key)+len(text) > maxSmall {
		data := slices.Concat(key, text)
		s.large = append(s.large, large{data: data, keyLen: uint32(len(key)), hash: hash})
		return ^position(len(s.large) - 1), largeOverhead + cap(data)
	}
	if size := recordHeader + len(key) + len(text); size > cap(s.records)-len(s.records) {
		growth = s.repack(size)
	}
	at = position(len(s.records) + 1)
	s.records = append(s.records, byte(len(key)), byte(len(text)))
	s.records = append(append(s.records, key...), text...)
	return at, growth
}

// discard forgets what store kept, and returns by how much the segment grew.
func (s *segment[V]) discard(at position) (growth int) {
	if at > 0 {
		s.garbage += len(s.record(at))
		return 0
	}
	growth = -largeOverhead - cap(s.large[^at].data)
	last := len(s.large) - 1
	if int(^at) != last {
		i := s.home(s.large[last].hash)
		for s.cells[i].at != ^position(last) {
			i = s.next(i)
		}
		s.cells[i].at, s.large[^at] = at, s.large[last]
	}
	s.large = slices.Delete(s.large, last, last+1)
	return growth
}

// replace gives a key another text, and returns by how much the segment grew. shared spares the old text.
func (s *segment[V]) replace(c *cell[V], key, text []byte, shared bool) int {
	if _, old := s.pair(c.at); len(old) == len(text) && !shared {
		copy(old, text)
		return 0
	}
	at, growth := s.store(c.hash, key, text)
	old := c.at
	c.at = at
	return growth + s.discard(old)
}

// repack moves the live records to a new buffer with room for extra bytes, and
// returns by how much the segment grew.
func (s *segment[V]) repack(extra int) int {
	records := newRecords(len(s.records) - s.garbage + extra)
	if s.garbage == 0 {
		records = append(records, s.records...)
	} else {
		for i := range s.cells {
			if c := &s.cells[i]; c.at > 0 {
				record := s.record(c.at)
				c.at = position(len(records) + 1)
				records = append(records, record...)
			}
		}
	}
	growth := cap(records) - cap(s.records)
	s.records, s.garbage = records, 0
	return growth
}

// newRecords returns a buffer for size bytes, with room to grow.
func newRecords(size int) []byte { return slices.Grow([]byte(nil), size+size/3) }
