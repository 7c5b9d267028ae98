package bytecode

// Op is an instruction's code. That of a prefixed one has the prefix in its high byte.
type Op uint16

// The instructions that are used by name.
const (
	Unreachable  Op = 0x00
	Nop          Op = 0x01
	Block        Op = 0x02
	Loop         Op = 0x03
	If           Op = 0x04
	Else         Op = 0x05
	End          Op = 0x0b
	Br           Op = 0x0c
	BrIf         Op = 0x0d
	BrTable      Op = 0x0e
	Return       Op = 0x0f
	Call         Op = 0x10
	CallIndirect Op = 0x11
	Drop         Op = 0x1a
	Select       Op = 0x1b
	LocalGet     Op = 0x20
	LocalSet     Op = 0x21
	LocalTee     Op = 0x22
	GlobalGet    Op = 0x23
	GlobalSet    Op = 0x24
	I32Load      Op = 0x28
	I32Load8U    Op = 0x2d
	I32Store     Op = 0x36
	I64Store     Op = 0x37
	MemorySize   Op = 0x3f
	MemoryGrow   Op = 0x40
	I32Const     Op = 0x41
	I64Const     Op = 0x42
	F32Const     Op = 0x43
	F64Const     Op = 0x44
	I32Eqz       Op = 0x45
	I32Eq        Op = 0x46
	I32Ne        Op = 0x47
	I32GtS       Op = 0x4a
	I64Eqz       Op = 0x50
	I64Eq        Op = 0x51
	I64Ne        Op = 0x52
	I32Add       Op = 0x6a
	I32Sub       Op = 0x6b
	I32ShrU      Op = 0x76
	I64Add       Op = 0x7c
	I32WrapI64   Op = 0xa7
	I64ExtendU   Op = 0xad
	MemoryCopy   Op = 0xfc0a
	MemoryFill   Op = 0xfc0b
	// V128Load and V128Store are written, but not read.
	V128Load  Op = 0xfd00
	V128Store Op = 0xfd0b

	lastNumeric                     Op = 0xc4
	firstTruncation, lastTruncation Op = 0xfc00, 0xfc07
)

// The types of values.
const (
	I32 = 0x7f
	I64 = 0x7e
	f64 = 0x7c
)

// widths has the bytes that each load and store moves, from I32Load on.
var widths = [...]int64{4, 8, 4, 8, 1, 1, 2, 2, 1, 1, 2, 2, 4, 4, 4, 8, 4, 8, 1, 2, 1, 2, 4}

// Width returns how many bytes a load or store moves, and 0 for any other instruction.
func (op Op) Width() int64 {
	switch {
	case op >= I32Load && op < MemorySize:
		return widths[op-I32Load]
	case op == V128Load, op == V128Store:
		return 16
	}
	return 0
}

// Stores reports whether the instruction is a store.
func (op Op) Stores() bool { return op >= I32Store && op < MemorySize || op == V128Store }

// Opens reports whether the instruction begins a block of any kind.
func (op Op) Opens() bool { return op >= Block && op <= If }

// Leaves reports whether the instruction never goes on to the next.
func (op Op) Leaves() bool { return op == Unreachable || op == Br || op == BrTable || op == Return }

// Operands returns how many values a numeric instruction takes, and 0 for any other.
func (op Op) Operands() int {
	within := func(first, last Op) bool { return op >= first && op <= last }
	switch {
	case op == I32Eqz, op == I64Eqz,
		within(0x67, 0x69), within(0x79, 0x7b), // counting bits
		within(0x8b, 0x91), within(0x99, 0x9f), // signs, rounding and roots
		within(I32WrapI64, lastNumeric), within(firstTruncation, lastTruncation):
		return 1
	case within(I32Eqz, lastNumeric):
		return 2
	}
	return 0
}
