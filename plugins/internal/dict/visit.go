package dict

import "math/rand/v2"

// width returns how many positions of the directory s fills.
func (d *Dict[V]) width(s *segment[V]) int { return 1 << (d.depth - uint(s.depth)) }

func (d *Dict[V]) all(yield func(*segment[V], *cell[V]) bool) {
	for i := 0; i < len(d.directory); i += d.width(d.directory[i]) {
		s := d.directory[i]
		for j := range s.cells {
			if c := &s.cells[j]; c.at != 0 && !yield(s, c) {
				return
			}
		}
	}
}

// scan's cursor is the least hash that has not been visited, which means the
// same in a table of any size.
func (d *Dict[V]) scan(cursor uint64, count int, visit func(*segment[V], *cell[V])) uint64 {
	for count = max(count, 1); cursor < hashSpace && d.length > 0; {
		if count <= 0 {
			return cursor
		}
		s := d.segmentFor(uint32(cursor))
		first, end := s.span(cursor)
		if count < s.count {
			end = min(end, cursor+1+(end-first)*uint64(count)/uint64(s.count))
		}
		count -= s.visitRange(uint32(cursor), uint32(end-1), visit)
		cursor = end
	}
	return 0
}

// visitRange visits the keys with hashes from first to last, and counts them.
func (s *segment[V]) visitRange(first, last uint32, visit func(*segment[V], *cell[V])) (n int) {
	i := s.home(first)
	homes := s.home(last) - i
	for step := 0; step < len(s.cells); step, i = step+1, s.next(i) {
		switch c := &s.cells[i]; {
		case c.at == 0 && step >= homes:
			return n
		case c.at != 0 && first <= c.hash && c.hash <= last:
			visit(s, c)
			n++
		}
	}
	return n
}

// random rejects draws until each key has had exactly the same chance.
func (d *Dict[V]) random() (*segment[V], *cell[V]) {
	s := d.directory[0]
	for d.depth > 0 {
		s = d.directory[rand.IntN(len(d.directory))]
		if rand.IntN(splitCount*d.width(s)) < s.count {
			break
		}
	}
	for {
		if c := &s.cells[rand.IntN(len(s.cells))]; c.at != 0 {
			return s, c
		}
	}
}

func (d *Dict[V]) sample(count int, visit func(*segment[V], *cell[V])) {
	// For a good share of the keys, one pass is cheaper than drawing each.
	if left := d.length; count > left/8 {
		for s, c := range d.all {
			if rand.IntN(left) < count {
				visit(s, c)
				count--
			}
			left--
		}
		return
	}
	for seen := make(map[*cell[V]]bool, count); len(seen) < count; {
		if s, c := d.random(); !seen[c] {
			seen[c] = true
			visit(s, c)
		}
	}
}
