// Package tune makes the code of Go's compiler faster under wazero.
//
// Go spells jumps and stack slots in a roundabout way, and counts on an optimizing runtime.
// wazero translates them as they are, with a check of the bounds at nearly every load and store.
//
// The sandbox does not rest on this package: its output is metered and validated like any code.
package tune

import (
	"slices"

	op "github.com/troupekv/troupe/actors/internal/server/sandbox/bytecode"
)

// A Go function takes the place at which it starts or resumes, and keeps a copy of the stack pointer.
const (
	placeLocal  = 0
	stackLocal  = 1
	stackGlobal = 0
)

var goEntry = []op.Instruction{op.GlobalGet.With(stackGlobal), op.LocalSet.With(stackLocal)}

// Function rewrites a function that follows Go's convention, and leaves any other as it is.
func Function(f *op.Function) {
	if !slices.Equal(f.Params, []byte{op.I32}) || !startsWith(f.Code, goEntry...) {
		return
	}
	f.Code = slices.DeleteFunc(f.Code, func(in op.Instruction) bool { return in.Op == op.Nop })
	straightenJumps(f)
	simplify(f)
	shareChecks(f)
	moveExitsAside(f)
}

func startsWith(code []op.Instruction, start ...op.Instruction) bool {
	return len(code) >= len(start) && slices.Equal(code[:len(start)], start)
}

// endsWith compares only the kinds of instruction.
func endsWith(code []op.Instruction, end ...op.Op) bool {
	return len(code) >= len(end) && slices.EqualFunc(code[len(code)-len(end):], end, func(in op.Instruction, want op.Op) bool { return in.Op == want })
}

// exitLength returns the length of the exit that code starts with, or 0. An exit is an If, without
// blocks of its own, whose body never comes back.
func exitLength(code []op.Instruction) int {
	if code[0].Op != op.If || code[0].Result != 0 {
		return 0
	}
	for i, in := range code[1:] {
		switch {
		case in.Op == op.End && code[i].Op.Leaves():
			return i + 2
		case in.Op == op.End, in.Op == op.Else, in.Op == op.BrTable, in.Op.Opens(), (in.Op == op.Br || in.Op == op.BrIf) && in.Arg == code[0].Arg:
			return 0
		}
	}
	return 0
}

// moveExitsAside makes each exit the Else of its If, since wazero lays the other branch out first.
// Go has put the likely path after the exit, which then runs without a jump.
func moveExitsAside(f *op.Function) {
	out := make([]op.Instruction, 0, len(f.Code)*9/8)
	for i, in := range f.Code {
		if exitLength(f.Code[i:]) > 0 {
			out = append(negate(out), in, op.Else.With(in.Arg))
		} else {
			out = append(out, in)
		}
	}
	f.Code = out
}
