package syntax

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Spaces are the bytes that C counts as white space.
const Spaces = " \t\n\v\f\r"

// The kinds of token that are not their own spelling, as keywords and symbols are.
const (
	kindName   = "<name>"
	kindNumber = "<number>"
	kindString = "<string>"
	kindEnd    = "<eof>"
)

type token struct {
	kind string
	// text is the token as it was written.
	text    string
	literal Expr
}

// scanner splits the source into tokens. It is a plain value, so a copy can look ahead.
type scanner struct {
	rest string
	token
	// line is where the current token ends, and lastLine where the one before it did.
	line, lastLine int
}

func (s *scanner) failNear(text, problem string) {
	panic(&Error{s.line, fmt.Sprintf("%s near '%.200s'", problem, text)})
}

func (s *scanner) fail(problem string) {
	if value, ok := s.literal.(String); ok && s.kind == kindString && s.text[0] != '[' {
		s.failNear(s.text[:1]+string(value)+s.text[:1], problem)
	}
	s.failNear(s.text, problem)
}

// peek returns the byte at an offset, or 0 past the end.
func (s *scanner) peek(offset int) byte {
	if offset < len(s.rest) {
		return s.rest[offset]
	}
	return 0
}

func (s *scanner) take(n int) (text string) {
	text, s.rest = s.rest[:n], s.rest[n:]
	return text
}

// takeLineBreak accepts LF, CR, or the two in either order.
func (s *scanner) takeLineBreak() bool {
	if c := s.peek(0); c != '\n' && c != '\r' {
		return false
	}
	if pair := s.rest[:min(2, len(s.rest))]; pair == "\r\n" || pair == "\n\r" {
		s.take(1)
	}
	s.take(1)
	s.line++
	return true
}

func (s *scanner) advance() {
	s.lastLine = s.line
	s.skipBlanks()
	from := s.rest
	switch c := s.peek(0); {
	case s.rest == "":
		s.token = token{kind: kindEnd, text: kindEnd}
		return
	case isDigit(c) || c == '.' && isDigit(s.peek(1)):
		s.kind, s.literal = kindNumber, s.numeral()
	case isWordByte(c):
		s.kind = kindOfWord(s.take(s.span(0, isWordByte)))
	case c == '"' || c == '\'':
		s.kind, s.literal = kindString, s.quoted()
	case s.atLongBracket():
		s.kind, s.literal = kindString, s.bracketed("string")
	case strings.HasPrefix(s.rest, "[="):
		s.failNear(s.rest[:s.span(1, isEquals)], "invalid long string delimiter")
	default:
		s.kind = s.symbol()
	}
	s.text = from[:len(from)-len(s.rest)]
}

func (s *scanner) skipBlanks() {
	for s.rest != "" {
		switch {
		case s.takeLineBreak():
		case strings.IndexByte(Spaces, s.rest[0]) >= 0:
			s.take(1)
		case !strings.HasPrefix(s.rest, "--"):
			return
		default:
			if s.take(2); s.atLongBracket() {
				s.bracketed("comment")
			} else {
				s.take(s.span(0, func(c byte) bool { return c != '\n' && c != '\r' }))
			}
		}
	}
}

// span returns the first offset, from a given one, whose byte is not wanted.
func (s *scanner) span(from int, wanted func(byte) bool) int {
	for from < len(s.rest) && wanted(s.rest[from]) {
		from++
	}
	return from
}

func isDigit(c byte) bool    { return c-'0' < 10 }
func isWordByte(c byte) bool { return c == '_' || isDigit(c) || (c|0x20)-'a' < 26 }
func isEquals(c byte) bool   { return c == '=' }

func kindOfWord(word string) string {
	switch word {
	case "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "if", "in",
		"local", "nil", "not", "or", "repeat", "return", "then", "true", "until", "while":
		return word
	}
	return kindName
}

func (s *scanner) symbol() string {
	for _, long := range [...]string{"...", "..", "==", "~=", "<=", ">="} {
		if strings.HasPrefix(s.rest, long) {
			return s.take(len(long))
		}
	}
	return s.take(1)
}

func (s *scanner) numeral() Number {
	end := s.span(0, func(c byte) bool { return isDigit(c) || c == '.' })
	if sign := s.peek(end + 1); s.peek(end)|0x20 == 'e' && (sign == '+' || sign == '-') {
		end += 2
	}
	text := s.take(s.span(end, isWordByte))
	f, ok := ParseNumber(text)
	if !ok {
		s.failNear(text, "malformed number")
	}
	return Number(f)
}

// ParseNumber reads what C's strtod does, with white space around it. As in C, a zero byte ends the text.
func ParseNumber(text string) (float64, bool) {
	if n, ok := smallInteger(text); ok {
		return float64(n), true
	}
	text, _, _ = strings.Cut(text, "\x00")
	text = strings.Trim(text, Spaces)
	if strings.Contains(text, "_") {
		return 0, false
	}
	if strings.ContainsAny(text, "xX") && !strings.ContainsAny(text, "pP") {
		text += "p0"
	}
	if len(text) == len("-nan") && (text[0] == '-' || text[0] == '+') && strings.EqualFold(text[1:], "nan") {
		text = text[1:]
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil || errors.Is(err, strconv.ErrRange)
}

// smallInteger reads the commonest numerals: a few digits and nothing else.
func smallInteger(text string) (n int64, ok bool) {
	const exactDigits = 15
	if text == "" || len(text) > exactDigits {
		return 0, false
	}
	for _, c := range []byte(text) {
		if !isDigit(c) {
			return 0, false
		}
		n = 10*n + int64(c-'0')
	}
	return n, true
}

func (s *scanner) quoted() String {
	quote := s.take(1)
	var text strings.Builder
	for {
		switch c := s.peek(0); {
		case s.rest == "" || s.rest == `\`:
			s.failNear(kindEnd, "unfinished string")
		case c == '\n' || c == '\r':
			s.failNear(quote+text.String(), "unfinished string")
		case c == quote[0]:
			s.take(1)
			return String(text.String())
		case c == '\\':
			s.take(1)
			code := s.escape()
			if code > 255 {
				s.failNear(quote+text.String(), "escape sequence too large")
			}
			text.WriteByte(byte(code))
		default:
			text.WriteString(s.take(1))
		}
	}
}

// escape reads what follows a backslash.
func (s *scanner) escape() (code int) {
	if s.takeLineBreak() {
		return '\n'
	}
	if isDigit(s.peek(0)) {
		for digits := 0; digits < 3 && isDigit(s.peek(0)); digits++ {
			code = code*10 + int(s.take(1)[0]-'0')
		}
		return code
	}
	c := s.take(1)[0]
	if i := strings.IndexByte("abfnrtv", c); i >= 0 {
		c = "\a\b\f\n\r\t\v"[i]
	}
	return int(c)
}

func (s *scanner) atLongBracket() bool { return s.peek(0) == '[' && s.peek(s.span(1, isEquals)) == '[' }

// bracketed reads a long string or comment.
func (s *scanner) bracketed(what string) String {
	opening := s.take(s.span(1, isEquals) + 1)
	closing := strings.ReplaceAll(opening, "[", "]")
	s.takeLineBreak()
	var text strings.Builder
	for !strings.HasPrefix(s.rest, closing) {
		switch {
		case s.rest == "":
			s.failNear(kindEnd, "unfinished long "+what)
		case s.takeLineBreak():
			text.WriteByte('\n')
		default:
			text.WriteString(s.take(1))
		}
	}
	s.take(len(closing))
	return String(text.String())
}
