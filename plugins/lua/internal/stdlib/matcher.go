package stdlib

import (
	"strings"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

const noMatch = -1

// extent is a part of the subject.
type extent struct{ start, end int }

// matcher runs a pattern on a subject. Every step is charged, so a pattern
// that takes forever can be killed like any other loop.
type matcher struct {
	*pattern
	th      *vm.Thread
	subject string
	marks   [maxCaptures][2]int
}

// choice is a repetition that has other lengths left to try.
type choice struct {
	step int
	extent
}

// search returns the first match at or after an offset. Its end is noMatch if there is none.
func (m *matcher) search(from int, anchored bool) extent {
	var few [8]choice
	for at := from; at <= len(m.subject); at++ {
		if end := m.matchAt(at, few[:0]); end != noMatch || anchored {
			return extent{at, end}
		}
	}
	return extent{end: noMatch}
}

// matchAt returns the end of a match that starts at the offset, or noMatch.
// Going back undoes no marks, since the steps that set them are taken again.
func (m *matcher) matchAt(at int, choices []choice) int {
	for i := 0; i < len(m.steps); i++ {
		s := &m.steps[i]
		end := m.take(s, at)
		m.th.Charge(16 + max(0, end-at))
		if s.kind == stepFewest || end > at && (s.kind == stepMost || s.kind == stepOptional) {
			choices = append(choices, choice{i, extent{at, end}})
		}
		for at = end; at == noMatch; {
			if len(choices) == 0 {
				return noMatch
			}
			last := &choices[len(choices)-1]
			if i, at = last.step, m.retake(last); at == noMatch {
				choices = choices[:len(choices)-1]
			}
		}
	}
	if m.mistake != "" {
		m.th.Raise("%s", m.mistake)
	}
	return at
}

func (m *matcher) has(at int, set *byteSet) bool {
	return at < len(m.subject) && set.has(m.subject[at])
}

// take returns where a step's first attempt ends, or noMatch.
func (m *matcher) take(s *step, at int) int {
	fits := true
	switch s.kind {
	case stepOne:
		fits, at = m.has(at, &s.set), at+1
	case stepOptional:
		if m.has(at, &s.set) {
			at++
		}
	case stepMost:
		for m.has(at, &s.set) {
			at++
		}
	case stepMark:
		m.marks[s.a][s.b] = at
	case stepAgain:
		text := m.marked(int(s.a))
		m.th.Charge(len(text) / 16)
		fits, at = strings.HasPrefix(m.subject[at:], text), at+len(text)
	case stepBalanced:
		return m.pairEnd(at, s.a, s.b)
	case stepFrontier:
		fits = s.set.has(m.byteAt(at)) && !s.set.has(m.byteAt(at-1))
	case stepEnd:
		fits = at == len(m.subject)
	}
	if !fits {
		return noMatch
	}
	return at
}

// retake moves a repetition on to its next length, and returns its end, or noMatch.
func (m *matcher) retake(c *choice) int {
	switch s := &m.steps[c.step]; {
	case s.kind == stepFewest && m.has(c.end, &s.set):
		c.end++
	case s.kind != stepFewest && c.end > c.start:
		c.end--
	default:
		return noMatch
	}
	return c.end
}

func (m *matcher) marked(i int) string { return m.subject[m.marks[i][0]:m.marks[i][1]] }

// byteAt is 0 outside the subject.
func (m *matcher) byteAt(at int) byte {
	if at < 0 || at >= len(m.subject) {
		return 0
	}
	return m.subject[at]
}

func (m *matcher) pairEnd(at int, opening, closing byte) int {
	if at == len(m.subject) || m.subject[at] != opening {
		return noMatch
	}
	inner := 0
	for i, c := range []byte(m.subject[at+1:]) {
		switch {
		case c == closing && inner == 0:
			return at + i + 2
		case c == closing:
			inner--
		case c == opening:
			inner++
		}
	}
	m.th.Charge(len(m.subject) - at)
	return noMatch
}

// capture returns the ith capture. The whole match stands in for a missing first one.
func (m *matcher) capture(i int, whole extent) vm.Value {
	switch {
	case i == 0 && len(m.captures) == 0:
		return m.th.NewString(m.subject[whole.start:whole.end])
	case i >= len(m.captures):
		m.th.Raise("invalid capture index")
	case m.captures[i] == captureUnfinished:
		m.th.Raise("unfinished capture")
	case m.captures[i] == capturePosition:
		return vm.Number(m.marks[i][0] + 1)
	}
	return m.th.NewString(m.marked(i))
}

func (m *matcher) pushCaptures(whole extent) int {
	count := max(1, len(m.captures))
	for i := range count {
		m.th.Push(m.capture(i, whole))
	}
	return count
}
