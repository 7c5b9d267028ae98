package extlib

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	lua "github.com/yuin/gopher-lua"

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
	L     *lua.LState
	input string
	at    int

	// The current token. Only a scalar has a value.
	kind   string
	start  int
	scalar lua.LValue
}

func (j *json) decode(L *lua.LState) int {
	if L.GetTop() != 1 {
		vm.ArgError(L, 1, "expected 1 argument")
	}
	d := jsonDecoder{json: j, L: L, input: vm.String(L, 1)}
	d.advance()
	value := d.value(0)
	d.expect(tokenEnd, "the end")
	return vm.Return(L, value)
}

func (d *jsonDecoder) unexpected(wanted string) {
	vm.Raise(d.L, "Expected %s but found %s at character %d", wanted, d.kind, d.start+1)
}

func (d *jsonDecoder) expect(kind, wanted string) {
	if d.kind != kind {
		d.unexpected(wanted)
	}
	d.advance()
}

func (d *jsonDecoder) value(depth int) lua.LValue {
	value := d.scalar
	switch {
	case value != nil:
	case d.kind != tokenObject && d.kind != tokenArray:
		d.unexpected("value")
	case depth >= min(d.decodeDepth, maxNesting):
		vm.Raise(d.L, "Found too many nested data structures (%d) at character %d", depth+1, d.at)
	case d.kind == tokenObject:
		value = d.object(depth + 1)
	default:
		value = d.array(depth + 1)
	}
	d.advance()
	return value
}

func (d *jsonDecoder) object(depth int) lua.LValue {
	t := d.L.CreateTable(0, 4)
	d.advance()
	for first := true; d.kind != tokenObjectEnd; first = false {
		if !first {
			d.expect(tokenComma, "comma or object end")
		}
		key := d.scalar
		d.expect(tokenString, "object key string")
		d.expect(tokenColon, "colon")
		t.RawSetH(key, d.value(depth))
	}
	return t
}

func (d *jsonDecoder) array(depth int) lua.LValue {
	t := d.L.CreateTable(4, 0)
	d.advance()
	for i := 1; d.kind != tokenArrayEnd; i++ {
		if i > 1 {
			d.expect(tokenComma, "comma or array end")
		}
		vm.SetAt(t, i, d.value(depth))
	}
	return t
}

func (d *jsonDecoder) advance() {
	vm.Charge(d.L, vm.StepCost+d.at-d.start)
	rest := strings.TrimLeft(d.input[d.at:], " \t\r\n")
	d.at = len(d.input) - len(rest)
	d.start, d.scalar = d.at, nil
	if rest == "" {
		d.kind = tokenEnd
	} else if i := strings.IndexByte("{}[]:,", rest[0]); i >= 0 {
		d.kind = [...]string{tokenObject, tokenObjectEnd, tokenArray, tokenArrayEnd, tokenColon, tokenComma}[i]
		d.at++
	} else if rest[0] == '"' {
		d.kind = d.text()
	} else {
		d.kind = d.word(rest)
	}
}

func (d *jsonDecoder) word(rest string) (kind string) {
	if end := strings.IndexAny(rest, " \t\r\n{}[]:,\""); end >= 0 {
		rest = rest[:end]
	}
	d.at += len(rest)
	switch rest {
	case "true", "false":
		d.scalar = lua.LBool(rest == "true")
		return tokenBoolean
	case "null":
		d.scalar = d.null
		return tokenNull
	}
	if f, ok := vm.ParseNumber(rest); ok && rest[0] != '.' && (d.decodeInvalid == "on" || isPlainNumber(rest)) {
		d.scalar = lua.LNumber(f)
		return tokenNumber
	}
	if rest[0] == '-' || rest[0]-'0' < 10 {
		return "invalid number"
	}
	return "invalid token"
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
		end := strings.IndexAny(rest, "\"\\\x00")
		if end < 0 {
			end = len(rest)
		}
		if d.at += end; end == len(rest) || rest[end] == 0 {
			d.start = d.at
			return "unexpected end of string"
		}
		if rest[end] == '"' {
			d.at++
			d.scalar = lua.LString(string(unescaped) + rest[:end])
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
