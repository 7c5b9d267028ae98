package vm

import (
	"errors"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Spaces are the bytes that C counts as white space.
const Spaces = " \t\n\v\f\r"

// FormatNumber is C's "%.14g", which Lua 5.1 uses for numbers.
func FormatNumber(f float64) string {
	switch {
	case f != 0 && math.Abs(f) < 1e14 && f == math.Trunc(f):
		return strconv.FormatInt(int64(f), 10)
	case math.IsNaN(f) && math.Signbit(f):
		return "-nan"
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	}
	return strconv.FormatFloat(f, 'g', 14, 64)
}

// ParseNumber reads what C's strtod does, with white space around it.
func ParseNumber(text string) (float64, bool) {
	text = strings.Trim(text, Spaces)
	if strings.ContainsAny(text, "xX") {
		if strings.Contains(text, "_") {
			return 0, false
		}
		if !strings.ContainsAny(text, "pP") {
			text += "p0"
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, (err == nil || errors.Is(err, strconv.ErrRange)) && !strings.Contains(text, "_")
}

// Truncate casts a number to an integer as C does on x86, on any processor.
func Truncate(f float64) int64 {
	if f >= -(1<<63) && f < 1<<63 {
		return int64(f)
	}
	return math.MinInt64
}

// ToNumber converts a number, or a string that spells one.
func ToNumber(value lua.LValue) (float64, bool) {
	switch v := value.(type) {
	case lua.LNumber:
		return float64(v), true
	case lua.LString:
		return ParseNumber(string(v))
	}
	return 0, false
}

// ToString converts a string or a number.
func ToString(value lua.LValue) (string, bool) {
	switch v := value.(type) {
	case lua.LString:
		return string(v), true
	case lua.LNumber:
		return FormatNumber(float64(v)), true
	}
	return "", false
}

// ArgError raises an error about the running function's nth argument.
func ArgError(L *lua.LState, n int, problem string) {
	Raise(L, "bad argument #%d to '%s' (%s)", n, calledAs(L), problem)
}

// calledAs is the name by which the running function was called, or "?".
func calledAs(L *lua.LState) string {
	if _, frame := frameAt(L, 0, "n"); frame.Name != "" && frame.Name[0] != '(' {
		return frame.Name
	}
	return "?"
}

// TypeError raises an error about the type of the nth argument.
func TypeError(L *lua.LState, n int, want string) {
	got := "no value"
	if n <= L.GetTop() {
		got = L.Get(n).Type().String()
	}
	ArgError(L, n, want+" expected, got "+got)
}

// Any returns the nth argument, which must be present.
func Any(L *lua.LState, n int) lua.LValue {
	if n > L.GetTop() {
		ArgError(L, n, "value expected")
	}
	return L.Get(n)
}

// String returns the nth argument as a string.
func String(L *lua.LState, n int) string {
	text, ok := ToString(L.Get(n))
	if !ok {
		TypeError(L, n, "string")
	}
	return text
}

// OptString is String with a default for nil.
func OptString(L *lua.LState, n int, fallback string) string {
	if L.Get(n) == lua.LNil {
		return fallback
	}
	return String(L, n)
}

// Number returns the nth argument as a number.
func Number(L *lua.LState, n int) float64 {
	f, ok := ToNumber(L.Get(n))
	if !ok {
		TypeError(L, n, "number")
	}
	return f
}

// Int returns the nth argument as an integer, small enough to add to another.
func Int(L *lua.LState, n int) int {
	return int(max(-1<<53, min(Truncate(Number(L, n)), 1<<53)))
}

// OptInt is Int with a default for nil.
func OptInt(L *lua.LState, n, fallback int) int {
	if L.Get(n) == lua.LNil {
		return fallback
	}
	return Int(L, n)
}

// Table returns the nth argument, which must be a table.
func Table(L *lua.LState, n int) *lua.LTable {
	t, ok := L.Get(n).(*lua.LTable)
	if !ok {
		TypeError(L, n, "table")
	}
	return t
}

// WritableTable is Table for one that is about to be changed.
func WritableTable(L *lua.LState, n int) *lua.LTable {
	t := Table(L, n)
	CheckWritable(L, t)
	return t
}

// Return pushes a function's results and returns their number.
func Return(L *lua.LState, results ...lua.LValue) int {
	for _, result := range results {
		L.Push(result)
	}
	return len(results)
}

// Call calls fn and returns its first result.
func Call(L *lua.LState, fn lua.LValue, args ...lua.LValue) lua.LValue {
	L.Push(fn)
	L.Call(Return(L, args...), 1)
	result := L.Get(-1)
	L.Pop(1)
	return result
}
