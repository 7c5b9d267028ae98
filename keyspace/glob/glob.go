// Package glob matches the patterns of KEYS, SCAN, PSUBSCRIBE, ACL and CONFIG GET.
//
// A pattern works on bytes: * matches any run, ? any one byte, [abc], [^abc]
// and [a-z] one byte of a class, and a backslash makes the next byte literal.
// No pattern is malformed: a class that is never closed ends with the pattern.
package glob

// Match reports whether pattern matches all of s; fold ignores ASCII letter
// case. It takes time O(len(pattern) × len(s)) at worst and does not allocate.
func Match(pattern, s []byte, fold bool) bool {
	// Only the latest star is ever retried: whatever an earlier one could
	// swallow, the latest can too.
	p, i := 0, 0
	afterStar, swallowed := -1, 0
	for i < len(s) {
		if p < len(pattern) {
			if pattern[p] == '*' {
				p++
				if p == len(pattern) {
					return true
				}
				afterStar, swallowed = p, i
				continue
			}
			if width, ok := matchByte(pattern[p:], s[i], fold); ok {
				p += width
				i++
				continue
			}
		}
		if afterStar < 0 {
			return false
		}
		swallowed++
		p, i = afterStar, swallowed
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// matchByte matches c against the pattern's first element, whose width it returns.
func matchByte(pattern []byte, c byte, fold bool) (width int, ok bool) {
	c = lower(c, fold)
	switch {
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchClass(pattern, c, fold)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, lower(pattern[1], fold) == c
	}
	return 1, lower(pattern[0], fold) == c
}

func matchClass(pattern []byte, c byte, fold bool) (width int, ok bool) {
	p := 1
	negated := p < len(pattern) && pattern[p] == '^'
	if negated {
		p++
	}
	for ; p < len(pattern) && pattern[p] != ']'; p++ {
		from, to := pattern[p], pattern[p]
		switch {
		case from == '\\' && p+1 < len(pattern):
			p++
			from, to = pattern[p], pattern[p]
		case p+2 < len(pattern) && pattern[p+1] == '-':
			p += 2
			from, to = min(from, pattern[p]), max(from, pattern[p])
		}
		ok = ok || lower(from, fold) <= c && c <= lower(to, fold)
	}
	return min(p+1, len(pattern)), ok != negated
}

func lower(c byte, fold bool) byte {
	if fold && 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
