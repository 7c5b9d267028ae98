package vm

import lua "github.com/yuin/gopher-lua"

// gopher-lua stores every positive integer key in an array, so t[50000000] = 1
// would take 800 MB. Here a key above denseKeys that would leave a gap is
// stored in the hash part as a sparseKey, until the array reaches it.
const denseKeys = 32

type sparseKey int

func (k sparseKey) String() string       { return lua.LNumber(k).String() }
func (k sparseKey) Type() lua.LValueType { return lua.LTNumber }

// erased marks a deleted sparseKey, so that Next can still continue from it.
type erased struct{}

func (erased) String() string       { return "nil" }
func (erased) Type() lua.LValueType { return lua.LTNil }

func arrayIndex(key lua.LValue) (int, bool) {
	n, ok := key.(lua.LNumber)
	if !ok || n < 1 || n >= lua.LNumber(lua.MaxArrayIndex) {
		return 0, false
	}
	return int(n), lua.LNumber(int(n)) == n
}

// Get is t[key] without metamethods.
func Get(t *lua.LTable, key lua.LValue) lua.LValue {
	if i, ok := arrayIndex(key); ok {
		return At(t, i)
	}
	return t.RawGetH(key)
}

// At is Get for an integer.
func At(t *lua.LTable, i int) lua.LValue {
	if i < 1 || i >= lua.MaxArrayIndex {
		return t.RawGetH(lua.LNumber(i))
	}
	value := t.RawGetInt(i)
	if value != lua.LNil || i <= denseKeys {
		return value
	}
	if value = t.RawGetH(sparseKey(i)); value == (erased{}) {
		return lua.LNil
	}
	return value
}

// Set is t[key] = value without metamethods, for a table that is not frozen.
func Set(L *lua.LState, t *lua.LTable, key, value lua.LValue) {
	if i, ok := arrayIndex(key); ok {
		SetAt(t, i, value)
	} else {
		L.RawSet(t, key, value)
	}
}

// SetAt is Set for an integer.
func SetAt(t *lua.LTable, i int, value lua.LValue) {
	if i < 1 || i >= lua.MaxArrayIndex {
		t.RawSetH(lua.LNumber(i), value)
		return
	}
	switch length := t.Len(); {
	case i < length:
		t.RawSetInt(i, value)
	case i > denseKeys && i > length+1:
		setSparse(t, sparseKey(i), value)
	case value != lua.LNil:
		t.RawSetInt(i, value)
		absorb(t, i)
	case i == length:
		// Trailing nils would make every Len a scan.
		for t.Remove(i); i > 1 && t.RawGetInt(i-1) == lua.LNil; i-- {
			t.Remove(i - 1)
		}
	}
}

func setSparse(t *lua.LTable, key sparseKey, value lua.LValue) {
	if value != lua.LNil {
		t.RawSetH(key, value)
	} else if t.RawGetH(key) != lua.LNil {
		t.RawSetH(key, erased{})
	}
}

// absorb moves the sparse keys that directly follow the array's end into it.
func absorb(t *lua.LTable, length int) {
	for i := length + 1; i > denseKeys; i++ {
		value := t.RawGetH(sparseKey(i))
		if value == lua.LNil {
			return
		}
		t.RawSetH(sparseKey(i), lua.LNil)
		if value == (erased{}) {
			return
		}
		t.RawSetInt(i, value)
	}
}

// Next returns the entry after key, or the first after nil, or nil at the
// end. The array comes first, then the other keys in the order of insertion.
func Next(t *lua.LTable, key lua.LValue) (lua.LValue, lua.LValue) {
	if i, ok := arrayIndex(key); ok && t.RawGetInt(i) == lua.LNil {
		switch length := t.Len(); {
		case t.RawGetH(sparseKey(i)) != lua.LNil:
			key = sparseKey(i)
		case length == 0:
			key = lua.LNil
		case i > length:
			key = lua.LNumber(length)
		}
	}
	key, value := t.Next(key)
	for value == (erased{}) {
		key, value = t.Next(key)
	}
	if i, ok := key.(sparseKey); ok {
		return lua.LNumber(i), value
	}
	return key, value
}

// Entries yields a table's keys and values in the order of Next.
func Entries(t *lua.LTable) func(yield func(key, value lua.LValue) bool) {
	return func(yield func(key, value lua.LValue) bool) {
		key, value := Next(t, lua.LNil)
		for key != lua.LNil && yield(key, value) {
			key, value = Next(t, key)
		}
	}
}

// Freeze makes a table read-only for scripts, with all the tables that it holds.
func (m *Machine) Freeze(value lua.LValue) {
	t, ok := value.(*lua.LTable)
	if !ok || m.frozen[t] {
		return
	}
	m.frozen[t] = true
	if t.Metatable == lua.LNil {
		t.Metatable = lua.LFalse // Lets CheckWritable pass plain tables without a lookup.
	}
	m.Freeze(t.Metatable)
	t.ForEach(func(_, field lua.LValue) { m.Freeze(field) })
}

// CheckWritable raises an error if t is frozen.
func CheckWritable(L *lua.LState, t *lua.LTable) {
	if t.Metatable != lua.LNil && Of(L).frozen[t] {
		Raise(L, "Attempt to modify a readonly table")
	}
}

// Library returns a table of functions.
func Library(L *lua.LState, functions map[string]lua.LGFunction) *lua.LTable {
	return L.SetFuncs(L.CreateTable(0, len(functions)), functions)
}
