package stdlib

import (
	"sort"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

func openTable(th *vm.Thread) *vm.Table {
	return th.Library(map[string]vm.Native{
		"concat": join, "insert": insert, "remove": remove, "sort": sortTable,
		"maxn": largestKey, "foreach": forEach, "foreachi": forEachIndex,
		"getn": func(th *vm.Thread) int { return th.Return(vm.Number(th.TableArg(1).Len(th))) },
	})
}

func join(th *vm.Thread) int {
	t, separator := th.TableArg(1), th.OptStringArg(2, "")
	first, last := th.OptIntArg(3, 1), th.OptIntArg(4, t.Len(th))
	out := vm.Builder{Thread: th}
	for i := first; i <= last; i++ {
		text, ok := t.At(i).ToString()
		if !ok {
			th.Raise("invalid value (%s) at index %d in table for 'concat'", t.At(i).Type(), i)
		}
		if i > first {
			out.Add(separator)
		}
		out.Add(text)
	}
	return th.Return(out.Value())
}

func insert(th *vm.Thread) int {
	t := th.WritableTableArg(1)
	end := t.Len(th) + 1
	position := end
	if th.Top() == 3 {
		position = th.IntArg(2)
	} else if th.Top() != 2 {
		th.Raise("wrong number of arguments to 'insert'")
	}
	for i := end; i > position; i-- {
		th.Charge(16)
		t.SetAt(th, i, t.At(i-1))
	}
	t.SetAt(th, position, th.Arg(th.Top()))
	return 0
}

func remove(th *vm.Thread) int {
	t := th.WritableTableArg(1)
	last := t.Len(th)
	position := th.OptIntArg(2, last)
	if position < 1 || position > last {
		return 0
	}
	removed := t.At(position)
	for i := position; i < last; i++ {
		th.Charge(16)
		t.SetAt(th, i, t.At(i+1))
	}
	t.SetAt(th, last, vm.Nil())
	return th.Return(removed)
}

func sortTable(th *vm.Thread) int {
	t, order := th.WritableTableArg(1), th.Arg(2)
	if !order.IsNil() && order.AsFunction() == nil {
		th.TypeError(2, "function")
	}
	// Sorting a copy is safe from an order function that changes the table.
	values := th.PushList(t.Len(th))
	for i := range values {
		values[i] = t.At(i + 1)
	}
	sort.Slice(values, func(i, j int) bool {
		th.Charge(vm.StepCost)
		if order.IsNil() {
			return th.Less(values[i], values[j])
		}
		return th.Call(order, values[i], values[j]).IsTrue()
	})
	for i, value := range values {
		t.SetAt(th, i+1, value)
	}
	return 0
}

func largestKey(th *vm.Thread) int {
	largest := 0.0
	for key := range th.Walk(th.TableArg(1)) {
		if n, ok := key.AsNumber(); ok {
			largest = max(largest, n)
		}
	}
	return th.Return(vm.Number(largest))
}

func forEach(th *vm.Thread) int {
	t, visit := th.TableArg(1), th.FunctionArg(2).Value()
	for key, value := range th.Walk(t) {
		if result := th.Call(visit, key, value); !result.IsNil() {
			return th.Return(result)
		}
	}
	return 0
}

func forEachIndex(th *vm.Thread) int {
	t, visit := th.TableArg(1), th.FunctionArg(2).Value()
	for i := range t.Len(th) {
		if result := th.Call(visit, vm.Number(i+1), t.At(i+1)); !result.IsNil() {
			return th.Return(result)
		}
	}
	return 0
}
