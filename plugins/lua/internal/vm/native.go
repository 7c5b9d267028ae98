package vm

import (
	"maps"
	"slices"
)

// Top is the number of a Native's arguments and of what it has pushed.
func (th *Thread) Top() int { return th.top - th.frame.base }

// SetTop drops all but the first n of those.
func (th *Thread) SetTop(n int) { th.top = th.frame.base + n }

// Push adds a value after them.
func (th *Thread) Push(value Value) {
	th.reach(th.top + 1)
	th.stack[th.top] = value
	th.top++
}

// PushList pushes a list of nils and lends its items. A weighing finds the values that a Native keeps there.
func (th *Thread) PushList(length int) []Value {
	var list *Table
	th.Briefly(func() { list = th.NewTable(length, 0) })
	th.Push(list.Value())
	return list.array
}

// Insert adds a value before the nth.
func (th *Thread) Insert(n int, value Value) {
	th.Push(value)
	rest := th.Args(n)
	copy(rest[1:], rest)
	rest[0] = value
}

// Return pushes a Native's results and returns their number.
func (th *Thread) Return(results ...Value) int {
	for _, result := range results {
		th.Push(result)
	}
	return len(results)
}

// Args lends the arguments from the nth on, until the stack changes.
func (th *Thread) Args(n int) []Value { return th.stack[min(th.frame.base+n-1, th.top):th.top] }

// Arg returns the nth argument, counted from 1, or nil.
func (th *Thread) Arg(n int) Value {
	if at := th.frame.base + n - 1; at < th.top {
		return th.stack[at]
	}
	return Value{}
}

// AnyArg returns the nth argument, which must be present.
func (th *Thread) AnyArg(n int) Value {
	if n > th.Top() {
		th.ArgError(n, "value expected")
	}
	th.chargeText(th.Arg(n))
	return th.Arg(n)
}

// StringArg returns the nth argument as a string.
func (th *Thread) StringArg(n int) string {
	text, ok := th.Arg(n).ToString()
	if !ok {
		th.TypeError(n, "string")
	}
	th.chargeText(th.Arg(n))
	return text
}

// OptStringArg is StringArg with a default for nil.
func (th *Thread) OptStringArg(n int, fallback string) string {
	if th.Arg(n).IsNil() {
		return fallback
	}
	return th.StringArg(n)
}

// NumberArg returns the nth argument as a number.
func (th *Thread) NumberArg(n int) float64 {
	f, ok := th.ToNumber(th.Arg(n))
	if !ok {
		th.TypeError(n, "number")
	}
	return f
}

// ToNumber is Value.ToNumber at the script's expense.
func (th *Thread) ToNumber(value Value) (float64, bool) {
	if text, ok := value.AsString(); ok {
		th.Charge(len(text))
	}
	return value.ToNumber()
}

// IntArg returns the nth argument as an integer, small enough to add to another.
func (th *Thread) IntArg(n int) int { return int(max(-1<<53, min(Truncate(th.NumberArg(n)), 1<<53))) }

// OptIntArg is IntArg with a default for nil.
func (th *Thread) OptIntArg(n, fallback int) int {
	if th.Arg(n).IsNil() {
		return fallback
	}
	return th.IntArg(n)
}

// TableArg returns the nth argument, which must be a table.
func (th *Thread) TableArg(n int) *Table {
	t := th.Arg(n).AsTable()
	if t == nil {
		th.TypeError(n, "table")
	}
	return t
}

// WritableTableArg is TableArg for one that is about to be changed.
func (th *Thread) WritableTableArg(n int) *Table {
	t := th.TableArg(n)
	th.checkWritable(t)
	return t
}

// FunctionArg returns the nth argument, which must be a function.
func (th *Thread) FunctionArg(n int) *Function {
	fn := th.Arg(n).AsFunction()
	if fn == nil {
		th.TypeError(n, "function")
	}
	return fn
}

// Library returns a table of functions.
func (th *Thread) Library(functions map[string]Native) *Table {
	return th.NewTable(0, len(functions)).Define(th, functions)
}

// Define adds functions to a table, in an order that is the same on every machine, and returns it.
func (t *Table) Define(th *Thread, functions map[string]Native) *Table {
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		t.SetField(th, name, th.NewFunc(functions[name]))
	}
	return t
}
