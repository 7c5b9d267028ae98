package vm

import (
	"fmt"
	"hash/maphash"
	"math"
	"strconv"

	"github.com/troupekv/troupe/plugins/lua/internal/syntax"
)

// Value is any Lua value. The zero Value is nil.
type Value struct {
	// object tells the type, and is the value unless that is a number.
	object object
	number float64
}

type object interface{ typeName() string }

type (
	numberTag struct{}
	boolean   bool

	str struct {
		text string
		// hash is 0 until it is needed.
		hash uint32
		mark mark
	}

	// cell holds a local variable that closures share.
	cell struct {
		value Value
		mark  mark
	}

	null struct{}
)

// Native is a function written in Go. It finds its arguments on the thread's
// stack, pushes its results, and returns their number.
type Native func(*Thread) int

// Function is a closure or a Native.
type Function struct {
	native Native
	proto  *proto
	cells  []*cell
	// Env holds a closure's globals. It is nil for a Native.
	Env  *Table
	mark mark
}

func (numberTag) typeName() string { return "number" }
func (boolean) typeName() string   { return "boolean" }
func (*str) typeName() string      { return "string" }
func (*Table) typeName() string    { return "table" }
func (*Function) typeName() string { return "function" }
func (*Thread) typeName() string   { return "thread" }
func (null) typeName() string      { return "userdata" }
func (*cell) typeName() string     { return "upvalue" }

// Nil returns nil.
func Nil() Value { return Value{} }

// Null returns the one userdata, which stands for JSON's null.
func Null() Value { return Value{object: null{}} }

// Bool returns a boolean.
func Bool(b bool) Value { return Value{object: boolean(b)} }

// Number returns a number.
func Number[N ~float64 | ~int | ~int32 | ~int64 | ~uint8 | ~uint64](n N) Value {
	return Value{numberTag{}, float64(n)}
}

// String returns a string that has been paid for; see [Thread.NewString].
func String(text string) Value { return Value{object: &str{text: text}} }

// constant returns a string that machines can share, because none writes to it.
func constant(text string) *str { return &str{text, hashOfText(text), shared} }

// Func returns a function that has been paid for.
func Func(native Native) Value { return (&Function{native: native}).Value() }

// NewFunc is Func at the script's expense. held names the Lua values that it keeps.
func (th *Thread) NewFunc(native Native, held ...Value) Value {
	th.Allocate(2*functionSize + (8+cellSize)*len(held))
	fn := &Function{native: native}
	for _, value := range held {
		fn.cells = append(fn.cells, &cell{value: value})
	}
	return fn.Value()
}

// Value returns the function as a value.
func (fn *Function) Value() Value { return Value{object: fn} }

// IsNative reports whether the function is written in Go.
func (fn *Function) IsNative() bool { return fn.native != nil }

// Type is the name of the value's type.
func (v Value) Type() string {
	if v.object == nil {
		return "nil"
	}
	return v.object.typeName()
}

// IsNil reports whether the value is nil.
func (v Value) IsNil() bool { return v.object == nil }

// IsTrue reports whether the value is neither nil nor false.
func (v Value) IsTrue() bool {
	b, isBool := v.object.(boolean)
	return bool(b) || !isBool && v.object != nil
}

func (v Value) isNumber() bool {
	_, ok := v.object.(numberTag)
	return ok
}

// AsNumber returns the value if it is a number.
func (v Value) AsNumber() (f float64, ok bool) { return v.number, v.isNumber() }

// AsString returns the value if it is a string.
func (v Value) AsString() (text string, ok bool) {
	if s, ok := v.object.(*str); ok {
		return s.text, true
	}
	return "", false
}

// AsTable returns nil unless the value is a table.
func (v Value) AsTable() *Table {
	t, _ := v.object.(*Table)
	return t
}

// AsFunction returns nil unless the value is a function.
func (v Value) AsFunction() *Function {
	fn, _ := v.object.(*Function)
	return fn
}

// AsThread returns nil unless the value is a coroutine.
func (v Value) AsThread() *Thread {
	th, _ := v.object.(*Thread)
	return th
}

// ToNumber converts a number, or a string that spells one.
func (v Value) ToNumber() (float64, bool) {
	if s, ok := v.object.(*str); ok {
		return syntax.ParseNumber(s.text)
	}
	return v.AsNumber()
}

// ToString converts a string or a number.
func (v Value) ToString() (string, bool) {
	if v.isNumber() {
		return FormatNumber(v.number), true
	}
	return v.AsString()
}

// String is tostring without metamethods.
func (v Value) String() string {
	switch o := v.object.(type) {
	case nil:
		return "nil"
	case boolean:
		return strconv.FormatBool(bool(o))
	case null:
		return "userdata: (nil)"
	case numberTag, *str:
		text, _ := v.ToString()
		return text
	}
	return fmt.Sprintf("%s: %p", v.Type(), v.object)
}

// Equals is == without metamethods.
func (v Value) Equals(other Value) bool {
	switch o := v.object.(type) {
	case numberTag:
		return other.isNumber() && v.number == other.number
	case *str:
		s, ok := other.object.(*str)
		return ok && o.text == s.text
	}
	return v.object == other.object
}

// seed keeps scripts from choosing keys that collide. It never changes.
var seed = maphash.MakeSeed()

func hashOfText(text string) uint32 { return uint32(maphash.String(seed, text)) | 1<<31 }

func (s *str) hashed() uint32 {
	if s.hash == 0 {
		s.hash = hashOfText(s.text)
	}
	return s.hash
}

func (v Value) hash() uint32 {
	switch o := v.object.(type) {
	case *str:
		return o.hashed()
	case numberTag:
		return uint32(maphash.Comparable(seed, v.number))
	}
	return uint32(maphash.Comparable(seed, v.object))
}

// FormatNumber is C's "%.14g", which Lua 5.1 uses for numbers.
func FormatNumber(f float64) string { return string(appendNumber(make([]byte, 0, 32), f)) }

func appendNumber(dst []byte, f float64) []byte {
	switch {
	case f != 0 && math.Abs(f) < 1e14 && f == math.Trunc(f):
		return strconv.AppendInt(dst, int64(f), 10)
	case math.IsNaN(f) && math.Signbit(f):
		return append(dst, "-nan"...)
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	}
	return strconv.AppendFloat(dst, f, 'g', 14, 64)
}

// Truncate casts a number to an integer as C does on x86, on any processor.
func Truncate(f float64) int64 {
	if f >= -(1<<63) && f < 1<<63 {
		return int64(f)
	}
	return math.MinInt64
}

// Unsigned is Truncate for a cast to an unsigned integer.
func Unsigned(f float64) uint64 {
	if f >= 1<<63 {
		return uint64(Truncate(f-(1<<63))) ^ 1<<63
	}
	return uint64(Truncate(f))
}
