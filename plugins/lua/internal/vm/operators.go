package vm

import (
	"math"
	"strings"

	"github.com/troupekv/troupe/plugins/lua/internal/libm"
)

const (
	maxMetatableChain = 100
	// unnamed is the operand for a value that is in no register.
	unnamed = math.MaxInt32
)

// The keys of metatables. They never change.
var (
	eventIndex, eventNewIndex, eventCall, eventMode = constant("__index"), constant("__newindex"), constant("__call"), constant("__mode")
	eventEqual, eventLess, eventLessEqual           = constant("__eq"), constant("__lt"), constant("__le")
	eventConcat                                     = constant("__concat")

	arithmeticEvents = [...]*str{
		opAdd: constant("__add"), opSubtract: constant("__sub"), opMultiply: constant("__mul"), opDivide: constant("__div"),
		opModulo: constant("__mod"), opPower: constant("__pow"), opNegate: constant("__unm"),
	}
)

// Metatable returns a value's metatable, or nil.
func (m *Machine) Metatable(value Value) *Table {
	switch o := value.object.(type) {
	case *Table:
		return o.Metatable
	case *str:
		return m.StringMetatable
	}
	return nil
}

func (m *Machine) handler(value Value, event *str) Value { return m.Metatable(value).field(event) }

// eitherHandler returns the metamethod of the left operand, or else of the right one.
func (m *Machine) eitherHandler(left, right Value, event *str) Value {
	if handler := m.handler(left, event); !handler.IsNil() {
		return handler
	}
	return m.handler(right, event)
}

// commonHandler returns the metamethod that both operands have, or nil.
func (m *Machine) commonHandler(left, right Value, event *str) Value {
	if handler := m.handler(left, event); handler.Equals(m.handler(right, event)) {
		return handler
	}
	return Value{}
}

// Index is object[key], with metamethods.
func (th *Thread) Index(object, key Value) Value { return th.index(object, key, unnamed) }

func (th *Thread) index(object, key Value, operand int32) Value {
	for range maxMetatableChain {
		th.chargeText(key)
		t := object.AsTable()
		if t != nil {
			if value := t.Get(key); !value.IsNil() {
				return value
			}
		}
		switch handler := th.handler(object, eventIndex); {
		case handler.AsFunction() != nil:
			return th.Call(handler, object, key)
		case !handler.IsNil():
			object, operand = handler, unnamed
		case t != nil:
			return Value{}
		default:
			th.misuse("index", object, operand)
		}
	}
	th.fail("loop in gettable")
	return Value{}
}

func (th *Thread) checkWritable(t *Table) {
	if t.frozen {
		th.fail("Attempt to modify a readonly table")
	}
}

func (th *Thread) store(object, key, value Value, operand int32) {
	for range maxMetatableChain {
		th.chargeText(key)
		t := object.AsTable()
		if t == nil {
			th.misuse("index", object, operand)
		}
		th.checkWritable(t)
		switch handler := t.Metatable.field(eventNewIndex); {
		case handler.IsNil() || key.IsNil() || math.IsNaN(key.number) || !t.Get(key).IsNil():
			t.Set(th, key, value)
			return
		case handler.AsFunction() != nil:
			th.Call(handler, object, key, value)
			return
		default:
			object, operand = handler, unnamed
		}
	}
	th.fail("loop in settable")
}

// callable puts the metamethod of a value that is being called before it on the stack.
func (th *Thread) callable(at int) *Function {
	fn := th.handler(th.stack[at], eventCall).AsFunction()
	if fn == nil {
		th.misuse("call", th.stack[at], int32(at-th.frame.base))
	}
	th.Insert(at-th.frame.base+1, fn.Value())
	return fn
}

func calculate(op opcode, a, b float64) float64 {
	switch op {
	case opAdd:
		return a + b
	case opSubtract:
		return a - b
	case opMultiply:
		return a * b
	case opDivide:
		return a / b
	case opModulo:
		// The conversion keeps some processors from rounding only once.
		return a - float64(math.Floor(a/b)*b)
	case opPower:
		return libm.Pow(a, b)
	}
	return -a
}

func (th *Thread) arithmetic(in *instruction, left, right Value) Value {
	a, leftOK := th.ToNumber(left)
	b, rightOK := th.ToNumber(right)
	if leftOK && rightOK {
		return Number(calculate(in.op, a, b))
	}
	handler := th.eitherHandler(left, right, arithmeticEvents[in.op])
	if handler.IsNil() && leftOK {
		th.misuse("perform arithmetic on", right, in.c)
	} else if handler.IsNil() {
		th.misuse("perform arithmetic on", left, in.b)
	}
	return th.Call(handler, left, right)
}

// length knows no metamethod: Lua 5.1 has __len only for userdata.
func (th *Thread) length(value Value, operand int32) Value {
	if t := value.AsTable(); t != nil {
		return Number(t.Len(th))
	}
	text, ok := value.AsString()
	if !ok {
		th.misuse("get length of", value, operand)
	}
	return Number(len(text))
}

func (th *Thread) equal(left, right Value) bool {
	if th.chargeText(left); left.Equals(right) {
		return true
	}
	if left.AsTable() == nil || right.AsTable() == nil {
		return false
	}
	handler := th.commonHandler(left, right, eventEqual)
	return !handler.IsNil() && th.Call(handler, left, right).IsTrue()
}

// Less is left < right, with metamethods.
func (th *Thread) Less(left, right Value) bool { return th.ordered(left, right, false) }

func (th *Thread) ordered(left, right Value, orEqual bool) bool {
	if left.isNumber() && right.isNumber() {
		return left.number < right.number || orEqual && left.number == right.number
	}
	if left.Type() != right.Type() {
		th.fail("attempt to compare %s with %s", left.Type(), right.Type())
	}
	if a, ok := left.AsString(); ok {
		b, _ := right.AsString()
		th.Charge(min(len(a), len(b)) / 16)
		return a < b || orEqual && a == b
	}
	if handler := th.commonHandler(left, right, eventLessEqual); orEqual && !handler.IsNil() {
		return th.Call(handler, left, right).IsTrue()
	}
	handler := th.commonHandler(left, right, eventLess)
	if handler.IsNil() {
		th.fail("attempt to compare two %s values", left.Type())
	}
	if orEqual {
		return !th.Call(handler, right, left).IsTrue()
	}
	return th.Call(handler, left, right).IsTrue()
}

func (v Value) isText() bool {
	_, ok := v.object.(*str)
	return ok || v.isNumber()
}

func (v Value) isLongText() bool {
	s, ok := v.object.(*str)
	return ok && len(s.text) >= longText
}

// concat joins the registers from first to last, starting at the right. It overwrites them.
func (th *Thread) concat(first, last int32) Value {
	for last > first {
		from := last + 1
		for from > first && th.register(from-1).isText() {
			from--
		}
		var joined Value
		if from < last {
			joined = th.join(th.stack[th.frame.base:][from : last+1])
		} else {
			from = last - 1
			joined = th.concatByHandler(from, last)
		}
		*th.register(from), last = joined, from
	}
	return *th.register(first)
}

func (th *Thread) join(values []Value) Value {
	const longestNumber = 24
	size := 0
	for _, value := range values {
		text, isString := value.AsString()
		if size += len(text); !isString {
			size += longestNumber
		}
	}
	th.Allocate(stringSize + size)
	var joined strings.Builder
	joined.Grow(size)
	for _, value := range values {
		if text, isString := value.AsString(); isString {
			joined.WriteString(text)
		} else {
			joined.Write(appendNumber(make([]byte, 0, longestNumber), value.number))
		}
	}
	return String(joined.String())
}

func (th *Thread) concatByHandler(leftAt, rightAt int32) Value {
	left, right := *th.register(leftAt), *th.register(rightAt)
	handler := th.eitherHandler(left, right, eventConcat)
	if handler.IsNil() && left.isText() {
		th.misuse("concatenate", right, rightAt)
	} else if handler.IsNil() {
		th.misuse("concatenate", left, leftAt)
	}
	return th.Call(handler, left, right)
}
