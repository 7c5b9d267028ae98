package stdlib

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

// search returns the first match at or after an offset. Its end is noMatch if there is none.
func (m *matcher) search(from int, pattern string, anchored bool) capture {
	for at := from; at <= len(m.subject); at++ {
		if end := m.matchAt(at, pattern); end != noMatch || anchored {
			return capture{at, end}
		}
	}
	return capture{end: noMatch}
}

// capture returns the ith capture. The whole match stands in for a missing first one.
func (m *matcher) capture(i int, whole capture) lua.LValue {
	c := whole
	if i < m.count {
		c = m.captures[i]
	} else if i > 0 {
		vm.Raise(m.L, "invalid capture index")
	}
	switch c.end {
	case captureOpen:
		vm.Raise(m.L, "unfinished capture")
	case capturePosition:
		return lua.LNumber(c.start + 1)
	}
	return lua.LString(m.subject[c.start:c.end])
}

func (m *matcher) pushCaptures(whole capture) int {
	count := max(1, m.count)
	for i := range count {
		m.L.Push(m.capture(i, whole))
	}
	return count
}

func startOffset(L *lua.LState, subject string) int {
	return max(0, min(absolute(vm.OptInt(L, 3, 1), subject)-1, len(subject)))
}

func find(L *lua.LState) int {
	subject, pattern := vm.String(L, 1), vm.String(L, 2)
	from := startOffset(L, subject)
	if L.ToBool(4) || !strings.ContainsAny(pattern, "^$*+?.([%-") {
		at := strings.Index(subject[from:], pattern)
		if at < 0 {
			vm.Charge(L, (len(subject)-from)/16)
			return vm.Return(L, lua.LNil)
		}
		vm.Charge(L, at/16)
		return vm.Return(L, lua.LNumber(from+at+1), lua.LNumber(from+at+len(pattern)))
	}
	m := matcher{L: L, subject: subject}
	pattern, anchored := strings.CutPrefix(pattern, "^")
	found := m.search(from, pattern, anchored)
	if found.end == noMatch {
		return vm.Return(L, lua.LNil)
	}
	results := vm.Return(L, lua.LNumber(found.start+1), lua.LNumber(found.end))
	if m.count > 0 {
		results += m.pushCaptures(found)
	}
	return results
}

func match(L *lua.LState) int {
	m := matcher{L: L, subject: vm.String(L, 1)}
	pattern, anchored := strings.CutPrefix(vm.String(L, 2), "^")
	found := m.search(startOffset(L, m.subject), pattern, anchored)
	if found.end == noMatch {
		return vm.Return(L, lua.LNil)
	}
	return m.pushCaptures(found)
}

func matchAll(L *lua.LState) int {
	subject, pattern, from := vm.String(L, 1), vm.String(L, 2), 0
	return vm.Return(L, L.NewFunction(func(L *lua.LState) int {
		m := matcher{L: L, subject: subject}
		found := m.search(from, pattern, false)
		if found.end == noMatch {
			return 0
		}
		from = max(found.end, found.start+1)
		return m.pushCaptures(found)
	}))
}

func substitute(L *lua.LState) int {
	m := matcher{L: L, subject: vm.String(L, 1)}
	pattern, anchored := strings.CutPrefix(vm.String(L, 2), "^")
	replacement, limit := L.Get(3), vm.OptInt(L, 4, len(m.subject)+1)
	if kind := replacement.Type(); kind != lua.LTTable && kind != lua.LTFunction && !lua.LVCanConvToString(replacement) {
		vm.ArgError(L, 3, "string/function/table expected")
	}
	if anchored {
		limit = min(limit, 1)
	}
	out := vm.Builder{L: L}
	count, copied := 0, 0
	for from := 0; count < limit; count++ {
		found := m.search(from, pattern, anchored)
		if found.end == noMatch {
			break
		}
		out.Add(m.subject[copied:found.start])
		m.replace(&out, found, replacement)
		copied, from = found.end, max(found.end, found.start+1)
	}
	out.Add(m.subject[copied:])
	return vm.Return(L, out.Value(), lua.LNumber(count))
}

func (m *matcher) replace(out *vm.Builder, found capture, replacement lua.LValue) {
	var value lua.LValue
	switch replacement.Type() {
	case lua.LTTable:
		value = vm.Index(m.L, replacement, m.capture(0, found))
	case lua.LTFunction:
		m.L.Push(replacement)
		m.L.Call(m.pushCaptures(found), 1)
		value = m.L.Get(-1)
		m.L.Pop(1)
	default:
		template, _ := vm.ToString(replacement)
		m.expand(out, found, template)
		return
	}
	text, ok := vm.ToString(value)
	if lua.LVIsFalse(value) {
		text = m.subject[found.start:found.end]
	} else if !ok {
		vm.Raise(m.L, "invalid replacement value (a %s)", value.Type())
	}
	out.Add(text)
}

func (m *matcher) expand(out *vm.Builder, found capture, template string) {
	for template != "" {
		literal, rest, _ := strings.Cut(template, "%")
		out.Add(literal)
		switch {
		case rest == "":
			return
		case rest[0] == '0':
			out.Add(m.subject[found.start:found.end])
		case isDigit(rest[0]):
			text, _ := vm.ToString(m.capture(int(rest[0]-'1'), found))
			out.Add(text)
		default:
			out.AddByte(rest[0])
		}
		template = rest[1:]
	}
}
