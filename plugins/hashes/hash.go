package hashes

import (
	"math/rand/v2"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/dict"
	"github.com/troupekv/troupe/plugins/internal/packed"
)

// hash is a view of a value, which is valid until the value changes. A missing
// key is an empty hash.
type hash struct {
	list  []byte        // a small hash: fields and values in turn, oldest first
	table *dict.Strings // a large one
	timed *timed
	// now is set if fields have expired that are still there. The view then hides them.
	now int64
}

// stored is what holds a hash.
type stored interface {
	Bytes() []byte
	Object() plugins.Object
}

func viewOf(v stored) hash {
	if list := v.Bytes(); len(list) > 0 {
		return hash{list: list}
	}
	switch object := v.Object().(type) {
	case *dict.Strings:
		return hash{table: object}
	case *timed:
		h := viewOf(&object.fields)
		h.timed = object
		return h
	}
	return hash{}
}

// view hides the fields that have expired by now.
func view(v plugins.Value, now int64) hash {
	h := viewOf(v)
	if h.timed != nil && h.timed.NextExpiry() < now {
		h.now = now
	}
	return h
}

func read(c plugins.Call, key []byte) (hash, error) {
	v, err := c.Read(key, TypeName)
	if err != nil {
		return hash{}, err
	}
	return view(v, c.Now()), nil
}

func (h hash) hides(field []byte) bool {
	if h.now == 0 {
		return false
	}
	at := h.timed.expiry(field)
	return at != 0 && at < h.now
}

func (h hash) empty() bool {
	if h.now != 0 {
		return h.len() == 0
	}
	return len(h.list) == 0 && (h.table == nil || h.table.Len() == 0)
}

func (h hash) len() (n int) {
	if h.now != 0 {
		n = -h.timed.countBefore(h.now)
	}
	if h.table != nil {
		return n + h.table.Len()
	}
	return n + packed.Count(h.list)/2
}

func (h hash) get(field []byte) ([]byte, bool) {
	if h.hides(field) {
		return nil, false
	}
	if h.table != nil {
		return h.table.Get(field)
	}
	at, _ := find(h.list, field)
	if at < 0 {
		return nil, false
	}
	value, _ := packed.Next(h.list, at)
	return value, true
}

func (h hash) has(field []byte) bool {
	_, found := h.get(field)
	return found
}

// find returns the offset of a field's value, or else -1 and the number of fields.
func find(list, field []byte) (at, fields int) {
	for ; at < len(list); fields++ {
		name, valueAt := packed.Next(list, at)
		if packed.Equal(name, field) {
			return valueAt, 0
		}
		_, at = packed.Next(list, valueAt)
	}
	return -1, fields
}

func (h hash) all(yield func(field, value []byte) bool) {
	if h.now != 0 {
		hash{list: h.list, table: h.table}.all(func(field, value []byte) bool { return h.hides(field) || yield(field, value) })
		return
	}
	if h.table != nil {
		h.table.All()(yield)
		return
	}
	for at := 0; at < len(h.list); {
		var field, value []byte
		field, at = packed.Next(h.list, at)
		value, at = packed.Next(h.list, at)
		if !yield(field, value) {
			return
		}
	}
}

// sample visits count different fields chosen at random.
func (h hash) sample(count int, visit func(field, value []byte)) {
	if h.table != nil && h.now == 0 {
		h.table.Sample(count, visit)
		return
	}
	if count == 1 && h.isWorthDrawing() {
		visit(h.picker()())
		return
	}
	left := h.len()
	for field, value := range h.all {
		if rand.IntN(left) < count {
			visit(field, value)
			count--
		}
		left--
	}
}

// isWorthDrawing reports whether random draws from the table soon find a field that has not expired.
func (h hash) isWorthDrawing() bool { return h.table != nil && h.len() > h.table.Len()/100 }

// picker returns a function that picks a field at random in constant time.
func (h hash) picker() func() (field, value []byte) {
	if h.isWorthDrawing() {
		return func() (field, value []byte) {
			for field, value = h.table.Random(); h.hides(field); {
				field, value = h.table.Random()
			}
			return field, value
		}
	}
	var pairs [][2][]byte
	for field, value := range h.all {
		pairs = append(pairs, [2][]byte{field, value})
	}
	return func() (field, value []byte) {
		pair := pairs[rand.IntN(len(pairs))]
		return pair[0], pair[1]
	}
}

func encoding(v plugins.Value) string {
	if v.Object() != nil {
		return "hashtable"
	}
	return "listpack"
}
