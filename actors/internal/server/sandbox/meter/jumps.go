package meter

import "slices"

// Go's compiler spells every jump as a turn of one loop: it sets a local, and goes back to a table
// that picks the block by that local. jumps finds those that go forwards, which need neither the
// table nor fuel. They are most of the time of a module that runs as it was compiled.
type jumps struct {
	// open has the blocks around the present instruction, the innermost last.
	open []block
	// last and beforeLast are the instructions before the present one.
	last, beforeLast instruction
	// opening is the place in open of a loop that only blocks have followed, or -1.
	opening int
	count   int
}

type block struct {
	id int
	// table is set for a loop that begins with one.
	table *table
}

// table says where the values of a local lead. The last target is for all further values.
type table struct {
	local   uint64
	targets []target
}

// target is a block's id, and its place in open for as long as it is open.
type target struct{ place, id int }

// follow takes note of an instruction. If it returns code, that is to go before the instruction.
func (j *jumps) follow(in instruction) (shortcut []byte) {
	opening := j.opening
	switch j.opening = -1; in.op {
	case opBlock, opLoop, opIf:
		if in.op == opLoop && in.operand == emptyBlock {
			j.opening = len(j.open)
		} else if in.op == opBlock && in.operand == emptyBlock && j.last.op != opLocalGet {
			j.opening = opening
		}
		j.count++
		j.open = append(j.open, block{id: j.count})
	case opEnd:
		j.open = j.open[:max(len(j.open)-1, 0)]
	case opLocalGet:
		if j.last.op != opLocalGet {
			j.opening = opening
		}
	case opBrTable:
		if opening >= 0 && j.last.op == opLocalGet {
			shortcut = j.noteTable(opening, in.depths)
		}
	case opBr:
		shortcut = j.forward(in.operand)
	}
	j.last, j.beforeLast = in, j.last
	return shortcut
}

// noteTable returns a shortcut for zero, with which nearly every call begins.
func (j *jumps) noteTable(loop int, depths []uint64) []byte {
	if slices.Max(depths) >= uint64(len(j.open)-1-loop) {
		return nil // It leads to more than the loop's blocks.
	}
	t := &table{local: j.last.operand}
	for _, depth := range depths {
		place := len(j.open) - 1 - int(depth)
		t.targets = append(t.targets, target{place, j.open[place].id})
	}
	j.open[loop].table = t
	return slices.Concat([]byte{opI32Eqz}, encode(opBrIf, depths[0]), encode(opLocalGet, t.local))
}

// forward returns the branch that does what going to the loop at a depth would, if there is one.
func (j *jumps) forward(depth uint64) []byte {
	if depth >= uint64(len(j.open)) || j.beforeLast.op != opI32Const || j.last.op != opLocalSet {
		return nil
	}
	t := j.open[len(j.open)-1-int(depth)].table
	if t == nil || t.local != j.last.operand {
		return nil
	}
	to := t.targets[min(j.beforeLast.operand, uint64(len(t.targets)-1))]
	if to.place >= len(j.open) || j.open[to.place].id != to.id {
		return nil
	}
	return encode(opBr, uint64(len(j.open)-1-to.place))
}
