package stdlib

import (
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

func openString(m *vm.Machine) *lua.LTable {
	L := m.State()
	library := vm.Library(L, map[string]lua.LGFunction{
		"byte": byteValues, "char": fromBytes, "sub": substring, "rep": repeat, "format": format, "dump": dump,
		"find": find, "match": match, "gmatch": matchAll, "gfind": matchAll, "gsub": substitute,
		"len":     func(L *lua.LState) int { return vm.Return(L, lua.LNumber(len(vm.String(L, 1)))) },
		"reverse": editBytes(slices.Reverse[[]byte]),
		"lower":   editBytes(func(text []byte) { flipCase(text, 'A') }),
		"upper":   editBytes(func(text []byte) { flipCase(text, 'a') }),
	})
	metatable := L.GetMetatable(lua.LString("")).(*lua.LTable)
	metatable.RawSetString("__index", library)
	m.Freeze(metatable)
	return library
}

func editBytes(edit func([]byte)) lua.LGFunction {
	return func(L *lua.LState) int {
		text := vm.String(L, 1)
		vm.Charge(L, 2*len(text))
		edited := []byte(text)
		edit(edited)
		return vm.Return(L, lua.LString(edited))
	}
}

// flipCase changes the case of the 26 letters that start at first.
func flipCase(text []byte, first byte) {
	for i, c := range text {
		if c-first < 26 {
			text[i] ^= 0x20
		}
	}
}

// absolute turns a position that may count from the end into one from 1.
func absolute(position int, text string) int {
	if position < 0 {
		return max(0, position+len(text)+1)
	}
	return position
}

func span(text string, first, last int) string {
	first, last = max(1, absolute(first, text)), min(len(text), absolute(last, text))
	if first > last {
		return ""
	}
	return text[first-1 : last]
}

func substring(L *lua.LState) int {
	return vm.Return(L, lua.LString(span(vm.String(L, 1), vm.Int(L, 2), vm.OptInt(L, 3, -1))))
}

func byteValues(L *lua.LState) int {
	text, first := vm.String(L, 1), vm.OptInt(L, 2, 1)
	text = span(text, first, vm.OptInt(L, 3, first))
	if len(text) >= maxResults {
		vm.Raise(L, "stack overflow (string slice too long)")
	}
	for i := range len(text) {
		L.Push(lua.LNumber(text[i]))
	}
	return len(text)
}

func fromBytes(L *lua.LState) int {
	out := vm.Builder{L: L}
	for i := 1; i <= L.GetTop(); i++ {
		c := vm.Int(L, i)
		if c < 0 || c > 255 {
			vm.ArgError(L, i, "invalid value")
		}
		out.AddByte(byte(c))
	}
	return vm.Return(L, out.Value())
}

func repeat(L *lua.LState) int {
	text, count := vm.String(L, 1), max(0, vm.Int(L, 2))
	vm.Charge(L, int(min(float64(len(text))*float64(count), 1<<60)))
	return vm.Return(L, lua.LString(strings.Repeat(text, count)))
}

// dump returns the signature of compiled Lua and an identity, but no code:
// as in Redis, nothing that it returns can be loaded.
func dump(L *lua.LState) int {
	fn, ok := L.Get(1).(*lua.LFunction)
	if !ok || fn.IsG {
		vm.Raise(L, "unable to dump given function")
	}
	return vm.Return(L, lua.LString("\x1bLua"+fn.String()))
}
