package zset

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/troupekv/troupe/plugins"
)

// storage is an Entry that moves its bytes on every change, and fills gaps with rubbish.
type storage struct {
	plugins.Entry
	bytes []byte
}

func (s *storage) SetObject(plugins.Object) { s.bytes = nil }

func (s *storage) Splice(offset, remove, insert int) []byte {
	old := s.bytes
	s.bytes = slices.Concat(old[:offset], bytes.Repeat([]byte{0xff}, insert), old[offset+remove:])
	clear(old)
	return s.bytes
}

// pair applies each change to a set and to a sorted slice.
type pair struct {
	t      require.TestingT
	set    Editor
	limits Limits
	model  []Element
}

func newPair(t require.TestingT, limits Limits) *pair {
	return &pair{t: t, set: Editor{entry: &storage{}}, limits: limits}
}

func (p *pair) forget(member []byte) bool {
	score, found := p.set.Score(member)
	if found {
		i, inModel := slices.BinarySearchFunc(p.model, Element{member, score}, Compare)
		require.True(p.t, inModel)
		p.model = slices.Delete(p.model, i, i+1)
	}
	return found
}

func (p *pair) add(e Element) {
	existed := p.forget(e.Member)
	_, outcome, err := p.set.Add(e, 0, p.limits)
	require.True(p.t, err == nil && existed != (outcome == Added))
	i, _ := slices.BinarySearchFunc(p.model, e, Compare)
	p.model = slices.Insert(p.model, i, e)
}

func (p *pair) remove(member []byte) { require.True(p.t, p.forget(member) == p.set.Remove(member)) }

func (p *pair) removeSpan(span Span) {
	p.set.RemoveSpan(span)
	p.model = slices.Delete(p.model, span.From, span.To)
}

func (p *pair) checkSpan(span Span) {
	for _, reverse := range []bool{false, true} {
		var got []Element
		for member, score := range p.set.Range(span, reverse) {
			got = append(got, Element{member, score})
		}
		if reverse {
			slices.Reverse(got)
		}
		require.Zero(p.t, slices.CompareFunc(p.model[span.From:span.To], got, Compare))
	}
}

func (p *pair) check() {
	require.Equal(p.t, len(p.model), p.set.Len())
	p.checkSpan(Span{0, len(p.model)})
	for i := 0; i < len(p.model); i += 1 + len(p.model)/50 {
		e := p.model[i]
		rank, score, found := p.set.Rank(e.Member)
		require.True(p.t, found && rank == i && score == e.Score && Compare(e, p.set.At(i)) == 0, "rank %d", i)
		below := sort.Search(len(p.model), func(i int) bool { return p.model[i].Score >= e.Score })
		upTo := sort.Search(len(p.model), func(i int) bool { return p.model[i].Score > e.Score })
		require.Equal(p.t, Span{below, upTo}, Span{p.set.CountByScore(e.Score, false), p.set.CountByScore(e.Score, true)})
	}
	if l := p.set.large; l != nil {
		require.Equal(p.t, len(p.model), l.scores.Len())
	}
}

func TestBothFormsMatchAModel(t *testing.T) {
	members := rapid.Custom(func(t *rapid.T) []byte {
		padding := rapid.SampledFrom([]int{0, 0, 0, 130, 5000, 20000}).Draw(t, "padding")
		return append(make([]byte, padding), rapid.SliceOfN(rapid.ByteRange(0, 2), 0, 2).Draw(t, "name")...)
	})
	scores := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{
		0, 1, -1, 0.5, 32, 1 << 53, -(1 << 53), 1 << 54, math.Inf(1), math.Inf(-1),
	}))
	rapid.Check(t, func(t *rapid.T) {
		p := newPair(t, Limits{rapid.SampledFrom([]int64{0, 5, 128}).Draw(t, "entries"), 1 << 20})
		span := func(t *rapid.T) Span {
			from := rapid.IntRange(0, len(p.model)).Draw(t, "from")
			return Span{from, rapid.IntRange(from, len(p.model)).Draw(t, "to")}
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for range 3 {
					p.add(Element{members.Draw(t, "member"), scores.Draw(t, "score")})
				}
			},
			"remove":     func(t *rapid.T) { p.remove(members.Draw(t, "member")) },
			"removeSpan": func(t *rapid.T) { p.removeSpan(span(t)) },
			"range":      func(t *rapid.T) { p.checkSpan(span(t)) },
			"":           func(*rapid.T) { p.check() },
		})
	})
}

// shape returns the depth of a tree, and its number of leaves.
func shape(n *node) (depth, leaves int) {
	if n.isLeaf() {
		return 1, 1
	}
	for _, c := range n.children {
		d, l := shape(c.node)
		depth, leaves = d+1, leaves+l
	}
	return depth, leaves
}

func TestDeepTreeGrowsAndShrinks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	member := func() []byte { return fmt.Appendf(nil, "m%d", random.IntN(12000)) }
	p := newPair(t, Limits{})
	for range 12000 {
		p.add(Element{member(), float64(random.IntN(200))})
	}
	depth, _ := shape(&p.set.large.order.root)
	require.Equal(t, 3, depth)

	for round := 0; len(p.model) > 0; round++ {
		from := random.IntN(len(p.model))
		span := Span{from, min(from+1+random.IntN(len(p.model)/20+1), len(p.model))}
		p.checkSpan(span)
		p.removeSpan(span)
		for range min(len(p.model), 20) {
			p.remove(p.model[random.IntN(len(p.model))].Member)
		}
		for range len(p.model) / 400 {
			p.add(Element{member(), float64(random.IntN(200))})
		}
		if round%8 == 0 {
			p.check()
			_, leaves := shape(&p.set.large.order.root)
			require.LessOrEqual(t, leaves, 2+len(p.model)/(maxKeys/4), "sparse leaves are merged")
		}
	}
	assert.True(t, p.set.large.order.root.isLeaf())
	assert.Zero(t, p.set.large.memberBytes)
}

func TestOrderedInsertionsFillTheLeaves(t *testing.T) {
	for _, step := range []float64{1, -1} {
		var order tree
		for i := range 100 * (maxKeys - 1) {
			order.insert(Element{Score: step * float64(i)})
		}
		_, leaves := shape(&order.root)
		assert.Equal(t, 100, leaves)
	}
}

func TestCountByMember(t *testing.T) {
	for _, entries := range []int64{0, 1000} {
		for _, slope := range []float64{0, 1} {
			p := newPair(t, Limits{entries, 64})
			for i := range 300 {
				p.add(Element{fmt.Appendf(nil, "%03d", i), slope * float64(i)})
			}
			assert.Equal(t, 200, p.set.CountByMember([]byte("200"), false))
			assert.Equal(t, 201, p.set.CountByMember([]byte("200"), true))
			assert.Equal(t, 201, p.set.CountByMember([]byte("200x"), false))
			assert.Equal(t, 0, p.set.CountByMember(nil, true))
		}
	}
}
