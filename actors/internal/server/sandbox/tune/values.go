package tune

import (
	"slices"

	op "github.com/troupekv/troupe/actors/internal/server/sandbox/bytecode"
)

// maxCells bounds what a tracker remembers of the memory.
const maxCells = 32

// origin stands for a number that is unknown until the code runs, or is zero.
type origin int

const zero origin = 0

// value is what is known of a number's low 32 bits, which are all that an address has.
type value struct {
	origin origin
	plus   int32
}

// operand is a value on the stack. from is the index of the instruction that left it there, or -1.
type operand struct {
	value
	from int
}

// cell is four bytes of memory.
type cell struct{ address, holds value }

// tracker follows values along a straight path through a function, to find those that differ by a constant.
type tracker struct {
	last            origin
	stack           []operand
	locals, globals map[int64]value
	cells           []cell
}

// forget is for a place that has several ways in.
func (t *tracker) forget() {
	t.stack, t.cells, t.locals, t.globals = t.stack[:0], t.cells[:0], map[int64]value{}, map[int64]value{}
}

func (t *tracker) unknown() value {
	t.last++
	return value{origin: t.last}
}

func (t *tracker) pop() operand {
	if len(t.stack) == 0 {
		return operand{t.unknown(), -1}
	}
	top := t.stack[len(t.stack)-1]
	t.stack = t.stack[:len(t.stack)-1]
	return top
}

func (t *tracker) variable(among map[int64]value, index int64) value {
	if _, known := among[index]; !known {
		among[index] = t.unknown()
	}
	return among[index]
}

// compute follows an instruction that neither branches nor uses the memory, and reports whether it is one.
func (t *tracker) compute(at int, in op.Instruction) bool {
	push := func(v value) { t.stack = append(t.stack, operand{v, at}) }
	switch in.Op {
	case op.I32Const, op.I64Const:
		push(value{zero, int32(in.Arg)})
	case op.F32Const, op.F64Const:
		push(t.unknown())
	case op.LocalGet:
		push(t.variable(t.locals, in.Arg))
	case op.GlobalGet:
		push(t.variable(t.globals, in.Arg))
	case op.LocalSet:
		t.locals[in.Arg] = t.pop().value
	case op.GlobalSet:
		t.globals[in.Arg] = t.pop().value
	case op.LocalTee:
		t.locals[in.Arg] = t.pop().value
		push(t.locals[in.Arg])
	case op.I32WrapI64, op.I64ExtendU:
		push(t.pop().value)
	case op.I32Add, op.I64Add, op.I32Sub:
		switch right, left := t.pop(), t.pop(); {
		case right.origin != zero:
			push(t.unknown())
		case in.Op == op.I32Sub:
			push(value{left.origin, left.plus - right.plus})
		default:
			push(value{left.origin, left.plus + right.plus})
		}
	default:
		operands := in.Op.Operands()
		if in.Op == op.Select {
			operands = 3
		} else if operands == 0 {
			return false
		}
		t.stack = t.stack[:max(len(t.stack)-operands, 0)]
		push(t.unknown())
	}
	return true
}

// access follows a load or store, and returns its address without the instruction's offset.
func (t *tracker) access(at int, in op.Instruction) operand {
	var held value
	if in.Op.Stores() {
		held = t.pop().value
	}
	base, width := t.pop(), in.Op.Width()
	address := value{base.origin, base.plus + int32(in.Arg)}
	known := slices.IndexFunc(t.cells, func(c cell) bool { return c.address == address })
	switch {
	case in.Op.Stores():
		t.cells = slices.DeleteFunc(t.cells, func(c cell) bool {
			distance := int64(c.address.plus - address.plus)
			return c.address.origin != address.origin || distance > -4 && distance < width
		})
	case known >= 0 && width >= 4:
		t.stack = append(t.stack, operand{t.cells[known].holds, at})
		return base
	default:
		held = t.unknown()
		t.stack = append(t.stack, operand{held, at})
	}
	if width >= 4 && len(t.cells) < maxCells {
		t.cells = append(t.cells, cell{address, held})
	}
	return base
}
