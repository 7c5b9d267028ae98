package dict

import "iter"

// Strings is a Dict whose values are byte strings, packed beside their keys. A
// value that comes out is valid until its key is set. The zero Strings is empty.
type Strings struct{ dict Dict[none] }

type none = struct{}

// Len returns the number of keys.
func (m *Strings) Len() int { return m.dict.Len() }

// Size returns the bytes held.
func (m *Strings) Size() int { return m.dict.Size() }

// Get returns a key's value.
func (m *Strings) Get(key []byte) (value []byte, found bool) {
	s, c := m.dict.find(key)
	if c == nil {
		return nil, false
	}
	_, value = s.pair(c.at)
	return value, true
}

// Set stores a copy of value, and reports whether the key is new.
func (m *Strings) Set(key, value []byte) (added bool) {
	s, c, added := m.dict.upsert(key, value)
	if !added {
		m.dict.bytes += s.replace(c, key, value, len(m.dict.frozen) > 0)
	}
	return added
}

// Delete removes a key and reports whether it was there.
func (m *Strings) Delete(key []byte) bool {
	_, found := m.dict.Delete(key)
	return found
}

// All yields every key with its value.
func (m *Strings) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for s, c := range m.dict.all {
			if !yield(s.pair(c.at)) {
				return
			}
		}
	}
}

// Scan is like [Dict.Scan].
func (m *Strings) Scan(cursor uint64, count int, visit func(key, value []byte)) uint64 {
	return m.dict.scan(cursor, count, func(s *segment[none], c *cell[none]) { visit(s.pair(c.at)) })
}

// Random is like [Dict.Random].
func (m *Strings) Random() (key, value []byte) {
	s, c := m.dict.random()
	return s.pair(c.at)
}

// Sample is like [Dict.Sample].
func (m *Strings) Sample(count int, visit func(key, value []byte)) {
	m.dict.sample(count, func(s *segment[none], c *cell[none]) { visit(s.pair(c.at)) })
}
