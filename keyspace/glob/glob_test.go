package glob_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/troupekv/troupe/keyspace/glob"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern string
		yes, no []string
	}{
		{"", []string{""}, []string{"a"}},
		{"**", []string{"", "a/b"}, nil},
		{"h?llo", []string{"hello"}, []string{"hllo", "Hello", "helloo"}},
		{"*ab*c", []string{"abc", "aabxcc"}, []string{"abcx", "ac"}},
		{"[ae]x", []string{"ax", "ex"}, []string{"bx", "x"}},
		{"[^a-c]", []string{"d", "^"}, []string{"b", ""}},
		{"[c-a]", []string{"b"}, []string{"-"}},
		{`[\]]`, []string{"]"}, []string{`\`}},
		{"[]", nil, []string{"", "]"}},
		{"[ab", []string{"a"}, []string{"[ab"}},
		{`\*\`, []string{`*\`}, []string{`a\`}},
		// A backtracking matcher would never finish this one.
		{strings.Repeat("a*", 500) + "b", nil, []string{strings.Repeat("a", 5000)}},
	} {
		for _, s := range c.yes {
			assert.True(t, glob.Match([]byte(c.pattern), []byte(s), false), "%q on %q", c.pattern, s)
		}
		for _, s := range c.no {
			assert.False(t, glob.Match([]byte(c.pattern), []byte(s), false), "%q on %q", c.pattern, s)
		}
	}
}

func TestMatchFoldsLetterCase(t *testing.T) {
	assert.True(t, glob.Match([]byte("MAX[A-M]*y"), []byte("maxmemorY"), true))
}
