package standard_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/troupekv/troupe/plugins/internal/plugintest"
)

// TestDifferentialLua runs the same Lua on Troupe and on Valkey. It takes the flags of TestDifferential.
func TestDifferentialLua(t *testing.T) {
	valkeyNode, troupeNode := startValkey(t), plugintest.Start(t)
	t.Run("recorded results", func(t *testing.T) { checkRecordedResults(t, valkeyNode.Dial(t, 2)) })
	t.Run("math", func(t *testing.T) { compareMath(t, troupeNode.Dial(t, 2), valkeyNode.Dial(t, 2)) })

	grammar, prelude := loadLuaGrammar(t), readFile(t, "testdata/prelude.lua")
	for start, perRound := range map[string]int{"program": 25, "source": 15, "call": 60, "search": 40} {
		t.Run(start, func(t *testing.T) {
			troupe, valkey := troupeNode.Dial(t, 2), valkeyNode.Dial(t, 2)
			for seed := *firstSeed; seed < *firstSeed+*rounds; seed++ {
				random := rand.New(rand.NewPCG(seed, 0))
				for range perRound {
					code := grammar.expand(random, "$"+start, 0)
					if start == "program" && seed%2 == 0 { // Errors name their lines.
						code = lineEnds.ReplaceAllString(code, "$0\n")
					}
					script := prelude + "local function case(...) " + code + "\nend log(pcall(case, 8, nil, 9)) return table.concat(lines, '\\n')"
					troupe.Send("EVAL", script, "0")
					if want, got := valkey.Do("EVAL", script, "0").Text, troupe.Receive().Text; !sameOutcome(got, want) {
						t.Fatalf("seed %d: %s\n got: %q\nwant: %q", seed, code, got, want)
					}
				}
			}
		})
	}
}

var lineEnds = regexp.MustCompile(`\b(do|then|else|end|and|or) |, `)

var badArgument = regexp.MustCompile(`bad argument (#\d) to .*`)

// sameOutcome allows for C compilers, which choose the order in which several bad arguments are found.
func sameOutcome(got, want string) bool {
	ours, theirs := badArgument.FindStringSubmatch(got), badArgument.FindStringSubmatch(want)
	return got == want || ours != nil && theirs != nil && ours[1] != theirs[1] && !strings.Contains(want, "\n")
}

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// checkRecordedResults holds the cases that Troupe is tested with, even where there is no Valkey, to Valkey.
func checkRecordedResults(t *testing.T, valkey *plugintest.Conn) {
	show, code := readFile(t, "../lua/testdata/show.lua"), ""
	for line := range strings.Lines(readFile(t, "../lua/testdata/language.txt")) {
		line = strings.TrimRight(line, "\r\n")
		if recorded, ok := strings.CutPrefix(line, "=> "); ok {
			assert.Equal(t, valkey.Do("EVAL", "local function case() "+code+" end\n"+show, "0").Text, recorded, code)
		}
		code = line
	}
}

var oftenInexact = regexp.MustCompile(`log10|sinh|cosh|tanh`)

// compareMath allows for C libraries, which now and then miss the nearest number, and often for some functions.
func compareMath(t *testing.T, troupe, valkey *plugintest.Conn) {
	const script = `
		local f, results = loadstring("local x, y = ... return " .. ARGV[1]), {}
		for i = 2, #ARGV, 2 do results[i / 2] = string.format("%.17g", f(tonumber(ARGV[i]), tonumber(ARGV[i + 1]))) end
		return results`
	for _, formula := range []string{
		"x ^ y", "x ^ math.floor(y)", "(1 + x / 1000) ^ (y * 100)", "10 ^ math.floor(y * 30)", "math.exp(x * y)", "math.log(x)", "math.log10(x)",
		"math.sin(x)", "math.cos(x)", "math.tan(x)", "math.sin(math.ldexp(y, x * 9))", "math.asin(x % 2 - 1)", "math.acos(x % 2 - 1)", "math.atan(x)", "math.atan2(x, y)",
		"math.sinh(x)", "math.cosh(x)", "math.tanh(x)",
	} {
		random, args := rand.New(rand.NewPCG(*firstSeed, 0)), []string{"EVAL", script, "0", formula}
		for range 2 * 50 * *rounds {
			args = append(args, fmt.Sprint((random.Float64()-0.2)*math.Pow10(random.IntN(4)-1)))
		}
		got, want, inexact := troupe.Must(args...).Items, valkey.Must(args...).Items, 0
		for i := range want {
			ours, _ := strconv.ParseFloat(strings.Replace(got[i].Text, "-nan", "nan", 1), 64)
			theirs, _ := strconv.ParseFloat(strings.Replace(want[i].Text, "-nan", "nan", 1), 64)
			if ours != theirs && (!math.IsNaN(ours) || !math.IsNaN(theirs)) {
				inexact++
				assert.InEpsilon(t, theirs, ours, 1e-15, "%s of %s", formula, args[4+2*i:][:2])
			}
		}
		t.Logf("%s: %d of %d differ in the last place", formula, inexact, len(want))
		if !oftenInexact.MatchString(formula) {
			assert.Less(t, inexact, len(want)/25, formula)
		}
	}
}

// luaGrammar holds the choices of each rule.
type luaGrammar map[string][]string

var ruleName = regexp.MustCompile(`\$[a-z]+`)

func loadLuaGrammar(t *testing.T) luaGrammar {
	grammar, name := luaGrammar{}, ""
	for line := range strings.Lines(readFile(t, "testdata/lua.txt")) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
		case strings.HasSuffix(line, ":") && !strings.Contains(line, " "):
			name = "$" + strings.TrimSuffix(line, ":")
		default:
			grammar[name] = append(grammar[name], strings.Split(line, " ; ")...)
		}
	}
	return grammar
}

// expand replaces the names of rules. The deeper it is, the more it prefers choices with few of them.
func (g luaGrammar) expand(random *rand.Rand, text string, depth int) string {
	return ruleName.ReplaceAllStringFunc(text, func(name string) string {
		choices := g[name]
		if len(choices) == 0 {
			return ""
		}
		choice := choices[random.IntN(len(choices))]
		for range depth - 4 {
			if other := choices[random.IntN(len(choices))]; strings.Count(other, "$") < strings.Count(choice, "$") {
				choice = other
			}
		}
		return g.expand(random, choice, depth+1)
	})
}
