package extlib

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/troupekv/troupe/plugins/lua/internal/syntax"
	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

// Kinds of token, by the names that cjson's error messages give them. A bad
// token's kind says what is wrong with it.
const (
	tokenObject    = "T_OBJ_BEGIN"
	tokenObjectEnd = "T_OBJ_END"
	tokenArray     = "T_ARR_BEGIN"
	tokenArrayEnd  = "T_ARR_END"
	tokenColon     = "T_COLON"
	tokenComma     = "T_COMMA"
	tokenString    = "T_STRING"
	tokenNumber    = "T_NUMBER"
	tokenBoolean   = "T_BOOLEAN"
	tokenNull      = "T_NULL"
	tokenEnd       = "T_END"
)

type jsonDecoder struct {
	*json
	th    *vm.Thread
	input string
	at    int

	// The current token. Only a scalar has a value.
	kind   string
	start  int
	scalar vm.Value
}

func (j *json) decode(th *vm.Thread) int {
	if th.Top() != 1 {
		th.ArgError(1, "expected 1 argument")
	}
	d := jsonDecoder{json: j, th: th, input: th.StringArg(1)}
	if len(d.input) > 1 && strings.Contains(d.input[:2], "\x00") {
		th.Raise("JSON parser does not support UTF-16 or UTF-32")
	}
	d.advance()
	value := d.value(0)
	d.expect(tokenEnd, "the end")
	return th.Return(value)
}

func (d *jsonDecoder) unexpected(wanted string) {
	d.th.Raise("Expected %s but found %s at character %d", wanted, d.kind, d.start+1)
}

func (d *jsonDecoder) expect(kind, wanted string) {
	if d.kind != kind {
		d.unexpected(wanted)
	}
	d.advance()
}

func (d *jsonDecoder) value(depth int) vm.Value {
	value := d.scalar
	switch {
	case !value.IsNil():
	case d.kind != tokenObject && d.kind != tokenArray:
		d.unexpected("value")
	case depth >= min(d.decodeDepth, maxNesting):
		d.th.Raise("Found too many nested data structures (%d) at character %d", depth+1, d.at)
	case d.kind == tokenObject:
		value = d.object(depth + 1)
	default:
		value = d.array(depth + 1)
	}
	d.advance()
	return value
}

func (d *jsonDecoder) object(depth int) vm.Value {
	d.advance()
	fields := 0
	if d.kind != tokenObjectEnd {
		fields = 2 // Most have more than one.
	}
	t := d.th.NewTable(0, fields)
	for first := true; d.kind != tokenObjectEnd; first = false {
		if !first {
			d.expect(tokenComma, "comma or object end")
		}
		key := d.scalar
		d.expect(tokenString, "object key string")
		d.expect(tokenColon, "colon")
		t.Set(d.th, key, d.value(depth))
	}
	return t.Value()
}

func (d *jsonDecoder) array(depth int) vm.Value {
	t := d.th.NewTable(0, 0)
	d.advance()
	for i := 1; d.kind != tokenArrayEnd; i++ {
		if i > 1 {
			d.expect(tokenComma, "comma or array end")
		}
		t.SetAt(d.th, i, d.value(depth))
	}
	return t.Value()
}

func (d *jsonDecoder) advance() {
	d.th.Charge(vm.StepCost + d.at - d.start)
	d.at += span(d.input[d.at:], space, space)
	d.start, d.scalar = d.at, vm.Nil()
	switch rest := d.input[d.at:]; {
	case rest == "" || rest[0] == 0: // cjson reads a C string.
		d.kind = tokenEnd
	case punctuation[rest[0]] != "":
		d.kind = punctuation[rest[0]]
		d.at++
	case rest[0] == '"':
		d.kind = d.text()
	default:
		d.kind = d.word(rest)
	}
}

var punctuation = [256]string{'{': tokenObject, '}': tokenObjectEnd, '[': tokenArray, ']': tokenArrayEnd, ':': tokenColon, ',': tokenComma}

// The roles that a byte may have.
const (
	space uint8 = 1 << iota
	endsWord
	endsText
)

var roles = [256]uint8{
	' ': space | endsWord, '\t': space | endsWord, '\r': space | endsWord, '\n': space | endsWord,
	'\v': endsWord, '\f': endsWord, // Lua allows these around a number, and JSON does not.
	'{': endsWord, '}': endsWord, '[': endsWord, ']': endsWord, ':': endsWord, ',': endsWord,
	'"': endsWord | endsText, 0: endsWord | endsText, '\\': endsText,
}

// span counts the first bytes that have a role, if want is that role, or that lack it, if want is zero.
func span(text string, role, want uint8) (n int) {
	for n < len(text) && roles[text[n]]&role == want {
		n++
	}
	return n
}

// leadingScalar finds a scalar that other letters follow at once. It is slow, but that is an error anyway.
var leadingScalar = regexp.MustCompile(`^(true|false|null|(?i)[-+]?(inf(inity)?|nan|0x[\da-f]+|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?))`)

func (d *jsonDecoder) word(rest string) (kind string) {
	word := rest[:span(rest, endsWord, 0)]
	if kind = d.readScalar(word); kind == "" {
		kind = d.readScalar(leadingScalar.FindString(word))
	}
	if kind != "" {
		return kind
	}
	if rest[0] == '-' || rest[0] == '+' && d.decodeInvalid == "on" || rest[0]-'0' < 10 {
		return "invalid number"
	}
	return "invalid token"
}

// readScalar returns "" unless the text is a boolean, null or a number.
func (d *jsonDecoder) readScalar(text string) (kind string) {
	switch text {
	case "":
	case "true", "false":
		d.scalar, kind = vm.Bool(text == "true"), tokenBoolean
	case "null":
		d.scalar, kind = vm.Null(), tokenNull
	default:
		if f, ok := syntax.ParseNumber(text); ok && text[0] != '.' && (d.decodeInvalid == "on" || isPlainNumber(text)) {
			d.scalar, kind = vm.Number(f), tokenNumber
		}
	}
	if kind != "" {
		d.at += len(text)
	}
	return kind
}

// isPlainNumber is false for what C reads and JSON forbids: +1, 01, 0x1, inf and nan.
func isPlainNumber(number string) bool {
	number = strings.TrimPrefix(number, "-")
	return number[0]-'1' < 9 || number == "0" || number[0] == '0' && strings.IndexByte(".eE", number[1]) >= 0
}

func (d *jsonDecoder) text() (kind string) {
	var unescaped []byte
	for d.at++; ; {
		rest := d.input[d.at:]
		end := span(rest, endsText, 0)
		if d.at += end; end == len(rest) || rest[end] == 0 {
			d.start = d.at
			return "unexpected end of string"
		}
		if rest[end] == '"' {
			d.at++
			d.scalar = d.th.NewString(string(unescaped) + rest[:end])
			return tokenString
		}
		escapeAt := d.at
		r, problem := d.escape()
		if problem != "" {
			d.start = escapeAt
			return problem
		}
		unescaped = append(append(unescaped, rest[:end]...), string(r)...)
	}
}

func (d *jsonDecoder) escape() (r rune, problem string) {
	rest := d.input[d.at+1:]
	if !strings.HasPrefix(rest, "u") {
		if rest == "" || strings.IndexByte(escapeLetters, rest[0]) < 0 {
			return 0, "invalid escape code"
		}
		d.at += 2
		return rune(escapedBytes[strings.IndexByte(escapeLetters, rest[0])]), ""
	}
	r, ok := d.codeUnit()
	if ok && utf16.IsSurrogate(r) {
		low, _ := d.codeUnit()
		r = utf16.DecodeRune(r, low)
		ok = r != unicode.ReplacementChar
	}
	if !ok {
		return 0, "invalid unicode escape code"
	}
	return r, ""
}

func (d *jsonDecoder) codeUnit() (rune, bool) {
	digits, ok := strings.CutPrefix(d.input[d.at:], `\u`)
	if !ok || len(digits) < 4 {
		return 0, false
	}
	d.at += 6
	n, err := strconv.ParseUint(digits[:4], 16, 16)
	return rune(n), err == nil
}
