package stdlib

import (
	"slices"
	"strings"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

func startOffset(th *vm.Thread, subject string) int {
	return max(0, min(absolute(th.OptIntArg(3, 1), subject)-1, len(subject)))
}

// indexOf is strings.Index in steps that can be interrupted. That alone takes quadratic time on texts that defeat its hash.
func indexOf(th *vm.Thread, subject, sought string) int {
	head := sought[:min(len(sought), 32)]
	for from := 0; ; from++ {
		skipped := strings.Index(subject[from:], head)
		if skipped < 0 {
			return noMatch
		}
		if from += skipped; strings.HasPrefix(subject[from:], sought) {
			return from
		}
		th.Charge(len(head) + len(sought)/16)
	}
}

func (c patternCache) find(th *vm.Thread) int {
	subject, pattern := th.StringArg(1), th.StringArg(2)
	from := startOffset(th, subject)
	if th.Arg(4).IsTrue() || !strings.ContainsAny(pattern, "^$*+?.([%-") {
		at := indexOf(th, subject[from:], pattern)
		if at < 0 {
			return th.Return(vm.Nil())
		}
		return th.Return(vm.Number(from+at+1), vm.Number(from+at+len(pattern)))
	}
	pattern, anchored := strings.CutPrefix(pattern, "^")
	m := matcher{th: th, subject: subject, pattern: c.compiled(th, pattern)}
	found := m.search(from, anchored)
	if found.end == noMatch {
		return th.Return(vm.Nil())
	}
	results := th.Return(vm.Number(found.start+1), vm.Number(found.end))
	if len(m.captures) > 0 {
		results += m.pushCaptures(found)
	}
	return results
}

func (c patternCache) match(th *vm.Thread) int {
	subject := th.StringArg(1)
	pattern, anchored := strings.CutPrefix(th.StringArg(2), "^")
	m := matcher{th: th, subject: subject, pattern: c.compiled(th, pattern)}
	found := m.search(startOffset(th, subject), anchored)
	if found.end == noMatch {
		return th.Return(vm.Nil())
	}
	return m.pushCaptures(found)
}

func (c patternCache) matchAll(th *vm.Thread) int {
	subject, pattern, from := th.StringArg(1), th.StringArg(2), 0
	return th.Return(th.NewFunc(func(th *vm.Thread) int {
		m := matcher{th: th, subject: subject, pattern: c.compiled(th, pattern)}
		found := m.search(from, false)
		if found.end == noMatch {
			return 0
		}
		from = max(found.end, found.start+1)
		return m.pushCaptures(found)
	}, th.Arg(1), th.Arg(2)))
}

func (c patternCache) substitute(th *vm.Thread) int {
	subject := th.StringArg(1)
	pattern, anchored := strings.CutPrefix(th.StringArg(2), "^")
	m := matcher{th: th, subject: subject, pattern: c.compiled(th, pattern)}
	replacement, limit := th.Arg(3), th.OptIntArg(4, len(m.subject)+1)
	if !slices.Contains([]string{"string", "number", "table", "function"}, replacement.Type()) {
		th.ArgError(3, "string/function/table expected")
	}
	if anchored {
		limit = min(limit, 1)
	}
	out := vm.Builder{Thread: th}
	count, copied := 0, 0
	for from := 0; count < limit; count++ {
		found := m.search(from, anchored)
		if found.end == noMatch {
			break
		}
		out.Add(m.subject[copied:found.start])
		m.replace(&out, found, replacement)
		copied, from = found.end, max(found.end, found.start+1)
	}
	out.Add(m.subject[copied:])
	return th.Return(out.Value(), vm.Number(count))
}

func (m *matcher) replace(out *vm.Builder, found extent, replacement vm.Value) {
	var value vm.Value
	switch replacement.Type() {
	case "table":
		m.th.Briefly(func() { value = m.th.Index(replacement, m.capture(0, found)) })
	case "function":
		m.th.Briefly(func() {
			top := m.th.Top()
			m.pushCaptures(found)
			value = m.th.Call(replacement, m.th.Args(top+1)...)
			m.th.SetTop(top)
		})
	default:
		template, _ := replacement.ToString()
		m.expand(out, found, template)
		return
	}
	text, ok := value.ToString()
	if !value.IsTrue() {
		text = m.subject[found.start:found.end]
	} else if !ok {
		m.th.Raise("invalid replacement value (a %s)", value.Type())
	}
	out.Add(text)
}

func (m *matcher) expand(out *vm.Builder, found extent, template string) {
	for template != "" {
		literal, rest, escaped := strings.Cut(template, "%")
		out.Add(literal)
		switch {
		case !escaped:
			return
		case rest == "":
			out.AddByte(0) // C reads the end of the string as the escaped byte.
			return
		case rest[0] == '0':
			out.Add(m.subject[found.start:found.end])
		case isDigit(rest[0]):
			var text string
			m.th.Briefly(func() { text = m.capture(int(rest[0]-'1'), found).String() })
			out.Add(text)
		default:
			out.AddByte(rest[0])
		}
		template = rest[1:]
	}
}
