package dict

import (
	"iter"
	"slices"
)

// frozenStep is how many keys a Frozen takes from its table at a time.
const frozenStep = 512

// Frozen is a table's keys and their texts as they were at one moment, while
// the table goes on changing. It scans the table itself, and is handed a copy of
// each pair that changes before the scan has reached it.
type Frozen struct {
	length int
	// step adds further unchanged pairs to a batch, and stop leaves the table.
	step func(batch []pair) []pair
	stop func()
	// cursor is the least hash that the scan has not reached.
	cursor uint64
	// changed holds the keys that the scan must skip.
	changed Dict[former]
	// large holds the former pairs that are too long to copy.
	large []pair
}

type pair struct{ key, text []byte }

// former tells where a changed key's former text is.
type former uint8

const (
	nowhere former = iota // The key is new.
	inChanged
	inLarge
)

// Freeze returns the table as it is now, in constant time. All must follow.
func (d *Dict[V]) Freeze() *Frozen {
	f := &Frozen{length: d.length}
	f.step = func(batch []pair) []pair {
		f.cursor = d.scan(f.cursor, frozenStep, func(s *segment[V], c *cell[V]) {
			key, text := s.pair(c.at)
			if _, changed := f.changed.Get(key); !changed {
				batch = append(batch, pair{key, text})
			}
		})
		if f.cursor == 0 {
			f.cursor = hashSpace
		}
		return batch
	}
	f.stop = func() { d.frozen = slices.DeleteFunc(d.frozen, func(other *Frozen) bool { return other == f }) }
	d.frozen = append(d.frozen, f)
	return f
}

// Freeze is like [Dict.Freeze].
func (m *Strings) Freeze() *Frozen { return m.dict.Freeze() }

// Len returns the number of keys.
func (f *Frozen) Len() int { return f.length }

// All yields every key with its text, once. It may run beside the table's
// users, provided that inTurn keeps them out while it runs a step.
func (f *Frozen) All(inTurn func(step func())) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, text []byte) bool) {
		defer inTurn(f.stop)
		yieldAll := func(pairs []pair) bool {
			return !slices.ContainsFunc(pairs, func(p pair) bool { return !yield(p.key, p.text) })
		}
		var batch []pair
		for step := func() { batch = f.step(batch[:0]) }; f.cursor < hashSpace; {
			if inTurn(step); !yieldAll(batch) {
				return
			}
		}
		for s, c := range f.changed.all {
			if c.value == inChanged && !yield(s.pair(c.at)) {
				return
			}
		}
		yieldAll(f.large)
	}
}

// preserve precedes any change to a key, whose position in s is 0 if it is new.
func (d *Dict[V]) preserve(key []byte, hash uint32, s *segment[V], at position) {
	var text []byte
	if at > 0 {
		_, text = s.pair(at)
	}
	for _, f := range d.frozen {
		if uint64(hash) < f.cursor {
			continue
		}
		switch _, c, first := f.changed.upsert(key, text); {
		case first && at > 0:
			c.value = inChanged
		case first && at < 0:
			key, text := s.pair(at)
			c.value, f.large = inLarge, append(f.large, pair{key, text})
		}
	}
}

// forgetIfNew precedes a deletion, so that keys which come and go do not pile up in a Frozen.
func (d *Dict[V]) forgetIfNew(key []byte, hash uint32) {
	for _, f := range d.frozen {
		if uint64(hash) < f.cursor {
			continue
		}
		if where, _ := f.changed.Get(key); where == nowhere {
			f.changed.Delete(key)
		}
	}
}
