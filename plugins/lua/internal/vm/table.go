package vm

import (
	"iter"
	"math"
	"math/bits"
)

// Table is a Lua table. Its methods know no metamethods, and ignore Freeze.
//
// Keys from 1 up are in an array, for as far as more than half of it is in use.
// The others are in a hash table that keeps them in the order of insertion.
type Table struct {
	array []Value
	// entries has a power of two places, of which the first are used. A deleted
	// key keeps its place until the table is rebuilt, so that Next can go on from it.
	entries []entry
	used    int32
	mark    mark

	Metatable *Table
	frozen    bool
}

// entry is a key with its value. Links are positions in entries, counted from 1.
type entry struct {
	key, value Value
	// next continues this key's chain. first starts the chain of the keys whose hash leads here.
	next, first int32
}

// NewTable returns a table with room for the given numbers of items and of other keys.
func (th *Thread) NewTable(items, others int) *Table {
	th.Allocate(tableSize)
	t := &Table{}
	if items+others > 0 {
		t.resize(th, items, others)
	}
	return t
}

// Value returns the table as a value, or nil for no table.
func (t *Table) Value() Value {
	if t == nil {
		return Value{}
	}
	return Value{object: t}
}

// item returns the place in the array that a key stands for, or nil.
func (t *Table) item(key Value) *Value {
	if i := int(key.number); uint(i-1) < uint(len(t.array)) && float64(i) == key.number {
		return &t.array[i-1]
	}
	return nil
}

func (t *Table) bucket(hash uint32) *int32 { return &t.entries[int(hash)&(len(t.entries)-1)].first }

// find returns the position of a key in entries, or 0.
func (t *Table) find(key Value) int32 {
	if t.used == 0 {
		return 0
	}
	at := *t.bucket(key.hash())
	for at != 0 && !key.Equals(t.entries[at-1].key) {
		at = t.entries[at-1].next
	}
	return at
}

// field is Get for a string.
func (t *Table) field(key *str) Value {
	if t == nil || t.used == 0 {
		return Value{}
	}
	hash := key.hashed()
	for at := *t.bucket(hash); at != 0; {
		e := &t.entries[at-1]
		if s, ok := e.key.object.(*str); ok && s.hash == hash && s.text == key.text {
			return e.value
		}
		at = e.next
	}
	return Value{}
}

// Get is t[key].
func (t *Table) Get(key Value) Value {
	if s, ok := key.object.(*str); ok {
		return t.field(s)
	}
	if item := t.item(key); item != nil {
		return *item
	}
	if at := t.find(key); at != 0 {
		return t.entries[at-1].value
	}
	return Value{}
}

// At is t[i].
func (t *Table) At(i int) Value {
	if uint(i-1) < uint(len(t.array)) {
		return t.array[i-1]
	}
	return t.Get(Number(i))
}

// Field is t[name]. t may be nil.
func (t *Table) Field(name string) Value { return t.field(&str{text: name}) }

// Set is t[key] = value.
func (t *Table) Set(th *Thread, key, value Value) {
	if item := t.item(key); item != nil {
		*item = value
		return
	}
	switch at := t.find(key); {
	case at != 0:
		t.entries[at-1].value = value
	case key.IsNil():
		th.fail("table index is nil")
	case math.IsNaN(key.number):
		th.fail("table index is NaN")
	case !value.IsNil():
		if int(t.used) == len(t.entries) {
			t.makeRoom(th, key)
		}
		t.add(key, value)
	}
}

// SetAt is t[i] = value.
func (t *Table) SetAt(th *Thread, i int, value Value) { t.Set(th, Number(i), value) }

// SetField is t[name] = value.
func (t *Table) SetField(th *Thread, name string, value Value) { t.Set(th, String(name), value) }

// add stores a new key, for which there is room.
func (t *Table) add(key, value Value) {
	if item := t.item(key); item != nil {
		*item = value
		return
	}
	e, first := &t.entries[t.used], t.bucket(key.hash())
	t.used++
	e.key, e.value, e.next, *first = key, value, *first, t.used
}

// makeRoom rebuilds a table whose entries are used up, with room for one more key.
func (t *Table) makeRoom(th *Thread, key Value) {
	// indices[b] counts the integer keys above 2^(b-1), up to 2^b.
	var indices [32]int
	total, deleted := 0, false
	count := func(n float64) {
		total++
		if i := int(n); i >= 1 && i <= 1<<30 && float64(i) == n {
			indices[bits.Len(uint(i-1))]++
		}
	}
	count(key.number)
	for i := range t.array {
		if !t.array[i].IsNil() {
			count(float64(i + 1))
		}
	}
	for i := range t.entries {
		if e := &t.entries[i]; e.value.IsNil() {
			deleted = true
		} else {
			count(e.key.number)
		}
	}
	items, others := 0, total
	for b, within := 0, 0; b < len(indices) && 1<<b < 2*total; b++ {
		if within += indices[b]; 2*within > 1<<b {
			items, others = 1<<b, total-within
		}
	}
	if deleted {
		others += others/4 + items/16 // Or a table whose keys come and go would be rebuilt at every step.
	}
	t.resize(th, items, others)
}

func (t *Table) resize(th *Thread, items, others int) {
	if others > 0 {
		others = 1 << bits.Len(uint(others-1))
	}
	th.Charge(ValueSize * (items + others))
	th.Allocate(max(0, ValueSize*(items-len(t.array))+entrySize*(others-len(t.entries))))
	array, entries := t.array, t.entries[:t.used]
	if items != len(array) {
		t.array = make([]Value, items)
		copy(t.array, array)
	}
	t.entries, t.used = make([]entry, others), 0
	for i := items; i < len(array); i++ {
		if !array[i].IsNil() {
			t.add(Number(i+1), array[i])
		}
	}
	for i := range entries {
		if e := &entries[i]; !e.value.IsNil() {
			t.add(e.key, e.value)
		}
	}
}

// Len is #t: an index whose value is not nil, or 0, and after which comes nil.
func (t *Table) Len(th *Thread) int {
	items := len(t.array)
	if items > 0 && t.array[items-1].IsNil() {
		return bisect(0, items, func(i int) bool { return !t.array[i-1].IsNil() })
	}
	if t.used == 0 {
		return items
	}
	has := func(i int) bool { return !t.At(i).IsNil() }
	present, absent := items, items+1
	for ; has(absent); present, absent = absent, 2*absent {
		if absent > math.MaxInt32/2 {
			length := t.Run()
			th.Charge(16 * length)
			return length
		}
	}
	return bisect(present, absent, has)
}

// bisect returns an index that is present, and whose successor is absent.
func bisect(present, absent int, has func(int) bool) int {
	for absent-present > 1 {
		if middle := (present + absent) >> 1; has(middle) {
			present = middle
		} else {
			absent = middle
		}
	}
	return present
}

// Run is the number of items before the first nil.
func (t *Table) Run() (length int) {
	for !t.At(length + 1).IsNil() {
		length++
	}
	return length
}

// Next returns the entry after a key, or the first after nil. At the end the key is nil.
func (t *Table) Next(th *Thread, after Value) (key, value Value) {
	from := 0
	if t.item(after) != nil {
		from = int(after.number)
	} else if !after.IsNil() {
		th.chargeText(after)
		at := t.find(after)
		if at == 0 {
			th.fail("invalid key to 'next'")
		}
		from = len(t.array) + int(at)
	}
	key, value, next := t.scan(from)
	th.Charge(next - from)
	return key, value
}

// scan returns the first entry from a place of the array or, beyond that, of the entries.
func (t *Table) scan(place int) (key, value Value, next int) {
	for ; place < len(t.array); place++ {
		if !t.array[place].IsNil() {
			return Number(place + 1), t.array[place], place + 1
		}
	}
	for ; place-len(t.array) < int(t.used); place++ {
		if e := &t.entries[place-len(t.array)]; !e.value.IsNil() {
			return e.key, e.value, place + 1
		}
	}
	return Value{}, Value{}, place
}

// All yields the keys and values in the order of Next.
func (t *Table) All(yield func(key, value Value) bool) {
	key, value, next := t.scan(0)
	for !key.IsNil() && yield(key, value) {
		key, value, next = t.scan(next)
	}
}

// Walk is a table's All at the script's expense. It pushes a weak table's keys and values, so that
// no weighing takes them out between their count and their use.
func (th *Thread) Walk(t *Table) iter.Seq2[Value, Value] {
	th.Charge(16 * (len(t.array) + len(t.entries)))
	if keys, values := t.weakness(); keys || values {
		for key, value := range t.All {
			th.Return(key, value)
		}
	}
	return t.All
}

// Freeze makes a table read-only for scripts, with all the tables that it holds. t may be nil.
func (t *Table) Freeze() {
	if t == nil || t.frozen {
		return
	}
	t.frozen = true
	t.Metatable.Freeze()
	for _, value := range t.All {
		value.AsTable().Freeze()
	}
}
