package bytecode

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

const (
	// maxFunction bounds a function's bytes, since an Instruction takes many times the room.
	maxFunction = 4 << 20
	// noResult is the type of a block that leaves no value.
	noResult = -0x40
)

// Instruction is one with its operand. Blocks are named by labels and not by their depth, so code can be moved.
type Instruction struct {
	Op Op
	// Result is the type that a block leaves, or 0.
	Result byte
	// Arg is a constant, an index, the offset of a load or store, or a label: that of the block which
	// the instruction opens, divides, ends or branches to. For BrTable it is an index into Function.Tables.
	Arg int64
}

// With returns the instruction with an operand.
func (op Op) With(arg int64) Instruction { return Instruction{Op: op, Arg: arg} }

// Alone returns the instruction without one.
func (op Op) Alone() Instruction { return Instruction{Op: op} }

// Function is a function's body. Its own block has the label 0.
type Function struct {
	Type
	Code []Instruction
	// Tables has the labels of each BrTable. The last one is for all further values.
	Tables [][]int64

	locals     []run
	localCount int64
	lastLabel  int64
}

// run is several locals of one type.
type run struct {
	count uint64
	typ   byte
}

// NewLabel returns a label that no block has.
func (f *Function) NewLabel() int64 {
	f.lastLabel++
	return f.lastLabel
}

// NewLocal adds a local, and returns its index.
func (f *Function) NewLocal(typ byte) int64 {
	if last := len(f.locals) - 1; last >= 0 && f.locals[last].typ == typ {
		f.locals[last].count++
	} else {
		f.locals = append(f.locals, run{1, typ})
	}
	f.localCount++
	return f.localCount - 1
}

func (f *Function) decode(typ Type, body []byte) error {
	if len(body) > maxFunction {
		return fmt.Errorf("it has a function of over %d MB", maxFunction>>20)
	}
	*f = Function{Type: typ, Code: f.Code[:0], localCount: int64(len(typ.Params))}
	in := decoder{Reader{Rest: body}, f, []int64{0}}
	for range in.Items {
		next := run{in.Uint(), in.valueType(in.Byte())}
		if declared := int(f.localCount) - len(typ.Params); next.count > uint64(len(body)-declared) {
			return errors.New("a function has more locals than it could use")
		}
		f.locals, f.localCount = append(f.locals, next), f.localCount+int64(next.count)
	}
	for len(in.open) > 0 && in.Err == nil {
		f.Code = append(f.Code, in.instruction())
	}
	if len(in.Rest) > 0 {
		return errors.New("a function goes on after its end")
	}
	return in.Err
}

type decoder struct {
	Reader
	function *Function
	// open has the labels of the blocks around the next instruction, the innermost last.
	open []int64
}

func (d *decoder) instruction() (in Instruction) {
	if in.Op = Op(d.Byte()); in.Op == MemoryCopy>>8 {
		in.Op = in.Op<<8 | Op(min(d.Uint(), 0xff))
	}
	switch op := in.Op; {
	case op.Operands() > 0, op == Unreachable, op == Nop, op == Return, op == Drop, op == Select:
	case op.Opens():
		if typ := d.Int(); typ >= 0 || typ < noResult {
			d.Fail(errors.New("it has an unsupported type of block"))
		} else if typ != noResult {
			in.Result = d.valueType(byte(typ & 0x7f))
		}
		in.Arg = d.function.NewLabel()
		d.open = append(d.open, in.Arg)
	case op == Else:
		in.Arg = d.open[len(d.open)-1]
	case op == End:
		in.Arg, d.open = d.open[len(d.open)-1], d.open[:len(d.open)-1]
	case op == Br, op == BrIf:
		in.Arg = d.label()
	case op == BrTable:
		var labels []int64
		for range d.Items {
			labels = append(labels, d.label())
		}
		in.Arg, d.function.Tables = int64(len(d.function.Tables)), append(d.function.Tables, append(labels, d.label()))
	case op == I32Const, op == I64Const:
		in.Arg = d.Int()
	case op == F32Const, op == F64Const:
		var bits [8]byte
		copy(bits[:], d.Take(floatSize(op)))
		in.Arg = int64(binary.LittleEndian.Uint64(bits[:]))
	case op.Width() > 0:
		d.Uint() // The alignment is only a hint.
		in.Arg = d.index()
	case hasIndex(op):
		in.Arg = d.index()
	case zerosAfter(op) == 0:
		d.Fail(fmt.Errorf("it has the unsupported instruction %#x", uint16(op)))
	}
	for range zerosAfter(in.Op) {
		if d.Uint() != 0 {
			d.Fail(errors.New("it uses a second memory or table"))
		}
	}
	return in
}

func (d *decoder) index() int64 { return int64(uint32(d.Uint())) }

func (d *decoder) label() int64 {
	depth := d.Uint()
	if depth >= uint64(len(d.open)) {
		d.Fail(errors.New("it branches out of a function"))
		return 0
	}
	return d.open[len(d.open)-1-int(depth)]
}

func hasIndex(op Op) bool {
	return op == Call || op == CallIndirect || op >= LocalGet && op <= GlobalSet
}

func floatSize(op Op) uint64 { return 4 << (op - F32Const) }

// zerosAfter returns how many times an instruction names the one memory or table.
func zerosAfter(op Op) int {
	switch op {
	case CallIndirect, MemorySize, MemoryGrow, MemoryFill:
		return 1
	case MemoryCopy:
		return 2
	}
	return 0
}

func (f *Function) encode() []byte {
	out := binary.AppendUvarint(nil, uint64(len(f.locals)))
	for _, locals := range f.locals {
		out = append(binary.AppendUvarint(out, locals.count), locals.typ)
	}
	depth, depths := 0, make([]int, f.lastLabel+1)
	appendLabels := func(labels ...int64) {
		for _, label := range labels {
			out = binary.AppendUvarint(out, uint64(depth-depths[label]))
		}
	}
	for _, in := range f.Code {
		if in.Op > 0xff {
			out = append(out, byte(in.Op>>8))
		}
		switch out = append(out, byte(in.Op)); {
		case in.Op.Opens():
			depth++
			depths[in.Arg], out = depth, append(out, max(in.Result, noResult&0x7f))
		case in.Op == End:
			depth--
		case in.Op == Br, in.Op == BrIf:
			appendLabels(in.Arg)
		case in.Op == BrTable:
			out = binary.AppendUvarint(out, uint64(len(f.Tables[in.Arg])-1))
			appendLabels(f.Tables[in.Arg]...)
		case in.Op == I32Const, in.Op == I64Const:
			out = appendInt(out, in.Arg)
		case in.Op == F32Const, in.Op == F64Const:
			out = binary.LittleEndian.AppendUint64(out, uint64(in.Arg))[:uint64(len(out))+floatSize(in.Op)]
		case in.Op.Width() > 0:
			out = binary.AppendUvarint(append(out, 0), uint64(in.Arg))
		case hasIndex(in.Op):
			out = binary.AppendUvarint(out, uint64(in.Arg))
		}
		out = append(out, slices.Repeat([]byte{0}, zerosAfter(in.Op))...)
	}
	return out
}

func appendInt(out []byte, n int64) []byte {
	for ; n < -0x40 || n >= 0x40; n >>= 7 {
		out = append(out, byte(n)|0x80)
	}
	return append(out, byte(n)&0x7f)
}
