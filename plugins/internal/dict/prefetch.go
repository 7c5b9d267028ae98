package dict

import "github.com/troupekv/troupe/keyspace"

// Prefetch loads the cell of a key in step 0, and the key itself in step 1.
func (d *Dict[V]) Prefetch(key []byte, step int) { d.Foresee(key, step) }

// Foresee is Prefetch that, in step 1, also returns what is most likely the key's value.
func (d *Dict[V]) Foresee(key []byte, step int) (likely *V) {
	if d.length == 0 {
		return nil
	}
	hash := hashOf(key)
	s := d.segmentFor(hash)
	i := s.home(hash)
	if step == 0 {
		keyspace.PrefetchAt(&s.cells[i])
		keyspace.PrefetchAt(&s.cells[min(i+2, len(s.cells)-1)])
		return nil
	}
	for ; s.cells[i].at != 0; i = s.next(i) {
		if c := &s.cells[i]; c.hash == hash && c.at > 0 {
			start := int(c.at - 1)
			keyspace.PrefetchAt(&s.records[start])
			keyspace.PrefetchAt(&s.records[min(start+2*len(key), len(s.records)-1)])
			return &c.value
		}
	}
	return nil
}

// Prefetch is like [Dict.Prefetch].
func (m *Strings) Prefetch(key []byte, step int) { m.dict.Prefetch(key, step) }

// PrefetchArgument returns the Prefetch of a command whose argument at index is
// looked up in its value. A negative index counts from the end.
func PrefetchArgument(index int) func(keyspace.Object, [][]byte, int) {
	return func(object keyspace.Object, args [][]byte, step int) {
		if table, ok := object.(interface{ Prefetch([]byte, int) }); ok {
			table.Prefetch(args[(index+len(args))%len(args)], step)
		}
	}
}
