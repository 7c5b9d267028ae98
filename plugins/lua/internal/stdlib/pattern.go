package stdlib

import (
	"math"
	"strings"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

const maxCaptures = 32

// pattern is a compiled Lua pattern. As that has no alternatives and repeats no
// groups, it is a straight list of steps, and its captures are known beforehand.
type pattern struct {
	steps    []step
	captures []captureKind
	// mistake is what is wrong with the text after the last step. Lua reports
	// that only to a search that gets so far.
	mistake string
}

type captureKind uint8

const (
	captureUnfinished captureKind = iota
	captureText
	capturePosition
)

type step struct {
	kind stepKind
	// a and b are described at each kind.
	a, b byte
	set  byteSet
}

type stepKind uint8

const (
	stepOne      stepKind = iota // a byte of the set
	stepOptional                 // one if possible
	stepMost                     // as many as possible
	stepFewest                   // as few as possible
	stepMark                     // notes the offset as the start (b is 0) or the end (1) of capture a
	stepAgain                    // the text of capture a
	stepBalanced                 // from the byte a to the b that pairs with it
	stepFrontier                 // the place where bytes of the set begin
	stepEnd                      // the end of the subject
)

func compilePattern(text string) *pattern {
	p := &pattern{}
	for text != "" && p.mistake == "" {
		text = p.addItem(text)
	}
	return p
}

func (p *pattern) add(s step) { p.steps = append(p.steps, s) }

// addItem compiles the first item of the text, and returns the rest.
func (p *pattern) addItem(text string) (rest string) {
	if text == "$" {
		p.add(step{kind: stepEnd})
		return ""
	}
	if text[0] == '(' || text[0] == ')' {
		return p.addParenthesis(text)
	}
	if text[0] == '%' && len(text) > 1 && (text[1] == 'b' || text[1] == 'f' || isDigit(text[1])) {
		return p.addSpecial(text[1], text[2:])
	}
	set, rest := p.readSet(text)
	if p.mistake != "" {
		return ""
	}
	switch rest[:min(1, len(rest))] {
	case "?":
		p.add(step{kind: stepOptional, set: set})
	case "-":
		p.add(step{kind: stepFewest, set: set})
	case "+":
		p.add(step{kind: stepOne, set: set})
		fallthrough
	case "*":
		p.add(step{kind: stepMost, set: set})
	default:
		p.add(step{kind: stepOne, set: set})
		return rest
	}
	return rest[1:]
}

func (p *pattern) addParenthesis(text string) (rest string) {
	if text[0] == ')' {
		for i := len(p.captures) - 1; i >= 0; i-- {
			if p.captures[i] == captureUnfinished {
				p.captures[i] = captureText
				p.add(step{kind: stepMark, a: byte(i), b: 1})
				return text[1:]
			}
		}
		p.mistake = "invalid pattern capture"
		return ""
	}
	if len(p.captures) == maxCaptures {
		p.mistake = "too many captures"
		return ""
	}
	p.add(step{kind: stepMark, a: byte(len(p.captures))})
	if rest, empty := strings.CutPrefix(text, "()"); empty {
		p.captures = append(p.captures, capturePosition)
		return rest
	}
	p.captures = append(p.captures, captureUnfinished)
	return text[1:]
}

// addSpecial compiles %b, %f or a reference to a capture.
func (p *pattern) addSpecial(name byte, text string) (rest string) {
	switch i := int(name) - '1'; {
	case name == 'b' && len(text) < 2:
		p.mistake = "unbalanced pattern"
	case name == 'b':
		p.add(step{kind: stepBalanced, a: text[0], b: text[1]})
		return text[2:]
	case name == 'f' && !strings.HasPrefix(text, "["):
		p.mistake = "missing '[' after '%f' in pattern"
	case name == 'f':
		if set, rest := p.readSet(text); p.mistake == "" {
			p.add(step{kind: stepFrontier, set: set})
			return rest
		}
	case i < 0 || i >= len(p.captures) || p.captures[i] == captureUnfinished:
		p.mistake = "invalid capture index"
	case p.captures[i] == capturePosition:
		p.add(step{kind: stepOne}) // A position has no text, so nothing matches.
	default:
		p.add(step{kind: stepAgain, a: byte(i)})
	}
	return text
}

// readSet reads an item that stands for one byte.
func (p *pattern) readSet(text string) (set byteSet, rest string) {
	switch {
	case text == "%":
		p.mistake = "malformed pattern (ends with '%')"
		return set, ""
	case text[0] == '%':
		return namedSet(text[1]), text[2:]
	case text[0] == '.':
		return set.complement(), text[1:]
	case text[0] != '[':
		return setOfRanges(text[:1] + text[:1]), text[1:]
	}
	members, negated := strings.CutPrefix(text[1:], "^")
	end := 0
	for ; end < len(members) && (end == 0 || members[end] != ']'); end++ {
		if members[end] == '%' {
			end++
		}
	}
	if end >= len(members) {
		p.mistake = "malformed pattern (missing ']')"
		return set, ""
	}
	if set = listedSet(members[:end]); negated {
		set = set.complement()
	}
	return set, members[end+1:]
}

// byteSet has a bit for each byte.
type byteSet [4]uint64

func (s *byteSet) has(c byte) bool { return s[c/64]>>(c%64)&1 != 0 }

func (s byteSet) complement() byteSet { return byteSet{^s[0], ^s[1], ^s[2], ^s[3]} }

func (s byteSet) union(t byteSet) byteSet {
	return byteSet{s[0] | t[0], s[1] | t[1], s[2] | t[2], s[3] | t[3]}
}

// setOfRanges takes pairs of a first and a last byte.
func setOfRanges(ranges string) (set byteSet) {
	for ; ranges != ""; ranges = ranges[2:] {
		for word := range set {
			first, last := max(int(ranges[0])-64*word, 0), min(int(ranges[1])-64*word, 63)
			if first <= last {
				set[word] |= uint64(math.MaxUint64) >> (63 - last + first) << first
			}
		}
	}
	return set
}

// namedSet is what a byte means after a percent sign.
func namedSet(name byte) byteSet {
	ranges := [...]string{"AZaz", "\x00\x1f\x7f\x7f", "09", "az", "!/:@[`{~", "\t\r  ", "AZ", "09AZaz", "09AFaf", "\x00\x00"}
	if i := strings.IndexByte("acdlpsuwxz", name); i >= 0 {
		return setOfRanges(ranges[i])
	}
	if i := strings.IndexByte("ACDLPSUWXZ", name); i >= 0 {
		return setOfRanges(ranges[i]).complement()
	}
	return setOfRanges(string([]byte{name, name}))
}

// listedSet reads what stands between square brackets.
func listedSet(list string) (set byteSet) {
	for list != "" {
		switch {
		case len(list) > 1 && list[0] == '%':
			set, list = set.union(namedSet(list[1])), list[2:]
		case len(list) > 2 && list[1] == '-':
			set, list = set.union(setOfRanges(list[:1]+list[2:3])), list[3:]
		default:
			set, list = set.union(setOfRanges(list[:1]+list[:1])), list[1:]
		}
	}
	return set
}

func isDigit(c byte) bool { return c-'0' < 10 }

// patternCache spares a machine the compiling of the few short patterns that its scripts use.
type patternCache map[string]*pattern

func (c patternCache) compiled(th *vm.Thread, text string) *pattern {
	const mostPatterns, longestPattern, sizePerByte = 32, 80, 64
	if p := c[text]; p != nil {
		return p
	}
	th.Allocate(sizePerByte * len(text))
	p := compilePattern(text)
	if len(text) <= longestPattern {
		if len(c) == mostPatterns {
			clear(c)
		}
		c[strings.Clone(text)] = p
	}
	return p
}
