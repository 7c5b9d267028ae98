package hashes

import (
	"errors"
	"math/rand/v2"

	"github.com/troupekv/troupe/keyspace/rdb"
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/batch"
	"github.com/troupekv/troupe/plugins/internal/dict"
	"github.com/troupekv/troupe/plugins/internal/packed"
	"github.com/troupekv/troupe/transport/resp"
)

// hash is a view of a value, which is valid until the value changes. A missing
// key is an empty hash.
type hash struct {
	list  []byte        // a small hash: fields and values in turn, oldest first
	table *dict.Strings // a large one
}

func view(v plugins.Value) hash {
	if list := v.Bytes(); len(list) > 0 {
		return hash{list: list}
	}
	table, _ := v.Object().(*dict.Strings)
	return hash{table: table}
}

func read(c plugins.Call) (hash, error) {
	v, err := c.Read(c.Args()[1], TypeName)
	if err != nil {
		return hash{}, err
	}
	return view(v), nil
}

func (h hash) empty() bool { return len(h.list) == 0 && (h.table == nil || h.table.Len() == 0) }

func (h hash) len() int {
	if h.table != nil {
		return h.table.Len()
	}
	return packed.Count(h.list) / 2
}

func (h hash) get(field []byte) ([]byte, bool) {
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
	if h.table != nil {
		h.table.Sample(count, visit)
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

// picker returns a function that picks a field at random in constant time.
func (h hash) picker() func() (field, value []byte) {
	if h.table != nil {
		return h.table.Random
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

// put sets a field, and reports whether it is new.
func (p *plugin) put(holder packed.Holder, field, value []byte) (added bool) {
	if table, ok := holder.Object().(*dict.Strings); ok {
		return table.Set(field, value)
	}
	list := holder.Bytes()
	at, fields := find(list, field)
	switch {
	case int64(max(len(field), len(value))) > p.maxValue.Get(), at < 0 && int64(fields) >= p.maxEntries.Get():
		table := new(dict.Strings)
		for field, value := range (hash{list: list}).all {
			table.Set(field, value)
		}
		table.Set(field, value)
		holder.SetObject(table)
	case at < 0:
		grown := holder.Splice(len(list), 0, packed.Size(field)+packed.Size(value))
		packed.Append(packed.Append(grown[:len(list)], field), value)
	default:
		_, end := packed.Next(list, at)
		packed.Append(holder.Splice(at, end-at, packed.Size(value))[:at], value)
	}
	return at < 0
}

// remove deletes a field, and reports whether it was there.
func remove(entry plugins.Entry, field []byte) bool {
	h := view(entry)
	if h.table != nil {
		return h.table.Delete(field)
	}
	at, _ := find(h.list, field)
	if at < 0 {
		return false
	}
	start := at - packed.Size(field)
	_, end := packed.Next(h.list, at)
	entry.Splice(start, end-start, 0)
	return true
}

func encoding(v plugins.Value) string {
	if v.Object() != nil {
		return "hashtable"
	}
	return "listpack"
}

func save(e *rdb.Encoder, v plugins.Value) {
	h := view(v)
	e.Len(h.len())
	for field, value := range h.all {
		e.Bytes(field)
		e.Bytes(value)
	}
}

func freeze(v plugins.Value) plugins.Frozen {
	frozen := view(v).table.Freeze()
	return func(e *rdb.Encoder, inTurn func(func())) {
		e.Len(frozen.Len())
		for field, value := range frozen.All(inTurn) {
			e.Bytes(field)
			e.Bytes(value)
		}
	}
}

func rebuild(v *rdb.Value, key []byte, run func(*resp.Request)) error {
	hset := batch.New("HSET", key, run)
	for field, value := range v.Pairs() {
		hset.Add(field, value)
	}
	hset.Flush()
	return nil
}

func (p *plugin) load(v *rdb.Value, entry plugins.Entry) error {
	var draft packed.Draft
	for field, value := range v.Pairs() {
		if !p.put(&draft, field, value) {
			return errors.New("a hash has the same field twice")
		}
	}
	if err := v.Err(); err != nil {
		return err
	}
	draft.StoreIn(entry)
	return nil
}
