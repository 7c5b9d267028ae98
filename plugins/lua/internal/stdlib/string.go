package stdlib

import (
	"slices"
	"strings"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

func openString(th *vm.Thread) *vm.Table {
	patterns := patternCache{}
	library := th.Library(map[string]vm.Native{
		"byte": byteValues, "char": fromBytes, "sub": substring, "rep": repeat, "format": format, "dump": dump,
		"find": patterns.find, "match": patterns.match, "gmatch": patterns.matchAll, "gfind": patterns.matchAll, "gsub": patterns.substitute,
		"len":     func(th *vm.Thread) int { return th.Return(vm.Number(len(th.StringArg(1)))) },
		"reverse": editBytes(slices.Reverse[[]byte]),
		"lower":   editBytes(func(text []byte) { flipCase(text, 'A') }),
		"upper":   editBytes(func(text []byte) { flipCase(text, 'a') }),
	})
	th.StringMetatable = th.NewTable(0, 1)
	th.StringMetatable.SetField(th, "__index", library.Value())
	th.StringMetatable.Freeze()
	return library
}

func editBytes(edit func([]byte)) vm.Native {
	return func(th *vm.Thread) int {
		text := th.StringArg(1)
		th.Allocate(len(text))
		edited := []byte(text)
		edit(edited)
		return th.Return(vm.String(string(edited)))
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

func substring(th *vm.Thread) int {
	return th.Return(th.NewString(span(th.StringArg(1), th.IntArg(2), th.OptIntArg(3, -1))))
}

func byteValues(th *vm.Thread) int {
	text, first := th.StringArg(1), th.OptIntArg(2, 1)
	text = span(text, first, th.OptIntArg(3, first))
	if len(text)+th.Top() > maxResults {
		th.Raise("stack overflow (string slice too long)")
	}
	th.Charge(16 * len(text))
	for i := range len(text) {
		th.Push(vm.Number(text[i]))
	}
	return len(text)
}

func fromBytes(th *vm.Thread) int {
	out := vm.Builder{Thread: th}
	for i := 1; i <= th.Top(); i++ {
		c := th.IntArg(i)
		if c < 0 || c > 255 {
			th.ArgError(i, "invalid value")
		}
		out.AddByte(byte(c))
	}
	return th.Return(out.Value())
}

func repeat(th *vm.Thread) int {
	text, count := th.StringArg(1), max(0, th.IntArg(2))
	th.Allocate(int(min(float64(len(text))*float64(count), 1<<60)))
	return th.Return(vm.String(strings.Repeat(text, count)))
}

// dump returns the signature of compiled Lua and an identity, but no code:
// as in Redis, nothing that it returns can be loaded.
func dump(th *vm.Thread) int {
	if th.FunctionArg(1).IsNative() {
		th.Raise("unable to dump given function")
	}
	return th.Return(vm.String("\x1bLua" + th.Arg(1).String()))
}
