package streams

import (
	"iter"

	"github.com/troupekv/troupe/keyspace/listpack"
	"github.com/troupekv/troupe/plugins"
)

// TypeName is the name of the stream type.
const TypeName = "stream"

// Entries yields the id of each entry of a stream, the oldest first, with its fields and values in turn.
func Entries(v plugins.Value) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		s, ok := v.Object().(*stream)
		if !ok {
			return
		}
		for e := range s.ascending(everything()) {
			var items []string
			e.eachItem(func(item []byte) { items = append(items, string(item)) })
			if !yield(string(e.id.appendText(nil)), items) {
				return
			}
		}
	}
}

// eachItem visits the entry's fields and values in turn.
func (e entry) eachItem(visit func([]byte)) {
	var digits [20]byte
	read := func(at int) (next int) {
		var item listpack.Entry
		item, next = e.node.lp.Read(at)
		visit(item.Text(digits[:]))
		return next
	}
	at, usual := e.content, e.node.usualFields()
	for range e.contentItems() {
		if e.flags&flagUsualFields != 0 {
			usual = read(usual)
		}
		at = read(at)
	}
}
