package history

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func at(tick int) time.Time { return time.Unix(int64(tick), 0) }

// inTurn times ops so that each ends before the next begins.
func inTurn(ops ...Op) []Op {
	for i := range ops {
		ops[i].Call, ops[i].Return = at(2*i), at(2*i+1)
	}
	return ops
}

func get(result int64) Op         { return Op{Verb: Get, Result: result} }
func set(value, old int64) Op     { return Op{Verb: Set, Value: value, Result: old} }
func incr(result int64) Op        { return Op{Verb: Incr, Result: result} }
func push(value, length int64) Op { return Op{Verb: Push, Value: value, Result: length} }
func pop(element int64) Op        { return Op{Verb: Pop, Result: element} }
func list(elements ...int64) Op   { return Op{Verb: Range, Elements: elements} }

func unknown(verb Verb, value int64) Op { return Op{Verb: verb, Value: value, Unknown: true} }

func TestViolationsAreCaughtAndNamed(t *testing.T) {
	for name, c := range map[string]struct {
		ops           []Op
		lost, culprit int
	}{
		"a lost write":                   {inTurn(set(1, 0), set(2, 1), get(1)), 1, 2},
		"lost and overwritten writes":    {inTurn(set(1, 0), set(2, 1), set(3, 2), set(4, 1), get(4)), 2, 3},
		"a loss before an unknown write": {inTurn(set(1, 0), set(2, 0), unknown(Set, 3), get(3)), 1, 1},
		"a stale read":                   {inTurn(set(1, 0), set(2, 1), get(1), get(2)), 0, 2},
		"a read that was undone":         {inTurn(unknown(Set, 1), get(1), get(0)), 0, 2},
		"a number given twice":           {inTurn(incr(1), incr(2), incr(2), get(2)), 1, 2},
		"an emptied counter":             {inTurn(incr(1), incr(2), get(0)), 2, 2},
		"an increment applied twice":     {inTurn(unknown(Incr, 0), get(2)), 0, 1},
		"a popped element that is back":  {inTurn(push(1, 1), pop(1), list(1)), 1, 2},
		"a vanished element":             {inTurn(push(1, 1), push(2, 2), unknown(Pop, 0), list()), 1, 3},
	} {
		t.Run(name, func(t *testing.T) {
			v := Check(c.ops)
			assert.False(t, v.Sound())
			assert.Equal(t, c.lost, v.Lost)
			require.NotEmpty(t, v.Unexplained)
			assert.Equal(t, c.ops[c.culprit], v.Unexplained[len(v.Unexplained)-1])
		})
	}
}

func TestAnUnknownWriteMayHappenLateOrNever(t *testing.T) {
	for _, ops := range [][]Op{
		inTurn(set(1, 0), unknown(Set, 2), get(1)),
		inTurn(set(1, 0), unknown(Set, 2), get(1), set(3, 1), get(2)),
		inTurn(unknown(Incr, 0), unknown(Incr, 0), incr(1), get(2)),
		inTurn(unknown(Push, 1), push(2, 2), unknown(Pop, 0), unknown(Pop, 0), list(2)),
	} {
		assert.True(t, Check(ops).Sound(), "%v", ops)
	}
}

func TestEveryHistoryOfACorrectServerIsSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom([][]Verb{{Get, Set}, {Get, Incr}, {Range, Push, Pop}}).Draw(t, "kind")
		var server state
		var ops []Op
		run := func(op Op) Op {
			before := server
			server, _ = server.apply(&step{Op: op})
			switch {
			case op.Unknown:
			case op.Verb == Range:
				op.Elements = server.list
			case op.Verb == Push:
				op.Result = int64(len(server.list))
			case op.Verb == Pop && len(before.list) > 0:
				op.Result = before.list[0]
			case op.Verb == Incr:
				op.Result = server.value
			default:
				op.Result = before.value
			}
			return op
		}
		const length = 100
		for i, unknowns := 0, 0; i < length; i++ {
			op := Op{Verb: rapid.SampledFrom(kind).Draw(t, "verb")}
			op.Call, op.Return = at(i-rapid.IntRange(0, 3).Draw(t, "early")), at(i+rapid.IntRange(0, 3).Draw(t, "late"))
			if op.Verb == Set || op.Verb == Push {
				op.Value = int64(i + 1)
			}
			if op.Verb.Writes() && unknowns < MostUnknown && rapid.IntRange(0, 5).Draw(t, "reply") == 0 {
				op.Unknown = true
				unknowns++
			}
			if !op.Unknown || rapid.Bool().Draw(t, "happens") {
				op = run(op)
			}
			ops = append(ops, op)
		}
		v := Check(append(ops, run(Op{Verb: kind[0], Call: at(2 * length), Return: at(2 * length)})))
		require.True(t, v.Sound(), "%+v", v)
	})
}

func TestAHopelessSearchEndsUndecided(t *testing.T) {
	ops := make([]Op, 40) // reads at the same time, in any of whose orders the last one fails
	for i := range ops {
		ops[i] = Op{Call: at(0), Return: at(1)}
	}
	assert.Equal(t, Verdict{Undecided: true}, Check(append(ops, Op{Result: 1, Call: at(2), Return: at(3)})))
}
