package stdlib

import (
	"sort"

	lua "github.com/yuin/gopher-lua"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

func openTable(L *lua.LState) *lua.LTable {
	return vm.Library(L, map[string]lua.LGFunction{
		"concat": join, "insert": insert, "remove": remove, "sort": sortTable,
		"maxn": largestKey, "foreach": forEach, "foreachi": forEachIndex,
		"getn": func(L *lua.LState) int { return vm.Return(L, lua.LNumber(vm.Table(L, 1).Len())) },
	})
}

func join(L *lua.LState) int {
	t, separator := vm.Table(L, 1), vm.OptString(L, 2, "")
	first, last := vm.OptInt(L, 3, 1), vm.OptInt(L, 4, t.Len())
	out := vm.Builder{L: L}
	for i := first; i <= last; i++ {
		text, ok := vm.ToString(vm.At(t, i))
		if !ok {
			vm.Raise(L, "invalid value (%s) at index %d in table for 'concat'", vm.At(t, i).Type(), i)
		}
		if i > first {
			out.Add(separator)
		}
		out.Add(text)
	}
	return vm.Return(L, out.Value())
}

func insert(L *lua.LState) int {
	t := vm.WritableTable(L, 1)
	end := t.Len() + 1
	position := end
	if L.GetTop() == 3 {
		position = vm.Int(L, 2)
	} else if L.GetTop() != 2 {
		vm.Raise(L, "wrong number of arguments to 'insert'")
	}
	for i := end; i > position; i-- {
		vm.Charge(L, 16)
		vm.SetAt(t, i, vm.At(t, i-1))
	}
	vm.SetAt(t, position, L.Get(-1))
	return 0
}

func remove(L *lua.LState) int {
	t := vm.WritableTable(L, 1)
	last := t.Len()
	position := vm.OptInt(L, 2, last)
	if position < 1 || position > last {
		return 0
	}
	vm.Charge(L, last-position)
	removed := vm.At(t, position)
	if position < last {
		t.Remove(position)
	} else {
		vm.SetAt(t, last, lua.LNil)
	}
	return vm.Return(L, removed)
}

func sortTable(L *lua.LState) int {
	t, order := vm.WritableTable(L, 1), L.Get(2)
	if order != lua.LNil && order.Type() != lua.LTFunction {
		vm.TypeError(L, 2, "function")
	}
	// Sorting a copy is safe from an order function that changes the table.
	values := make([]lua.LValue, t.Len())
	for i := range values {
		values[i] = vm.At(t, i+1)
	}
	sort.Slice(values, func(i, j int) bool {
		vm.Charge(L, vm.StepCost)
		if order == lua.LNil {
			return L.LessThan(values[i], values[j])
		}
		return lua.LVAsBool(vm.Call(L, order, values[i], values[j]))
	})
	for i, value := range values {
		vm.SetAt(t, i+1, value)
	}
	return 0
}

func largestKey(L *lua.LState) int {
	largest := lua.LNumber(0)
	for key := range vm.Entries(vm.Table(L, 1)) {
		vm.Charge(L, vm.StepCost)
		if n, ok := key.(lua.LNumber); ok {
			largest = max(largest, n)
		}
	}
	return vm.Return(L, largest)
}

func forEach(L *lua.LState) int {
	for key, value := range vm.Entries(vm.Table(L, 1)) {
		if result := vm.Call(L, L.Get(2), key, value); result != lua.LNil {
			return vm.Return(L, result)
		}
	}
	return 0
}

func forEachIndex(L *lua.LState) int {
	t := vm.Table(L, 1)
	for i := range t.Len() {
		if result := vm.Call(L, L.Get(2), lua.LNumber(i+1), vm.At(t, i+1)); result != lua.LNil {
			return vm.Return(L, result)
		}
	}
	return 0
}
