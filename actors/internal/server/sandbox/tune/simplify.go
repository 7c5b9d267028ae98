package tune

import op "github.com/troupekv/troupe/actors/internal/server/sandbox/bytecode"

const (
	// maxUnrolled is the size of the largest copy that becomes loads and stores.
	maxUnrolled = 192
	// No more copies do once a function has grown to maxGrowth times its length.
	maxGrowth = 3
)

// simplify replaces short sequences by cheaper ones.
func simplify(f *op.Function) {
	out := make([]op.Instruction, 0, len(f.Code))
	// open has the kinds of the blocks around the present instruction.
	open := []op.Op{op.Block}
	for _, in := range f.Code {
		last, hasRoom := len(out)-1, len(out) < maxGrowth*len(f.Code)
		switch {
		case in.Op == op.I32WrapI64 && endsWith(out, op.I64ExtendU):
			out = out[:last]
		case in.Op == op.I32Eqz:
			out = negate(out)
		case in.Op == op.MemoryCopy && hasRoom && isSmall(out[last]):
			out = appendCopy(out[:last], f, out[last].Arg)
		case in.Op == op.MemoryFill && hasRoom && isSmall(out[last]) && out[last-1] == op.I32Const.With(0):
			out = appendZeroing(out[:last-1], f, out[last].Arg)
		case in.Op == op.End && open[len(open)-1] == op.If && endsWith(out, op.Call, op.GlobalGet, op.LocalSet, op.BrIf):
			// Such a call is for a larger stack or a nil pointer. Both unwind, so nothing comes back from it.
			out = append(out, op.Unreachable.Alone(), in)
		default:
			out = append(out, in)
		}
		if in.Op.Opens() {
			open = append(open, in.Op)
		} else if in.Op == op.End {
			open = open[:len(open)-1]
		}
	}
	f.Code = out
}

// opposites has that of each comparison of integers, counted from the one for equality.
var opposites = [...]op.Op{1, 0, 8, 9, 6, 7, 4, 5, 2, 3}

// negate does what appending I32Eqz would. wazero joins only a single comparison with its branch.
func negate(code []op.Instruction) []op.Instruction {
	last := &code[len(code)-1]
	switch last.Op {
	case op.I32Eqz:
		return append(code[:len(code)-1], op.I32Const.With(0), op.I32Ne.Alone())
	case op.I64Eqz:
		return append(code[:len(code)-1], op.I64Const.With(0), op.I64Ne.Alone())
	}
	for _, equal := range []op.Op{op.I32Eq, op.I64Eq} {
		if last.Op >= equal && int(last.Op-equal) < len(opposites) {
			last.Op = equal + opposites[last.Op-equal]
			return code
		}
	}
	return append(code, op.I32Eqz.Alone())
}

func isSmall(size op.Instruction) bool {
	return size.Op == op.I32Const && size.Arg >= op.V128Load.Width() && size.Arg <= maxUnrolled
}

// offsets returns those of the pieces that cover size bytes. The last may overlap the one before.
func offsets(size, piece int64) (all []int64) {
	for at := int64(0); at < size; at += piece {
		all = append(all, min(at, size-piece))
	}
	return all
}

// appendCopy loads all pieces before it stores any, since the two places may overlap.
func appendCopy(out []op.Instruction, f *op.Function, size int64) []op.Instruction {
	to, from, pieces := f.NewLocal(op.I32), f.NewLocal(op.I32), offsets(size, op.V128Load.Width())
	out = append(out, op.LocalSet.With(from), op.LocalSet.With(to))
	for _, at := range pieces {
		out = append(out, op.LocalGet.With(to), op.LocalGet.With(from), op.V128Load.With(at))
	}
	for i := range pieces {
		out = append(out, op.V128Store.With(pieces[len(pieces)-1-i]))
	}
	return out
}

func appendZeroing(out []op.Instruction, f *op.Function, size int64) []op.Instruction {
	to := f.NewLocal(op.I32)
	out = append(out, op.LocalSet.With(to))
	for _, at := range offsets(size, op.I64Store.Width()) {
		out = append(out, op.LocalGet.With(to), op.I64Const.With(0), op.I64Store.With(at))
	}
	return out
}
