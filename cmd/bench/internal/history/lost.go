package history

import "slices"

// lost counts the acknowledged writes that the last read of a history shows to be gone.
func lost(ops []Op) int {
	last := ops[len(ops)-1]
	switch {
	case last.Verb == Range:
		return lostOfList(ops, last.Elements)
	case slices.ContainsFunc(ops, func(op Op) bool { return op.Verb == Incr }):
		return lostOfCounter(ops, last.Result)
	}
	return lostOfRegister(ops, last.Result)
}

// lostOfCounter counts the numbers that were given out again, or that the counter no longer reaches.
func lostOfCounter(ops []Op, final int64) (lost int) {
	given := map[int64]bool{}
	for _, op := range ops {
		if op.Acknowledged() {
			if given[op.Result] || op.Result > final {
				lost++
			}
			given[op.Result] = true
		}
	}
	return lost
}

// lostOfList counts the elements that vanished, and the pops of elements that came back.
func lostOfList(ops []Op, final []int64) int {
	found := map[int64]int{}
	for _, element := range final {
		found[element]++
	}
	var returned, vanished int
	for _, op := range ops {
		if op.Verb == Pop && op.Acknowledged() {
			if found[op.Result]++; found[op.Result] > 1 {
				returned++
			}
		}
	}
	for _, op := range ops {
		if op.Verb == Push && op.Acknowledged() && found[op.Value] == 0 {
			vanished++
		} else if op.Verb == Pop && op.Unknown {
			vanished--
		}
	}
	return returned + max(vanished, 0)
}

// lostOfRegister counts the writes that are not in the chain of replaced values that leads to the final one.
func lostOfRegister(ops []Op, final int64) int {
	replaced, replacers, starts := map[int64]int64{}, map[int64][]int64{}, []int64{0}
	for _, op := range ops {
		if op.Acknowledged() {
			replaced[op.Value], replacers[op.Result] = op.Result, append(replacers[op.Result], op.Value)
		} else if op.Unknown {
			starts = append(starts, op.Value)
		}
	}
	for earlier, known := replaced[final]; known; earlier, known = replaced[final] {
		delete(replaced, final)
		final = earlier
	}
	lost := len(replaced)
	if final == 0 {
		return lost
	}
	// The chain breaks at an unknown write, which may have followed any of the other pieces.
	for _, start := range starts {
		if start != final {
			lost -= longestChain(replacers, start)
		}
	}
	return lost
}

func longestChain(replacers map[int64][]int64, from int64) (length int) {
	for _, next := range replacers[from] {
		length = max(length, 1+longestChain(replacers, next))
	}
	return length
}
