package search

import (
	"encoding/binary"
	"reflect"
	"slices"
	"strings"
	"time"
)

// fingerprint writes down all that values hold, private fields too, except
// times. So the machines need no code for the search, and a new field is not missed.
type fingerprint struct {
	text    []byte
	visited []uintptr
}

func (f *fingerprint) number(n int64) { f.text = binary.AppendVarint(f.text, n) }

func (f *fingerprint) add(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.CanInt():
		f.number(v.Int())
	case v.CanUint():
		f.number(int64(v.Uint()))
	case kind == reflect.Bool && v.Bool():
		f.number(1)
	case kind == reflect.String:
		f.text = append(append(f.text, v.String()...), 0)
	case kind == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		for i := range v.NumField() {
			f.add(v.Field(i))
		}
	case kind == reflect.Slice || kind == reflect.Array:
		f.number(int64(v.Len()))
		for i := range v.Len() {
			f.add(v.Index(i))
		}
	case kind == reflect.Map:
		f.number(int64(v.Len()))
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			f.add(key)
			f.add(v.MapIndex(key))
		}
	case kind == reflect.Pointer && !v.IsNil():
		i := slices.Index(f.visited, v.Pointer())
		if f.number(int64(i) + 2); i < 0 {
			f.visited = append(f.visited, v.Pointer())
			f.add(v.Elem())
		}
	default:
		f.number(0)
	}
}
