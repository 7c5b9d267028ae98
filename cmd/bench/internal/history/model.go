package history

import (
	"math"
	"slices"

	"github.com/anishathalye/porcupine"
)

// A step is an op as the search sees it.
type step struct {
	Op
	// turn counts, from one, the unknown writes of a verb that no reply tells apart.
	// Taking them only in that order loses no solution, and spares trying every subset.
	turn int
}

type state struct {
	value int64
	list  []int64
	turns [verbs]int
}

func (s state) equal(other state) bool {
	return s.value == other.value && s.turns == other.turns && slices.Equal(s.list, other.list)
}

// apply returns the state after a step, and whether a lone server could have given its reply.
func (s state) apply(op *step) (next state, legal bool) {
	if op.turn > 0 {
		if s.turns[op.Verb]++; s.turns[op.Verb] != op.turn {
			return s, false
		}
	}
	result := s.value
	switch op.Verb {
	case Set:
		s.value = op.Value
	case Incr:
		s.value++
		result = s.value
	case Push:
		s.list = append(slices.Clip(s.list), op.Value)
		result = int64(len(s.list))
	case Pop:
		if len(s.list) > 0 {
			result, s.list = s.list[0], s.list[1:]
		}
	case Range:
		return s, slices.Equal(s.list, op.Elements)
	}
	return s, op.Unknown || op.Result == result
}

// operations prepares ops, in the order of their calls, for porcupine. An unknown
// write stays open for ever, so that it can be placed last if it never happened.
func operations(ops []Op) (all []porcupine.Operation) {
	shown := map[int64]bool{}
	for _, op := range ops {
		for _, value := range op.shown() {
			shown[value] = true
		}
	}
	var turns [verbs]int
	for _, op := range ops {
		s, end := &step{Op: op}, int64(op.Return.Sub(ops[0].Call))
		if op.Unknown {
			end = math.MaxInt64
			if op.Value == 0 || !shown[op.Value] {
				turns[op.Verb]++
				s.turn = turns[op.Verb]
			}
		}
		all = append(all, porcupine.Operation{Input: s, Call: int64(op.Call.Sub(ops[0].Call)), Return: end})
	}
	return all
}
