package vm

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Intrinsics are the functions that compiled code calls in place of some of
// gopher-lua's instructions. They are upvalues with names that no script can spell.
const (
	opGet       = "(get)"
	opSet       = "(set)"
	opSetGlobal = "(set global)"
	opConcat    = "(concat)"
	opForNumber = "(for number)"
	opFieldKey  = "(field key)"
	opFinish    = "(finish table)"
)

func intrinsics() map[string]lua.LGFunction {
	return map[string]lua.LGFunction{
		opGet:       func(L *lua.LState) int { return Return(L, Index(L, L.Get(1), L.Get(2))) },
		opSet:       func(L *lua.LState) int { return assign(L, L.Get(1), L.Get(2), L.Get(3)) },
		opSetGlobal: func(L *lua.LState) int { return assign(L, FunctionAt(L, 1).Env, L.Get(1), L.Get(2)) },
		opConcat:    concat,
		opForNumber: forNumber,
		opFieldKey:  fieldKey,
		opFinish:    finishTable,
	}
}

const maxMetatableChain = 100

// Index is object[key], with metamethods.
func Index(L *lua.LState, object, key lua.LValue) lua.LValue {
	for range maxMetatableChain {
		if t, ok := object.(*lua.LTable); ok {
			if value := Get(t, key); value != lua.LNil || t.Metatable == lua.LNil {
				return value
			}
		}
		handler := L.GetMetaField(object, "__index")
		switch handler.Type() {
		case lua.LTNil:
			return lua.LNil
		case lua.LTFunction:
			return Call(L, handler, object, key)
		default:
			object = handler
		}
	}
	Raise(L, "loop in gettable")
	return lua.LNil
}

func assign(L *lua.LState, object, key, value lua.LValue) int {
	for range maxMetatableChain {
		t, ok := object.(*lua.LTable)
		if !ok {
			return cannotIndex(L, object, key)
		}
		CheckWritable(L, t)
		handler := lua.LNil
		if t.Metatable != lua.LNil && Get(t, key) == lua.LNil {
			handler = L.GetMetaField(t, "__newindex")
		}
		switch handler.Type() {
		case lua.LTNil:
			Set(L, t, key, value)
			return 0
		case lua.LTFunction:
			Call(L, handler, t, key, value)
			return 0
		default:
			object = handler
		}
	}
	Raise(L, "loop in settable")
	return 0
}

func concat(L *lua.LState) int {
	var few [8]string
	parts, size := few[:0], 0
	for i := 1; i <= L.GetTop(); i++ {
		text, ok := ToString(L.Get(i))
		if !ok {
			return concatPairwise(L)
		}
		parts, size = append(parts, text), size+len(text)
	}
	Charge(L, size)
	return Return(L, lua.LString(strings.Join(parts, "")))
}

func concatPairwise(L *lua.LState) int {
	right := L.Get(-1)
	for i := L.GetTop() - 1; i >= 1; i-- {
		right = concatPair(L, L.Get(i), right)
	}
	return Return(L, right)
}

func concatPair(L *lua.LState, left, right lua.LValue) lua.LValue {
	head, leftOK := ToString(left)
	tail, rightOK := ToString(right)
	if leftOK && rightOK {
		Charge(L, len(head)+len(tail))
		return lua.LString(head + tail)
	}
	for _, operand := range []lua.LValue{left, right} {
		if handler := L.GetMetaField(operand, "__concat"); handler != lua.LNil {
			return Call(L, handler, left, right)
		}
	}
	if leftOK {
		left = right
	}
	Raise(L, "attempt to concatenate a %s value", left.Type())
	return lua.LNil
}

// forNumber converts a loop's bound, as in "for i = 1, ARGV[1]".
func forNumber(L *lua.LState) int {
	if L.Get(2).Type() == lua.LTNumber {
		return 1
	}
	f, ok := ToNumber(L.Get(2))
	if !ok {
		Raise(L, "'for' %s must be a number", L.Get(1))
	}
	return Return(L, lua.LNumber(f))
}

// fieldKey keeps a table constructor's large integer keys out of the array.
func fieldKey(L *lua.LState) int {
	if i, ok := arrayIndex(L.Get(1)); ok && i > denseKeys {
		L.Push(sparseKey(i))
	}
	return 1
}

// finishTable takes a new table, its number of positional fields, and more of them.
func finishTable(L *lua.LState) int {
	t, count := Table(L, 1), Int(L, 2)
	for i := denseKeys + 1; i <= count; i++ {
		if t.RawGetH(sparseKey(i)) != lua.LNil {
			t.RawSetH(sparseKey(i), lua.LNil)
		}
	}
	absorb(t, t.Len())
	for i := 3; i <= L.GetTop(); i++ {
		SetAt(t, count+i-2, L.Get(i))
	}
	return Return(L, t)
}
