package dict

import "slices"

const (
	// splitCount is the most keys in a segment. It bounds the work of a resize.
	splitCount = 512
	mergeCount = splitCount / 2
	minCells   = 8
)

// cellsFor returns a capacity that count keys fill by half.
func cellsFor(count int) int { return max(min(count*2, splitCount*4/3+2), minCells) }

// grow makes room in the full segment s, and returns the one that now holds hash.
func (d *Dict[V]) grow(s *segment[V], hash uint32) *segment[V] {
	if s.count < splitCount {
		d.resize(s)
		return s
	}
	if uint(s.depth) == d.depth {
		d.setDepth(d.depth + 1)
	}
	first, end := s.span(uint64(hash))
	for _, half := range []uint64{first, (first + end) / 2} {
		d.install(d.build(s.depth+1, half, half+(end-first)/2, s), half)
	}
	d.retire(s)
	if s = d.segmentFor(hash); s.full() {
		return d.grow(s, hash)
	}
	return s
}

// shrink gives back the room that deletions left in s, which holds hash.
func (d *Dict[V]) shrink(s *segment[V], hash uint32) {
	switch {
	case d.length == 0:
		*d = Dict[V]{frozen: d.frozen}
	case s.count*5 < len(s.cells) && len(s.cells) > minCells:
		d.resize(s)
		d.bytes += s.repack(0)
		for d.merge(hash) {
		}
	}
}

// resize gives s the number of cells that suits its keys.
func (d *Dict[V]) resize(s *segment[V]) {
	old := s.cells
	s.cells = make([]cell[V], cellsFor(s.count))
	for _, c := range old {
		if c.at != 0 {
			s.cells[s.vacancy(c.hash)] = c
		}
	}
	d.cells += len(s.cells) - len(old)
}

// merge joins the segment that holds hash with its other half, if both are small.
func (d *Dict[V]) merge(hash uint32) bool {
	s := d.segmentFor(hash)
	if s.depth == 0 {
		return false
	}
	other := d.segmentFor(hash ^ 1<<(hashBits-s.depth))
	if other.depth != s.depth || s.count+other.count > mergeCount {
		return false
	}
	d.install(d.build(s.depth-1, 0, 1<<hashBits, s, other), uint64(hash))
	d.retire(s)
	d.retire(other)
	if !slices.ContainsFunc(d.directory, func(s *segment[V]) bool { return uint(s.depth) == d.depth }) {
		d.setDepth(d.depth - 1)
	}
	return true
}

// build makes a segment of the keys in sources with hashes from first up to end.
func (d *Dict[V]) build(depth uint8, first, end uint64, sources ...*segment[V]) *segment[V] {
	chosen := func(yield func(*segment[V], cell[V]) bool) {
		for _, source := range sources {
			for _, c := range source.cells {
				if c.at != 0 && first <= uint64(c.hash) && uint64(c.hash) < end && !yield(source, c) {
					return
				}
			}
		}
	}
	count, size := 0, 0
	for source, c := range chosen {
		if count++; c.at > 0 {
			size += len(source.record(c.at))
		}
	}
	s := &segment[V]{cells: make([]cell[V], cellsFor(count)), records: newRecords(size), depth: depth, count: count}
	for source, c := range chosen {
		if at := c.at; at > 0 {
			c.at = position(len(s.records) + 1)
			s.records = append(s.records, source.record(at)...)
		} else {
			c.at = ^position(len(s.large))
			s.large = append(s.large, source.large[^at])
		}
		s.cells[s.vacancy(c.hash)] = c
	}
	d.cells += len(s.cells)
	d.bytes += segmentOverhead + cap(s.records)
	return s
}

// retire stops counting a segment whose keys went to others.
func (d *Dict[V]) retire(s *segment[V]) {
	d.cells -= len(s.cells)
	d.bytes -= segmentOverhead + cap(s.records)
}

func (d *Dict[V]) setDepth(depth uint) {
	directory := make([]*segment[V], 1<<depth)
	for i := range directory {
		directory[i] = d.segmentFor(uint32(uint64(i) << (hashBits - depth)))
	}
	d.directory, d.depth = directory, depth
}

// install points the directory at s, whose range holds hash.
func (d *Dict[V]) install(s *segment[V], hash uint64) {
	first, end := s.span(hash)
	shift := hashBits - d.depth
	for i := first >> shift; i < end>>shift; i++ {
		d.directory[i] = s
	}
}
