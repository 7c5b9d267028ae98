package dict

import (
	"slices"

	"github.com/troupekv/troupe/keyspace"
)

// Clone implements plugins.Cloner.
func (m *Strings) Clone() keyspace.Object { return &Strings{m.dict.Copy()} }

// Clone implements plugins.Cloner.
func (d *Dict[V]) Clone() keyspace.Object { return new(d.Copy()) }

// Copy returns a table with the same keys and values. It hashes nothing.
func (d *Dict[V]) Copy() Dict[V] {
	clone := Dict[V]{directory: slices.Clone(d.directory), depth: d.depth, length: d.length, cells: d.cells, bytes: d.bytes}
	for i, s := range d.directory {
		if i > 0 && s == d.directory[i-1] {
			clone.directory[i] = clone.directory[i-1]
		} else {
			clone.directory[i] = s.clone()
		}
	}
	return clone
}

func (s *segment[V]) clone() *segment[V] {
	clone := *s
	clone.cells, clone.records, clone.large = slices.Clone(s.cells), withSameRoom(s.records), slices.Clone(s.large)
	for i := range clone.large {
		clone.large[i].data = withSameRoom(s.large[i].data)
	}
	return &clone
}

// withSameRoom copies a buffer with its capacity, which is what the table has counted.
func withSameRoom(buffer []byte) []byte {
	return slices.Clone(buffer[:cap(buffer)])[:len(buffer):cap(buffer)]
}
