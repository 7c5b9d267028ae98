package index

import (
	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/hashes"
)

// term is a field with one value.
type term struct{ field, value string }

// slotIndex is the index of one slot's hashes.
type slotIndex struct {
	fields []string
	keys   map[term]map[string]bool
	// terms has what each key is listed under, since a change does not tell the old value.
	terms map[string][]term
}

// KeyChanged implements plugins.SlotState.
func (x *slotIndex) KeyChanged(change plugins.Change) {
	if change.Database != 0 {
		return
	}
	x.remove(change.Value.Key())
	if change.Value.Type() != hashes.TypeName {
		return
	}
	key := string(change.Value.Key())
	for _, field := range x.fields {
		// The time 0 hides no field, so every node has the same index whatever its clock says.
		if value, found := hashes.FieldAt(change.Value, []byte(field), 0); found {
			x.add(key, term{field, string(value)})
		}
	}
}

func (x *slotIndex) add(key string, t term) {
	if x.keys == nil {
		x.keys, x.terms = map[term]map[string]bool{}, map[string][]term{}
	}
	if x.keys[t] == nil {
		x.keys[t] = map[string]bool{}
	}
	x.keys[t][key], x.terms[key] = true, append(x.terms[key], t)
}

func (x *slotIndex) remove(key []byte) {
	for _, t := range x.terms[string(key)] {
		if delete(x.keys[t], string(key)); len(x.keys[t]) == 0 {
			delete(x.keys, t)
		}
	}
	delete(x.terms, string(key))
}
