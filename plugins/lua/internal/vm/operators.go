package vm

import (
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// installOperators gives the basic types metatables, which gopher-lua consults
// before its own rules. Those read "010" as 8, and have other error messages.
func (m *Machine) installOperators() {
	L := m.main
	handlers := map[string]lua.LGFunction{
		"__call":  cannotCall,
		"__index": func(L *lua.LState) int { return cannotIndex(L, L.Get(1), L.Get(2)) },
	}
	shared := Library(L, handlers)
	for _, sample := range []lua.LValue{lua.LNil, lua.LFalse, lua.LNumber(0), m.runBody, L} {
		L.SetMetatable(sample, shared)
	}
	for event, apply := range map[string]func(a, b float64) float64{
		"__add": func(a, b float64) float64 { return a + b },
		"__sub": func(a, b float64) float64 { return a - b },
		"__mul": func(a, b float64) float64 { return a * b },
		"__div": func(a, b float64) float64 { return a / b },
		"__mod": func(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) },
		"__pow": math.Pow,
		"__unm": func(a, _ float64) float64 { return -a },
	} {
		handlers[event] = arithmetic(event, apply)
	}
	L.SetMetatable(lua.LString(""), Library(L, handlers))

	handlers["__len"] = func(L *lua.LState) int {
		Raise(L, "attempt to get length of a %s value", L.Get(1).Type())
		return 0
	}
	absent := Library(L, handlers)
	L.SetMetatable(lua.LNil, absent)
	L.SetMetatable(lua.LFalse, absent)
}

func arithmetic(event string, apply func(a, b float64) float64) lua.LGFunction {
	return func(L *lua.LState) int {
		left, right := L.Get(1), L.Get(-1)
		a, leftOK := ToNumber(left)
		b, rightOK := ToNumber(right)
		if leftOK && rightOK {
			return Return(L, lua.LNumber(apply(a, b)))
		}
		if handler := L.GetMetaField(right, event); handler != lua.LNil && right.Type() == lua.LTTable {
			return Return(L, Call(L, handler, left, right))
		}
		if leftOK {
			left = right
		}
		Raise(L, "attempt to perform arithmetic on a %s value", left.Type())
		return 0
	}
}

func cannotIndex(L *lua.LState, object, key lua.LValue) int {
	if name, ok := key.(lua.LString); ok {
		Raise(L, "attempt to index a %s value (field '%.64s')", object.Type(), string(name))
	}
	Raise(L, "attempt to index a %s value", object.Type())
	return 0
}

func cannotCall(L *lua.LState) int {
	name, caller := calledAs(L), FunctionAt(L, 1)
	if name == "?" || caller == nil || caller.IsG {
		Raise(L, "attempt to call a %s value", L.Get(1).Type())
	}
	kind := "field"
	if slices.ContainsFunc(caller.Proto.DbgLocals, func(local *lua.DbgLocalInfo) bool { return local.Name == name }) {
		kind = "local"
	} else if slices.Contains(caller.Proto.DbgUpvalues, name) {
		kind = "upvalue"
	}
	Raise(L, "attempt to call %s '%s' (a %s value)", kind, name, L.Get(1).Type())
	return 0
}
