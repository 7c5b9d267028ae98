package sortedsets

import (
	"iter"
	"math"
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/zset"
	"github.com/troupekv/troupe/plugins/sets"
)

// scored is a sorted set, or a plain set that stands in for one.
type scored interface {
	Len() int
	Score(member []byte) (score float64, found bool)
	All() iter.Seq2[[]byte, float64]
}

// plainSet gives every member the score 1.
type plainSet struct{ value plugins.Value }

func (s plainSet) Len() int { return sets.Len(s.value) }

func (s plainSet) Score(member []byte) (float64, bool) { return 1, sets.Contains(s.value, member) }

func (s plainSet) All() iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		for member := range sets.Members(s.value) {
			if !yield(member, 1) {
				return
			}
		}
	}
}

type input struct {
	scored
	weight float64
}

func readInput(c plugins.Call, key []byte) (input, error) {
	v, err := c.Read(key, plugins.Any)
	switch {
	case err != nil:
		return input{}, err
	case v.Type() == sets.TypeName:
		return input{plainSet{v}, 1}, nil
	case v.Type() == zset.TypeName || !v.Exists():
		return input{zset.Of(v), 1}, nil
	}
	return input{}, plugins.ErrWrongType
}

// aggregate is how a member's scores in several sets become one.
type aggregate uint8

const (
	sum aggregate = iota
	minimum
	maximum
	tally // Redis 8's COUNT, which a master of that version may send.
)

func (a aggregate) weigh(in input, score float64) float64 {
	if a == tally {
		return in.weight
	}
	return float64(in.weight * score) // The conversion forbids fusing this with the sum.
}

func (a aggregate) fold(total, score float64) float64 {
	switch {
	case a == sum || a == tally:
		return zeroIfNaN(total + score)
	case a == minimum && score < total, a == maximum && score > total:
		return score
	}
	return total
}

func zeroIfNaN(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return score
}

// results collects elements. It copies their members, which a plain set only lends.
type results struct {
	elements []zset.Element
	room     []byte
}

func (r *results) add(member []byte, score float64) {
	if cap(r.room)-len(r.room) < len(member) {
		r.room = make([]byte, 0, max(len(member), min(2*cap(r.room)+256, 1<<20)))
	}
	r.room = append(r.room, member...)
	r.elements = append(r.elements, zset.Element{Member: r.room[len(r.room)-len(member):], Score: score})
}

// combination is a request of ZUNION, ZINTER, ZDIFF and their kin.
type combination struct {
	inputs     []input
	aggregate  aggregate
	withScores bool
	limit      int
}

// smallestFirst also fixes the order of additions, and so their rounding, to Redis's.
func (m *combination) smallestFirst() {
	slices.SortStableFunc(m.inputs, func(a, b input) int { return a.Len() - b.Len() })
}

func (m *combination) union() (r results) {
	m.smallestFirst()
	places := make(map[string]int, m.inputs[len(m.inputs)-1].Len())
	for _, in := range m.inputs {
		for member, score := range in.All() {
			score = zeroIfNaN(m.aggregate.weigh(in, score))
			if i, seen := places[string(member)]; seen {
				r.elements[i].Score = m.aggregate.fold(r.elements[i].Score, score)
			} else {
				places[string(member)] = len(r.elements)
				r.add(member, score)
			}
		}
	}
	return r
}

func (m *combination) intersection(yield func([]byte, float64) bool) {
	m.smallestFirst()
	first := m.inputs[0]
members:
	for member, score := range first.All() {
		total := zeroIfNaN(m.aggregate.weigh(first, score))
		for _, in := range m.inputs[1:] {
			score, found := in.Score(member)
			if !found {
				continue members
			}
			total = m.aggregate.fold(total, m.aggregate.weigh(in, score))
		}
		if !yield(member, total) {
			return
		}
	}
}

// difference takes time in proportion to all the inputs' members at most: a
// set that is smaller than the first is read once instead of being probed.
func (m *combination) difference() (r results) {
	first, excluded := m.inputs[0], map[string]bool{}
	var larger []input
	for _, in := range m.inputs[1:] {
		if in.Len() >= first.Len() {
			larger = append(larger, in)
			continue
		}
		for member := range in.All() {
			excluded[string(member)] = true
		}
	}
	for member, score := range first.All() {
		has := func(in input) bool { _, found := in.Score(member); return found }
		if !excluded[string(member)] && !slices.ContainsFunc(larger, has) {
			r.add(member, score)
		}
	}
	return r
}
