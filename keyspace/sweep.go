package keyspace

// Scan visits about count keys in the order of their hashes, starting at the
// hash cursor, and returns the cursor to go on from, or 0 at the end. A key has
// been passed exactly if its hash is below the cursor, however the table was
// resized meanwhile. visit may change or delete its item, but no other key.
func (t *Table) Scan(cursor uint32, count int, visit func(*Item)) (next uint32) {
	next, _ = t.walk(cursor, HashSpace, max(count, 1), func(entry) bool { return true }, visit)
	return next % HashSpace
}

// walk visits the wanted keys with hashes from cursor up to end, until budget
// is spent. It returns the first hash that it has not dealt with, and what is
// left of the budget. It never stops between keys that have the same hash.
func (t *Table) walk(cursor, end uint32, budget int, want func(entry) bool, visit func(*Item)) (uint32, int) {
	if t.Len() == 0 {
		return end, budget
	}
	it := new(Item)
	group := make([]entry, 0, 8)
	for cursor < end {
		// A visit may reshape the table, so each group is looked up afresh.
		run := t.segmentFor(cursor).open(t.heap)
		group = run.nextGroup(cursor, want, group[:0])
		if len(group) == 0 {
			_, cursor = run.span(cursor)
			continue
		}
		hash := group[0].hash()
		if budget <= 0 || hash >= end {
			return min(hash, end), budget
		}
		for _, e := range group {
			it.pointAt(t, hash, e.ref())
			visit(it)
		}
		cursor, budget = hash+1, budget-len(group)
	}
	return end, budget
}

// nextGroup appends the wanted entries that share the least hash from cursor on.
func (r run) nextGroup(cursor uint32, want func(entry) bool, group []entry) []entry {
	for i := r.search(cursor); i < len(r.cells); i++ {
		e := r.at(i)
		if len(group) > 0 && e.hash() != group[0].hash() {
			break
		}
		if e != 0 && want(e) {
			group = append(group, e)
		}
	}
	return group
}

// Expire visits about budget keys whose expiry is at or before now, going on
// from where the last call stopped, and reports whether this round has more to
// look at. Keys that visit leaves in place come up again in the next round.
func (t *Table) Expire(now int64, budget int, visit func(*Item)) (more bool) {
	if t.nextExpiry.Load() > now {
		t.expireCursor = 0
		return false
	}
	due := func(e entry) bool { return e.volatile() && record(t.heap.At(e.ref())).expiresAt() <= now }
	for budget = max(budget, 1); t.expireCursor < HashSpace; {
		if budget <= 0 {
			return true
		}
		s := t.segmentFor(t.expireCursor)
		first, end := s.place().span(t.expireCursor)
		if s.nextExpiry > now {
			t.expireCursor = end
			continue
		}
		if t.expireCursor, budget = t.walk(t.expireCursor, end, budget, due, visit); t.expireCursor == end {
			// Looking at a key costs far less than deleting one, but is not free.
			const looksPerVisit = 16
			budget -= t.renewExpiry(t.segmentFor(first)) / looksPerVisit
		}
	}
	next := int64(never)
	for s := range t.segments {
		next = min(next, s.nextExpiry)
	}
	t.nextExpiry.Store(next)
	t.expireCursor = 0
	return false
}

// renewExpiry makes a segment's bound exact, and returns how many keys it read.
func (t *Table) renewExpiry(s *segment) int {
	s.nextExpiry = never
	for _, cell := range s.open(t.heap).cells {
		if e := entry(cell); e.volatile() {
			s.nextExpiry = min(s.nextExpiry, record(t.heap.At(e.ref())).expiresAt())
		}
	}
	return int(s.volatile)
}

// Compact moves about budget keys out of sparse memory, going on from where the
// last call stopped, and reports whether this round has more to look at. Slices
// from the table's items are invalid afterwards.
func (t *Table) Compact(budget int) (more bool) {
	t.version++
	for {
		s := t.segmentFor(t.compactCursor)
		t.compact(s)
		_, end := s.place().span(t.compactCursor)
		t.compactCursor = end % HashSpace
		if budget -= int(s.count); budget <= 0 || end == HashSpace {
			return end < HashSpace
		}
	}
}

func (t *Table) compact(s *segment) {
	if capacity := cellsFor(int(s.count)); capacity < s.place().capacity() {
		t.resize(s, capacity)
	} else {
		t.relocate(s)
	}
	run := s.open(t.heap)
	for i := range run.cells {
		if e := run.at(i); e != 0 {
			run.cells[i] = uint64(makeEntry(e.hash(), e.volatile(), t.heap.Relocate(e.ref())))
		}
	}
}
