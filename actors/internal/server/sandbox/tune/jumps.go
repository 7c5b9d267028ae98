package tune

import (
	"slices"

	op "github.com/troupekv/troupe/actors/internal/server/sandbox/bytecode"
)

// A Go function is a row of pieces, each after the end of a block. It begins with a table, which picks
// the piece by placeLocal. A jump sets that local and goes back to the table, by a loop around it all.

// beforeCall makes room for a return address.
var beforeCall = []op.Instruction{op.LocalGet.With(stackLocal), op.I32Const.With(8), op.I32Sub.Alone()}

// straightenJumps makes forward jumps plain branches, and takes the pieces out of the table that then
// need no entry. Most pieces are left with one way in, and are joined to the one before.
func straightenJumps(f *op.Function) {
	at, loop := findTable(f.Code)
	if at < 0 {
		return
	}
	table := f.Tables[f.Code[at].Arg]
	entries := map[int64]bool{table[0]: true}
	ended := map[int64]bool{}
	for i := at + 1; i < len(f.Code); i++ {
		switch in := &f.Code[i]; {
		case in.Op == op.End:
			// A goroutine resumes after a call, and after a recovered panic before the call of its deferred work.
			ended[in.Arg] = true
			entries[in.Arg] = entries[in.Arg] || f.Code[i-1].Op == op.BrIf || startsWith(f.Code[i+1:], beforeCall...)
		case *in == op.Br.With(loop) && f.Code[i-1] == op.LocalSet.With(placeLocal) && f.Code[i-2].Op == op.I32Const:
			if to := table[min(uint64(f.Code[i-2].Arg), uint64(len(table)-1))]; ended[to] {
				entries[to] = true
			} else {
				in.Arg = to
			}
		}
	}
	nowhere := f.NewLabel()
	for place, to := range table {
		if !entries[to] {
			table[place] = nowhere
		}
	}
	place := op.LocalGet.With(placeLocal)
	f.Code = slices.Replace(f.Code, at, at+1,
		op.If.With(f.NewLabel()), op.Block.With(nowhere), place, f.Code[at], op.End.With(nowhere), op.Unreachable.Alone(), op.End.With(nowhere+1), op.Br.With(table[0]))
	dropUnusedBlocks(f)
}

// findTable returns the index of a function's opening table and the label of the loop around it. Either is -1 if there is none.
func findTable(code []op.Instruction) (at int, loop int64) {
	loop = -1
	for at = len(goEntry); code[at].Op == op.Block || code[at].Op == op.Loop && loop < 0; at++ {
		if code[at].Op == op.Loop {
			loop = code[at].Arg
		}
	}
	if code[at] != op.LocalGet.With(placeLocal) || code[at+1].Op != op.BrTable {
		return -1, -1
	}
	return at + 1, loop
}

func dropUnusedBlocks(f *op.Function) {
	unused := map[int64]bool{}
	for _, in := range f.Code {
		switch in.Op {
		case op.Block, op.Loop:
			unused[in.Arg] = true
		case op.Br, op.BrIf:
			delete(unused, in.Arg)
		case op.BrTable:
			for _, to := range f.Tables[in.Arg] {
				delete(unused, to)
			}
		}
	}
	f.Code = slices.DeleteFunc(f.Code, func(in op.Instruction) bool { return (in.Op.Opens() || in.Op == op.End) && unused[in.Arg] })
}
