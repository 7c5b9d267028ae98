package stdlib

import (
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

const (
	maxCaptures     = 32
	maxPatternDepth = 5000
	noMatch         = -1

	// The end of a capture that is still open, and of one that is a position.
	captureOpen     = -1
	capturePosition = -2
)

type capture struct{ start, end int }

// matcher matches Lua patterns by backtracking. Every step is charged, so a
// pattern that takes forever can be killed like any other loop.
type matcher struct {
	L        *lua.LState
	subject  string
	captures [maxCaptures]capture
	count    int
}

// matchAt returns the end of a match that starts at the offset, or noMatch.
func (m *matcher) matchAt(at int, pattern string) int {
	m.count = 0
	return m.match(at, pattern, 0)
}

func (m *matcher) match(at int, pattern string, depth int) int {
	if depth > maxPatternDepth {
		vm.Raise(m.L, "pattern too complex")
	}
	for pattern != "" && at != noMatch {
		vm.Charge(m.L, 16)
		switch {
		case pattern[0] == '(':
			return m.open(at, pattern[1:], depth+1)
		case pattern[0] == ')':
			return m.close(at, pattern[1:], depth+1)
		case pattern == "$" && at == len(m.subject):
			return at
		case pattern == "$":
			return noMatch
		case strings.HasPrefix(pattern, "%b"):
			at, pattern = m.balanced(at, pattern[2:])
		case strings.HasPrefix(pattern, "%f"):
			at, pattern = m.frontier(at, pattern[2:])
		case pattern[0] == '%' && len(pattern) > 1 && isDigit(pattern[1]):
			at, pattern = m.backReference(at, int(pattern[1])-'1'), pattern[2:]
		default:
			class, rest := m.cutClass(pattern)
			if rest != "" && strings.IndexByte("*+?-", rest[0]) >= 0 {
				return m.repetition(at, class, rest[0], rest[1:], depth+1)
			}
			if !m.has(at, class) {
				return noMatch
			}
			at, pattern = at+1, rest
		}
	}
	return at
}

func (m *matcher) has(at int, class string) bool {
	return at < len(m.subject) && inClass(m.subject[at], class)
}

func (m *matcher) repetition(at int, class string, kind byte, rest string, depth int) int {
	if kind == '-' {
		for ; ; at++ {
			if end := m.match(at, rest, depth); end != noMatch || !m.has(at, class) {
				return end
			}
		}
	}
	longest := at
	for m.has(longest, class) && (kind != '?' || longest == at) {
		vm.Charge(m.L, len(class))
		longest++
	}
	if kind == '+' {
		at++
	}
	for ; longest >= at; longest-- {
		if end := m.match(longest, rest, depth); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (m *matcher) open(at int, rest string, depth int) int {
	if m.count == maxCaptures {
		vm.Raise(m.L, "too many captures")
	}
	m.captures[m.count] = capture{at, captureOpen}
	if strings.HasPrefix(rest, ")") {
		m.captures[m.count].end, rest = capturePosition, rest[1:]
	}
	m.count++
	end := m.match(at, rest, depth)
	if end == noMatch {
		m.count--
	}
	return end
}

func (m *matcher) close(at int, rest string, depth int) int {
	i := m.count - 1
	for i >= 0 && m.captures[i].end != captureOpen {
		i--
	}
	if i < 0 {
		vm.Raise(m.L, "invalid pattern capture")
	}
	m.captures[i].end = at
	end := m.match(at, rest, depth)
	if end == noMatch {
		m.captures[i].end = captureOpen
	}
	return end
}

func (m *matcher) balanced(at int, pattern string) (int, string) {
	if len(pattern) < 2 {
		vm.Raise(m.L, "unbalanced pattern")
	}
	if !strings.HasPrefix(m.subject[at:], pattern[:1]) {
		return noMatch, ""
	}
	for i, open := at+1, 1; i < len(m.subject); i++ {
		vm.Charge(m.L, 1)
		switch m.subject[i] {
		case pattern[1]:
			if open--; open == 0 {
				return i + 1, pattern[2:]
			}
		case pattern[0]:
			open++
		}
	}
	return noMatch, ""
}

func (m *matcher) frontier(at int, pattern string) (int, string) {
	if !strings.HasPrefix(pattern, "[") {
		vm.Raise(m.L, "missing '[' after '%%f' in pattern")
	}
	class, rest := m.cutClass(pattern)
	var before, after byte
	if at > 0 {
		before = m.subject[at-1]
	}
	if at < len(m.subject) {
		after = m.subject[at]
	}
	if inClass(before, class) || !inClass(after, class) {
		return noMatch, ""
	}
	return at, rest
}

func (m *matcher) backReference(at, i int) int {
	if i < 0 || i >= m.count || m.captures[i].end == captureOpen {
		vm.Raise(m.L, "invalid capture index")
	}
	c := m.captures[i]
	if c.end == capturePosition || !strings.HasPrefix(m.subject[at:], m.subject[c.start:c.end]) {
		return noMatch
	}
	return at + c.end - c.start
}

// cutClass splits off the leading item that matches one byte.
func (m *matcher) cutClass(pattern string) (class, rest string) {
	switch pattern[0] {
	case '%':
		if len(pattern) == 1 {
			vm.Raise(m.L, "malformed pattern (ends with '%%')")
		}
		return pattern[:2], pattern[2:]
	case '[':
		first := 1
		if strings.HasPrefix(pattern, "[^") {
			first++
		}
		for i := first; i < len(pattern); i++ {
			if pattern[i] == '%' {
				i++
			} else if pattern[i] == ']' && i > first {
				vm.Charge(m.L, i)
				return pattern[:i+1], pattern[i+1:]
			}
		}
		vm.Raise(m.L, "malformed pattern (missing ']')")
	}
	return pattern[:1], pattern[1:]
}

func inClass(c byte, class string) bool {
	switch class[0] {
	case '.':
		return true
	case '%':
		return inNamedClass(c, class[1])
	case '[':
		set, negated := strings.CutPrefix(class[1:len(class)-1], "^")
		return inSet(c, set) != negated
	}
	return c == class[0]
}

func inSet(c byte, set string) (found bool) {
	for set != "" && !found {
		switch {
		case set[0] == '%' && len(set) > 1:
			found, set = inNamedClass(c, set[1]), set[2:]
		case len(set) > 2 && set[1] == '-':
			found, set = set[0] <= c && c <= set[2], set[3:]
		default:
			found, set = c == set[0], set[1:]
		}
	}
	return found
}

func inNamedClass(c, name byte) (found bool) {
	switch name | 0x20 {
	case 'a':
		found = isLetter(c)
	case 'c':
		found = c < ' ' || c == 0x7f
	case 'd':
		found = isDigit(c)
	case 'l':
		found = c-'a' < 26
	case 'p':
		found = c > ' ' && c < 0x7f && !isLetter(c) && !isDigit(c)
	case 's':
		found = strings.IndexByte(vm.Spaces, c) >= 0
	case 'u':
		found = c-'A' < 26
	case 'w':
		found = isLetter(c) || isDigit(c)
	case 'x':
		found = isDigit(c) || (c|0x20)-'a' < 6
	case 'z':
		found = c == 0
	default:
		return c == name
	}
	return found == (name >= 'a') // Upper case names the complement.
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }
