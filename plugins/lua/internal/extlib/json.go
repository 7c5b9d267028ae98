package extlib

import (
	"math"
	"strconv"
	"strings"

	"github.com/troupekv/troupe/plugins/lua/internal/vm"
)

// json is cjson. Package encoding/json cannot stand in for it: scripts pass
// strings that are not UTF-8, and depend on cjson's escapes and numbers.
type json struct {
	encodeDepth, decodeDepth, precision int
	sparseRatio, sparseSafe             int
	// These are "on" or "off"; encodeInvalid may also be "null".
	convertSparse, encodeInvalid, decodeInvalid, keepBuffer string
}

func newJSON() *json {
	j := &json{}
	j.reset()
	return j
}

func (j *json) reset() {
	*j = json{
		encodeDepth: 1000, decodeDepth: 1000, precision: 14, sparseRatio: 2, sparseSafe: 10,
		convertSparse: "off", encodeInvalid: "off", decodeInvalid: "on", keepBuffer: "on",
	}
}

func (j *json) library(th *vm.Thread) *vm.Table {
	library := th.Library(map[string]vm.Native{
		"encode":                  j.encode,
		"decode":                  j.decode,
		"new":                     anotherJSON,
		"encode_max_depth":        func(th *vm.Thread) int { return th.Return(intOption(th, 1, &j.encodeDepth, 1, math.MaxInt32)) },
		"decode_max_depth":        func(th *vm.Thread) int { return th.Return(intOption(th, 1, &j.decodeDepth, 1, math.MaxInt32)) },
		"encode_number_precision": func(th *vm.Thread) int { return th.Return(intOption(th, 1, &j.precision, 1, 14)) },
		"encode_keep_buffer":      func(th *vm.Thread) int { return th.Return(switchOption(th, &j.keepBuffer, "")) },
		"encode_invalid_numbers":  func(th *vm.Thread) int { return th.Return(switchOption(th, &j.encodeInvalid, "null")) },
		"decode_invalid_numbers":  func(th *vm.Thread) int { return th.Return(switchOption(th, &j.decodeInvalid, "")) },
		"encode_sparse_array": func(th *vm.Thread) int {
			return th.Return(switchOption(th, &j.convertSparse, ""),
				intOption(th, 2, &j.sparseRatio, 0, math.MaxInt32), intOption(th, 3, &j.sparseSafe, 0, math.MaxInt32))
		},
	})
	library.SetField(th, "null", vm.Null())
	return library
}

// anotherJSON is cjson.new: the library again, with options of its own.
func anotherJSON(th *vm.Thread) int { return th.Return(newJSON().library(th).Value()) }

// intOption sets an option if the argument is given, and returns its value.
func intOption(th *vm.Thread, arg int, option *int, low, high int) vm.Value {
	n := th.OptIntArg(arg, *option)
	if n < low || n > high {
		th.ArgError(arg, "expected integer between "+strconv.Itoa(low)+" and "+strconv.Itoa(high))
	}
	*option = n
	return vm.Number(n)
}

// switchOption is intOption for a switch, which may have a third setting.
func switchOption(th *vm.Thread, option *string, third string) vm.Value {
	switch th.Arg(1).String() {
	case "nil":
	case "true", "on":
		*option = "on"
	case "false", "off":
		*option = "off"
	default:
		if word := th.StringArg(1); word != third || word == "" {
			th.ArgError(1, "invalid option '"+word+"'")
		}
		*option = third
	}
	if *option == third {
		return vm.String(third)
	}
	return vm.Bool(*option == "on")
}

type jsonEncoder struct {
	*json
	vm.Builder
}

func (j *json) encode(th *vm.Thread) int {
	if th.Top() != 1 {
		th.ArgError(1, "expected 1 argument")
	}
	e := jsonEncoder{j, vm.Builder{Thread: th}}
	e.value(th.Arg(1), 0)
	return th.Return(e.Value())
}

func (e *jsonEncoder) refuse(value vm.Value, reason string) {
	e.Thread.Raise("Cannot serialise %s: %s", value.Type(), reason)
}

func (e *jsonEncoder) value(value vm.Value, depth int) {
	switch value.Type() {
	case "string":
		e.text(value.String())
	case "number":
		f, _ := value.AsNumber()
		e.number(f)
	case "boolean":
		e.Add(value.String())
	case "table":
		e.table(value.AsTable(), depth+1)
	case "nil", "userdata":
		e.Add("null")
	default:
		e.refuse(value, "type not supported")
	}
}

func (e *jsonEncoder) number(f float64) {
	switch {
	case !math.IsInf(f, 0) && !math.IsNaN(f):
		e.Add(strconv.FormatFloat(f, 'g', e.precision, 64))
	case e.encodeInvalid == "off":
		e.refuse(vm.Number(f), "must not be NaN or Inf")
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
	if i := strings.IndexByte(escapedBytes, c); i >= 0 {
		e.AddByte(escapeLetters[i])
		return
	}
	e.Add("u00")
	e.AddByte(hex[c>>4])
	e.AddByte(hex[c&15])
}

func (e *jsonEncoder) table(t *vm.Table, depth int) {
	if depth > min(e.encodeDepth, maxNesting) {
		e.Thread.Raise("Cannot serialise, excessive nesting (%d)", depth)
	}
	count, largest, indexed := shape(e.Thread, t)
	sparse := indexed && e.sparseRatio > 0 && largest > count*e.sparseRatio && largest > e.sparseSafe
	if sparse && e.convertSparse == "off" {
		e.refuse(t.Value(), "excessively sparse array")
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
		e.value(t.At(i+1), depth)
	}
	e.AddByte(']')
}

func (e *jsonEncoder) object(t *vm.Table, depth int) {
	e.AddByte('{')
	separator := ""
	for key, value := range t.All {
		e.Add(separator)
		separator = ","
		name, ok := key.ToString()
		if !ok {
			e.refuse(key, "table key must be a number or string")
		}
		e.text(name)
		e.AddByte(':')
		e.value(value, depth)
	}
	e.AddByte('}')
}
