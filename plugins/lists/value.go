package lists

import (
	"iter"
	"slices"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
)

// Type is the name of the list type, for Call.Read and Call.Write.
const Type = "list"

// Len returns the length of a list, which is 0 if the key is missing.
func Len(v plugins.Value) int {
	l := view(v)
	return l.len()
}

// Elements yields a list's elements from head to tail. They are valid until the
// list changes.
func Elements(v plugins.Value) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		l := view(v)
		c := l.seek(0, head)
		for range l.len() {
			if !yield(c.next()) {
				return
			}
		}
	}
}

// Store makes an Entry of this Type hold copies of elements, with no expiry, or
// deletes the key if there are none. The elements may be slices of its old value.
func Store(e plugins.Entry, elements [][]byte) {
	if len(elements) > 0 {
		store(e, slices.Values(elements), limitOf(defaultLimit))
		e.SetExpiry(0)
	} else if e.Exists() {
		e.Delete()
	}
}

func store(e plugins.Entry, elements iter.Seq[[]byte], lim limit) {
	l := &chain{}
	for element := range elements {
		l.insert(l.count, element, lim)
	}
	switch {
	case l.count == 0:
	case lim.admits(l.count, l.bytes):
		e.SetBytes(l.pack())
	default:
		e.SetObject(l)
	}
}

func (p *plugin) load(in *rdb.Value, e plugins.Entry) error {
	store(e, in.Elements(), limitOf(p.maxPacked.Get()))
	return in.Err()
}

func save(out *rdb.Encoder, v plugins.Value) {
	out.Len(Len(v))
	for element := range Elements(v) {
		out.Bytes(element)
	}
}

func encoding(v plugins.Value) string {
	if v.Object() != nil {
		return "quicklist"
	}
	return "listpack"
}
