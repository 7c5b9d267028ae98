package extlib

import (
	"math"
	"strconv"

	lua "github.com/yuin/gopher-lua"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

// json is cjson. Package encoding/json cannot stand in for it: scripts pass
// strings that are not UTF-8, and depend on cjson's escapes and numbers.
type json struct {
	jsonOptions
	null *lua.LUserData
}

type jsonOptions struct {
	encodeDepth, decodeDepth, precision int
	sparseRatio, sparseSafe             int
	// These are "on" or "off"; encodeInvalid may also be "null".
	convertSparse, encodeInvalid, decodeInvalid, keepBuffer string
}

func newJSON(L *lua.LState) *json {
	j := &json{null: L.NewUserData()}
	j.null.Metatable = L.GetMetatable(lua.LNil) // Indexing it is an error too.
	j.reset()
	return j
}

func (j *json) reset() {
	j.jsonOptions = jsonOptions{
		encodeDepth: 1000, decodeDepth: 1000, precision: 14, sparseRatio: 2, sparseSafe: 10,
		convertSparse: "off", encodeInvalid: "off", decodeInvalid: "on", keepBuffer: "on",
	}
}

func (j *json) library(L *lua.LState) *lua.LTable {
	library := vm.Library(L, map[string]lua.LGFunction{
		"encode":                  j.encode,
		"decode":                  j.decode,
		"encode_max_depth":        func(L *lua.LState) int { return vm.Return(L, intOption(L, 1, &j.encodeDepth, 1, math.MaxInt32)) },
		"decode_max_depth":        func(L *lua.LState) int { return vm.Return(L, intOption(L, 1, &j.decodeDepth, 1, math.MaxInt32)) },
		"encode_number_precision": func(L *lua.LState) int { return vm.Return(L, intOption(L, 1, &j.precision, 1, 14)) },
		"encode_keep_buffer":      func(L *lua.LState) int { return vm.Return(L, switchOption(L, &j.keepBuffer, "")) },
		"encode_invalid_numbers":  func(L *lua.LState) int { return vm.Return(L, switchOption(L, &j.encodeInvalid, "null")) },
		"decode_invalid_numbers":  func(L *lua.LState) int { return vm.Return(L, switchOption(L, &j.decodeInvalid, "")) },
		"encode_sparse_array": func(L *lua.LState) int {
			return vm.Return(L, switchOption(L, &j.convertSparse, ""),
				intOption(L, 2, &j.sparseRatio, 0, math.MaxInt32), intOption(L, 3, &j.sparseSafe, 0, math.MaxInt32))
		},
	})
	library.RawSetString("null", j.null)
	return library
}

// intOption sets an option if the argument is given, and returns its value.
func intOption(L *lua.LState, arg int, option *int, low, high int) lua.LValue {
	n := vm.OptInt(L, arg, *option)
	if n < low || n > high {
		vm.ArgError(L, arg, "expected integer between "+strconv.Itoa(low)+" and "+strconv.Itoa(high))
	}
	*option = n
	return lua.LNumber(n)
}

// switchOption is intOption for a switch, which may have a third setting.
func switchOption(L *lua.LState, option *string, third string) lua.LValue {
	switch L.Get(1) {
	case lua.LNil:
	case lua.LTrue, lua.LString("on"):
		*option = "on"
	case lua.LFalse, lua.LString("off"):
		*option = "off"
	default:
		if word := vm.String(L, 1); word != third || word == "" {
			vm.ArgError(L, 1, "invalid option '"+word+"'")
		}
		*option = third
	}
	if *option == third {
		return lua.LString(third)
	}
	return lua.LBool(*option == "on")
}

type jsonEncoder struct {
	*json
	vm.Builder
}

func (j *json) encode(L *lua.LState) int {
	if L.GetTop() != 1 {
		vm.ArgError(L, 1, "expected 1 argument")
	}
	e := jsonEncoder{j, vm.Builder{L: L}}
	e.value(L.Get(1), 0)
	return vm.Return(L, e.Value())
}

func (e *jsonEncoder) refuse(value lua.LValue, reason string) {
	vm.Raise(e.L, "Cannot serialise %s: %s", value.Type(), reason)
}

func (e *jsonEncoder) value(value lua.LValue, depth int) {
	switch v := value.(type) {
	case lua.LString:
		e.text(string(v))
	case lua.LNumber:
		e.number(float64(v))
	case lua.LBool:
		e.Add(v.String())
	case *lua.LTable:
		e.table(v, depth+1)
	default:
		if value != lua.LNil && value != e.null {
			e.refuse(value, "type not supported")
		}
		e.Add("null")
	}
}

func (e *jsonEncoder) number(f float64) {
	switch {
	case !math.IsInf(f, 0) && !math.IsNaN(f):
		e.Add(strconv.FormatFloat(f, 'g', e.precision, 64))
	case e.encodeInvalid == "off":
		e.refuse(lua.LNumber(f), "must not be NaN or Inf")
	case e.encodeInvalid == "null":
		e.Add("null")
	case math.IsNaN(f):
		e.Add("nan")
	default:
		e.Add(vm.FormatNumber(f))
	}
}

func (e *jsonEncoder) text(text string) {
	e.AddByte('"')
	copied := 0
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' || c == '/' || c == 0x7f {
			e.Add(text[copied:i])
			e.escape(c)
			copied = i + 1
		}
	}
	e.Add(text[copied:])
	e.AddByte('"')
}

// The bytes that have a short escape, and their letters.
const (
	escapedBytes  = "\"\\/\b\f\n\r\t"
	escapeLetters = `"\/bfnrt`
)

func (e *jsonEncoder) escape(c byte) {
	const hex = "0123456789abcdef"
	e.AddByte('\\')
	for i := range len(escapedBytes) {
		if escapedBytes[i] == c {
			e.AddByte(escapeLetters[i])
			return
		}
	}
	e.Add("u00")
	e.AddByte(hex[c>>4])
	e.AddByte(hex[c&15])
}

func (e *jsonEncoder) table(t *lua.LTable, depth int) {
	if depth > min(e.encodeDepth, maxNesting) {
		vm.Raise(e.L, "Cannot serialise, excessive nesting (%d)", depth)
	}
	count, largest, indexed := shape(t)
	sparse := indexed && e.sparseRatio > 0 && largest > count*e.sparseRatio && largest > e.sparseSafe
	if sparse && e.convertSparse == "off" {
		e.refuse(t, "excessively sparse array")
	}
	if !indexed || sparse || count == 0 {
		e.object(t, depth)
		return
	}
	e.AddByte('[')
	for i := range largest {
		if i > 0 {
			e.AddByte(',')
		}
		e.value(vm.At(t, i+1), depth)
	}
	e.AddByte(']')
}

func (e *jsonEncoder) object(t *lua.LTable, depth int) {
	e.AddByte('{')
	separator := ""
	for key, value := range vm.Entries(t) {
		e.Add(separator)
		separator = ","
		name, ok := vm.ToString(key)
		if !ok {
			e.refuse(key, "table key must be a number or string")
		}
		e.text(name)
		e.AddByte(':')
		e.value(value, depth)
	}
	e.AddByte('}')
}
