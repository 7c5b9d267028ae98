package meter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

const (
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opCall         = 0x10
	opCallIndirect = 0x11
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opFirstLoad    = 0x28
	opLastStore    = 0x3e
	opMemorySize   = 0x3f
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = 0x45
	opI32Eqz       = 0x45
	opI32LeS       = 0x4c
	opI32Sub       = 0x6b
	opI32ShrU      = 0x76
	opLastNumeric  = 0xc4
	opPrefixed     = 0xfc

	lastConversion = 7
	memoryCopy     = 10
	memoryFill     = 11

	emptyBlock = 0x40
	// A unit of fuel pays for copying 1<<bytesPerUnit bytes.
	bytesPerUnit = 6
)

// plain has the instructions without operands that are not numeric: unreachable, nop, else, end, return, drop and select.
var plain = []byte{0x00, 0x01, 0x05, opEnd, 0x0f, 0x1a, 0x1b}

// instruction is one as it was read. operand is its first number, and depths are those of a table of branches.
type instruction struct {
	op      byte
	operand uint64
	depths  []uint64
	copies  bool
}

func encode(op byte, index uint64) []byte { return binary.AppendUvarint([]byte{op}, index) }

// charge returns code that lowers the fuel by what cost leaves on the stack, and refills it once it has run out.
func (w *rewriter) charge(cost ...byte) []byte {
	get, set := encode(opGlobalGet, w.globals), encode(opGlobalSet, w.globals)
	return slices.Concat(get, cost, []byte{opI32Sub}, set, get, []byte{opI32Const, 0, opI32LeS, opIf, emptyBlock}, encode(opCall, w.tick), set, []byte{opEnd})
}

func (w *rewriter) meterCode(in *reader) []byte {
	length, step := encode(opGlobalGet, w.globals+1), w.charge(opI32Const, 1)
	copying := slices.Concat(encode(opGlobalSet, w.globals+1), w.charge(slices.Concat(length, []byte{opI32Const, bytesPerUnit, opI32ShrU})...), length)
	count := in.uint()
	out := binary.AppendUvarint(nil, count)
	for ; count > 0 && in.err == nil; count-- {
		body := &reader{rest: in.take(in.uint())}
		if out = appendSized(out, w.meterFunction(body, step, copying)); body.err != nil {
			in.fail(body.err)
		}
	}
	return out
}

func (w *rewriter) meterFunction(in *reader, step, copying []byte) (out []byte) {
	start := in.rest
	passed := func() []byte {
		since := start[:len(start)-len(in.rest)]
		start = in.rest
		return since
	}
	for locals := in.uint(); locals > 0 && in.err == nil; locals-- {
		in.uint()
		in.byte()
	}
	out = append(out, passed()...)
	// A function that begins with a loop pays there.
	if !bytes.HasPrefix(bytes.TrimPrefix(in.rest, []byte{opBlock, emptyBlock}), []byte{opLoop}) {
		out = append(out, step...)
	}
	for flow := (jumps{opening: -1}); in.more(); {
		next := w.readInstruction(in)
		switch out = append(out, flow.follow(next)...); {
		case next.copies:
			out = append(append(out, copying...), passed()...)
		case next.op == opLoop:
			out = append(append(out, passed()...), step...)
		default:
			out = append(out, passed()...)
		}
	}
	return out
}

// readInstruction refuses all but those that Go's compiler may use, since it knows the cost of no other.
func (w *rewriter) readInstruction(in *reader) (read instruction) {
	op := in.byte()
	switch read.op = op; {
	case op >= opFirstNumeric && op <= opLastNumeric, slices.Contains(plain, op):
	case op == opGlobalGet, op == opGlobalSet:
		if in.uint() >= w.globals {
			in.fail(errors.New("it uses a global that it does not have"))
		}
	case op == opI32Const:
		read.operand = uint64(in.int())
	case op >= opBlock && op <= opIf, op == opBr, op == opBrIf, op == opCall, op >= opLocalGet && op < opGlobalGet, op >= opMemorySize && op <= opI64Const:
		read.operand = in.uint()
	case op == opCallIndirect, op >= opFirstLoad && op <= opLastStore:
		in.uint()
		in.uint()
	case op == opBrTable:
		for others := in.uint(); uint64(len(read.depths)) <= others && (in.err == nil || read.depths == nil); {
			read.depths = append(read.depths, in.uint())
		}
	case op == opF32Const:
		in.take(4)
	case op == opF64Const:
		in.take(8)
	case op == opPrefixed:
		read.copies = skipPrefixed(in)
	default:
		in.fail(fmt.Errorf("it has the unsupported instruction %#x", op))
	}
	return read
}

func skipPrefixed(in *reader) (copies bool) {
	op := in.uint()
	switch op {
	case memoryCopy:
		in.uint()
		in.uint()
	case memoryFill:
		in.uint()
	default:
		if op > lastConversion {
			in.fail(fmt.Errorf("it has the unsupported instruction %#x %d", opPrefixed, op))
		}
	}
	return op > lastConversion
}
