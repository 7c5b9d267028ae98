package standard_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// shape is a line of testdata/commands.txt.
type shape struct{ words, traits []string }

func (s shape) is(trait string) bool { return slices.Contains(s.traits, trait) }

func loadShapes(t testing.TB, file string) (shapes []shape) {
	text, err := os.ReadFile("testdata/" + file)
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		words, traits, _ := strings.Cut(line, ";")
		s := shape{strings.Fields(words), strings.Fields(traits)}
		if len(s.words) == 0 || s.words[0] == "#" {
			continue
		}
		shapes = append(shapes, s)
		if s.is("often") {
			shapes = append(shapes, s, s, s, s)
		}
	}
	return shapes
}

type command struct {
	shape
	args []string
}

// generator draws commands. All that it draws follows from its seed.
type generator struct {
	// spreads takes the hash tag off the keys.
	spreads bool
	*rand.Rand
	shapes []shape
	// lastID is the time part of the newest stream id handed out.
	lastID int
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) between(low, high int) string { return strconv.Itoa(low + g.IntN(high-low+1)) }

// usually returns usual, and now and then one of the edge cases.
func (g *generator) usually(usual string, edges ...string) string {
	if g.oneIn(12) {
		return g.pick(edges...)
	}
	return usual
}

func (g *generator) next() command {
	s := g.shapes[g.IntN(len(g.shapes))]
	args := g.expand(s.words)
	if !s.is("intact") && g.oneIn(8) {
		args = g.damage(args)
	}
	for i := 0; g.spreads && i < len(args); i++ {
		args[i] = strings.Replace(args[i], "{t}", "<t>", 1)
	}
	return command{s, args}
}

// damage makes one mistake after the command's name.
func (g *generator) damage(args []string) []string {
	at := 1 + g.IntN(len(args))
	if at == len(args) {
		return append(args, g.word("junk"))
	}
	switch g.IntN(5) {
	case 0:
		return args[:at]
	case 1:
		return slices.Delete(args, at, at+1)
	case 2:
		return slices.Insert(args, at, args[at])
	case 3:
		args[at] = strings.ToLower(args[at])
	default:
		args[at] = g.word("junk")
	}
	return args
}

func (g *generator) expand(words []string) (args []string) {
	for len(words) > 0 {
		if words[0] != "(" && words[0] != "[" {
			args, words = append(args, g.word(words[0])), words[1:]
			continue
		}
		choices, end := splitGroup(words)
		repeats := g.repeats(words[end])
		if words[end] == ")#" {
			args = append(args, strconv.Itoa(repeats))
		}
		for range repeats {
			args = append(args, g.expand(choices[g.IntN(len(choices))])...)
		}
		words = words[end+1:]
	}
	return args
}

func (g *generator) repeats(closer string) int {
	switch {
	case closer == ")":
		return 1
	case closer == "]":
		return g.IntN(5) / 3
	case closer == ")+" && g.oneIn(8):
		return 1 + g.IntN(30)
	}
	return 1 + g.IntN(3)
}

// splitGroup returns the choices of the group that words start with, and where it closes.
func splitGroup(words []string) (choices [][]string, end int) {
	for depth, start := 0, 1; ; end++ {
		switch words[end] {
		case "(", "[":
			depth++
		case ")", ")+", ")#", "]":
			if depth--; depth == 0 {
				return append(choices, words[start:end]), end
			}
		case "|":
			if depth == 1 {
				choices, start = append(choices, words[start:end]), end+1
			}
		}
	}
}

const (
	largest  = "9223372036854775807"
	smallest = "-9223372036854775808"
)

// word draws from the vocabulary. A name that is not in it stands for itself.
func (g *generator) word(name string) string {
	for _, vocabulary := range []func(string) (string, bool){g.key, g.text, g.number, g.instant, g.streamID, g.place} {
		if word, ok := vocabulary(name); ok {
			return word
		}
	}
	return name
}

func (g *generator) key(name string) (string, bool) {
	kinds := []string{"str", "hash", "list", "set", "zset", "stream"}
	switch {
	case name == "key", slices.Contains(kinds, name) && g.oneIn(25):
		name = g.pick(kinds...)
	case name == "hll" && g.oneIn(25):
		return "{t}list1", true
	case name != "hll" && name != "places" && !slices.Contains(kinds, name):
		return "", false
	}
	return "{t}" + name + g.pick("1", "1", "1", "2", "2", "3"), true
}

func (g *generator) text(name string) (string, bool) {
	switch name {
	case "member":
		return g.usually(g.pick("a", "b", "c", "ab", "m"+g.between(0, 40), g.between(-2, 9), g.between(0, 200)),
			"", "007", "1.5", "-0", "z\x00\xff\r\n", largest, strings.Repeat("long", 20), strings.Repeat("x", 200)), true
	case "value":
		return g.word(g.pick("member", "member", "integer", "float")), true
	case "unique":
		return strconv.FormatUint(g.Uint64(), 36), true
	case "junk":
		return g.pick("", "junk", "-1", "0", "1", "2", "1.5", "1 ", "nan", "(", largest, smallest, "99999999999999999999", "{t}str1"), true
	case "pattern":
		return g.pick("*", "m*", "?", "[a-c]*", "*1", "[^m]?", ""), true
	case "name":
		return g.pick("-", "+", "["+g.word("member"), "("+g.word("member")), true
	case "group":
		return g.usually("g1", "g2"), true
	case "consumer":
		return g.pick("c1", "c2", "c3"), true
	}
	return "", false
}

func (g *generator) number(name string) (string, bool) {
	switch name {
	case "index":
		return g.usually(g.between(-6, 8), "-100", "100", "0", "-1"), true
	case "skip":
		// Given a negative offset, Valkey's answer depends on the sorted set's form.
		return g.between(0, 4), true
	case "count":
		return g.usually(g.between(1, 6), "0", "-1", "100"), true
	case "offset":
		return g.usually(g.between(0, 90), "-1", "700", "x", largest), true
	case "integer":
		return g.usually(g.between(-20, 40), largest, smallest, "32768", "-2147483649", "255", "4611686018427387904"), true
	case "stored":
		// Valkey saturates the smallest integer upwards, by an overflow of its own.
		return strings.Replace(g.word("integer"), smallest, "-70000", 1), true
	case "float":
		return g.usually(g.between(-99, 99)+"."+g.between(0, 999), "1e3", "-.5", "1e-20", "1e25", "inf", "3."), true
	case "score":
		// Quarters add exactly, so the order in which sets are summed does not show.
		return g.usually(g.between(-3, 9)+g.pick("", "", ".25", ".5"), "inf", "-inf", "+inf", "1e3", "0"), true
	case "bound":
		return g.pick("", "", "(") + g.pick(g.word("score"), g.word("score"), g.word("score"), "-inf", "+inf"), true
	case "timeout":
		return g.usually("0", "0.5", "-1", "x"), true
	case "width":
		return g.usually(g.pick("i", "u")+g.between(1, 17), "i64", "u63", "i63", "u64", "i0", "8"), true
	case "field":
		return g.usually(g.pick(g.between(0, 70), "#"+g.between(0, 5)), "-1", "#", largest), true
	}
	return "", false
}

// instant draws times that have passed or are years away, so no key expires during a run.
func (g *generator) instant(name string) (string, bool) {
	edges := []string{"0", "-1", "x", smallest}
	switch name {
	case "seconds":
		return g.usually(g.between(1e8, 1e9), append(edges, largest)...), true
	case "millis":
		return g.usually(g.between(1e11, 1e12), append(edges, largest)...), true
	case "unixseconds":
		return g.usually(g.between(8e9, 8e9+3), append(edges, "1", largest)...), true
	case "fieldseconds":
		return g.usually(g.between(8e9, 8e9+3), append(edges, "1")...), true
	case "unixmillis":
		return g.usually(g.between(8e12, 8e12+3000), append(edges, "1")...), true
	}
	return "", false
}

func (g *generator) streamID(name string) (string, bool) {
	switch name {
	case "nextid":
		g.lastID += g.IntN(2)
		return fmt.Sprint(g.lastID, g.pick("-*", "-*", "-*", "-1", "")), true
	case "id":
		return g.usually(g.between(max(g.lastID-8, 0), g.lastID)+g.pick("", "-0", "-0", "-1"), "0", "0-0", "1-x", "0-1"), true
	case "edge":
		return g.pick("-", "+", g.word("id"), "("+g.word("id")), true
	}
	return "", false
}

func (g *generator) place(name string) (string, bool) {
	degrees := func(spread float64) string { return fmt.Sprintf("%.6f", (g.Float64()*2-1)*spread) }
	switch name {
	case "longitude":
		return g.usually(degrees(5), degrees(180), degrees(181)), true
	case "latitude":
		return g.usually(degrees(5), degrees(80), degrees(86)), true
	case "distance":
		return g.usually(g.between(1, 900), "0", "-1", "9000"), true
	case "unit":
		return g.usually(g.pick("km", "KM", "mi"), "m", "ft", "yd"), true
	}
	return "", false
}
