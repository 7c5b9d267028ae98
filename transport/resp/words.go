package resp

import (
	"encoding/hex"
	"strings"
)

const (
	escapeLetters = "nrtba"
	escapedBytes  = "\n\r\t\b\a"
)

// SplitArgs splits a line into words as inline requests and configuration
// files do: double quotes take C's escapes, single quotes only \'. It reports
// false if a quote is left open.
func SplitArgs(line []byte) ([][]byte, bool) {
	var words [][]byte
	for {
		for len(line) > 0 && isSpace(line[0]) {
			line = line[1:]
		}
		if len(line) == 0 {
			return words, true
		}
		word := []byte{}
		for len(line) > 0 && !isSpace(line[0]) {
			if line[0] != '"' && line[0] != '\'' {
				word, line = append(word, line[0]), line[1:]
				continue
			}
			var closed bool
			word, line, closed = unquote(word, line[1:], line[0])
			if !closed {
				return nil, false
			}
		}
		words = append(words, word)
	}
}

func unquote(word, line []byte, quote byte) (grown, rest []byte, closed bool) {
	for len(line) > 0 {
		c, width := line[0], 1
		switch {
		case c == quote:
			return word, line[1:], true
		case c != '\\' || len(line) == 1:
		case quote == '"':
			c, width = unescape(line)
		case line[1] == '\'':
			c, width = '\'', 2
		}
		word, line = append(word, c), line[width:]
	}
	return word, nil, false
}

func unescape(text []byte) (c byte, width int) {
	if len(text) >= 4 && text[1] == 'x' {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], text[2:4]); err == nil {
			return decoded[0], 4
		}
	}
	if i := strings.IndexByte(escapeLetters, text[1]); i >= 0 {
		return escapedBytes[i], 2
	}
	return text[1], 2
}

// AppendQuoted appends word as printable ASCII in double quotes, in the form
// that SplitArgs reads.
func AppendQuoted(dst, word []byte) []byte {
	dst = append(dst, '"')
	for i, c := range word {
		switch escape := strings.IndexByte(escapedBytes, c); {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case escape >= 0:
			dst = append(dst, '\\', escapeLetters[escape])
		case c < ' ' || c > '~':
			dst = hex.AppendEncode(append(dst, `\x`...), word[i:i+1])
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

func isSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }

// LibraryName reads the first line of a function library, and returns "" if that names none.
func LibraryName(source string) string {
	firstLine, _, _ := strings.Cut(source, "\n")
	words, _ := SplitArgs([]byte(firstLine))
	for _, word := range words {
		if key, value, _ := strings.Cut(string(word), "="); strings.EqualFold(key, "name") {
			return value
		}
	}
	return ""
}
