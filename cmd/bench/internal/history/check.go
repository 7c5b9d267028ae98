package history

import (
	"slices"

	"github.com/anishathalye/porcupine"
)

// A history within these bounds takes milliseconds to check. Whoever records
// one moves on to a new key when it reaches either.
const (
	MostOps     = 1000
	MostUnknown = 12
)

// mostSteps bounds one search in time and in memory, since a step keeps at most one state.
const mostSteps = 1_000_000

// Verdict is the judgement of one key's history.
type Verdict struct {
	Acknowledged int
	// Lost is a lower bound: where an unknown write may explain a loss, none is counted.
	Lost int
	// Undecided tells that the search reached its bound.
	Undecided bool
	// Unexplained is nil unless the history is not linearizable. It then holds the end of the
	// longest legal order, and last the operation that cannot follow it.
	Unexplained []Op
}

// Sound reports whether the history is known to be linearizable, with nothing lost.
func (v Verdict) Sound() bool { return v.Lost == 0 && !v.Undecided && v.Unexplained == nil }

// Check judges the ops on a key that did not exist before. The last is a read that began after all others had ended.
func Check(ops []Op) Verdict {
	ops = slices.SortedStableFunc(slices.Values(ops), func(a, b Op) int { return a.Call.Compare(b.Call) })
	v := Verdict{Lost: lost(ops)}
	for _, op := range ops {
		if op.Acknowledged() {
			v.Acknowledged++
		}
	}
	steps, all := 0, operations(ops)
	result, info := porcupine.CheckOperationsVerbose(porcupine.Model{
		Init:  func() any { return state{} },
		Equal: func(a, b any) bool { return a.(state).equal(b.(state)) },
		Step: func(before, op, _ any) (bool, any) {
			if steps++; steps > mostSteps {
				return false, nil
			}
			after, legal := before.(state).apply(op.(*step))
			return legal, after
		},
	}, all, 0)
	switch {
	case result == porcupine.Ok:
	case steps > mostSteps:
		v.Undecided = true
	default:
		v.Unexplained = unexplained(ops, info.PartialLinearizations()[0])
	}
	return v
}

func unexplained(ops []Op, orders [][]int) []Op {
	const context = 5
	var longest []int
	for _, order := range orders {
		if order = slices.DeleteFunc(order, func(i int) bool { return ops[i].Unknown }); len(order) > len(longest) {
			longest = order
		}
	}
	var end, left []Op
	for _, i := range longest[max(0, len(longest)-context):] {
		end = append(end, ops[i])
	}
	for i, op := range ops {
		if !op.Unknown && !slices.Contains(longest, i) {
			left = append(left, op)
		}
	}
	return append(end, slices.MinFunc(left, func(a, b Op) int { return a.Return.Compare(b.Return) }))
}
