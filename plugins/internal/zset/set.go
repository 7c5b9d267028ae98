// Package zset is the sorted set that the sortedsets, geo and sorting plugins share.
//
// Elements are ordered by score, then by the bytes of the member. A small set
// is packed bytes. One that outgrows its [Limits] becomes, for good, a counted
// B+ tree with a hash table from member to score. Neither holds NaN or -0.
//
// Every query by score or member first becomes a [Span] of ranks, which can
// then be counted, read or removed. A [Set] reads, and an [Editor] writes.
// Members that they hand out are valid until the set changes.
package zset

import (
	"bytes"
	"cmp"
	"iter"
	"math"
	"sort"

	"github.com/troupekv/troupe/plugins"
)

// TypeName is what TYPE answers for a sorted set.
const TypeName = "zset"

// Element is a member with its score.
type Element struct {
	Member []byte
	Score  float64
}

// Compare orders elements as a sorted set does.
func Compare(a, b Element) int {
	if a.Score == b.Score {
		return bytes.Compare(a.Member, b.Member)
	}
	return cmp.Compare(a.Score, b.Score)
}

// Span is the ranks from From up to, but excluding, To.
type Span struct{ From, To int }

// Len is the number of ranks in the span.
func (s Span) Len() int { return max(s.To-s.From, 0) }

// Set reads a sorted set in either form. The zero value is empty.
type Set struct {
	packed packed
	large  *large
}

// Of returns the set in v, which holds a sorted set or does not exist.
func Of(v plugins.Value) Set {
	if l, ok := v.Object().(*large); ok {
		return Set{large: l}
	}
	return Set{packed: v.Bytes()}
}

// Read returns the set at key, which is empty if the key does not exist.
func Read(c plugins.Call, key []byte) (Set, error) {
	v, err := c.Read(key, TypeName)
	if err != nil {
		return Set{}, err
	}
	return Of(v), nil
}

// Len is the number of elements.
func (s Set) Len() int {
	if s.large != nil {
		return s.large.order.count
	}
	return s.packed.len()
}

// Score returns a member's score.
func (s Set) Score(member []byte) (score float64, found bool) {
	if s.large != nil {
		return s.large.scores.Get(member)
	}
	at, found := s.packed.find(member)
	return at.score, found
}

// Rank returns the number of elements before a member, and its score.
func (s Set) Rank(member []byte) (rank int, score float64, found bool) {
	if s.large == nil {
		at, found := s.packed.find(member)
		return at.rank, at.score, found
	}
	if score, found = s.large.scores.Get(member); found {
		rank = s.large.order.rank(Element{member, score}, false)
	}
	return rank, score, found
}

// At returns the element of a rank below Len.
func (s Set) At(rank int) Element {
	if s.large != nil {
		return s.large.order.at(rank)
	}
	e, _ := s.packed.element(s.packed.skip(headerSize, rank))
	return e
}

// CountByScore counts the elements below score, and those at it if inclusive is set.
func (s Set) CountByScore(score float64, inclusive bool) int {
	if inclusive {
		if math.IsInf(score, 1) {
			return s.Len()
		}
		score = math.Nextafter(score, math.Inf(1))
	}
	return s.countBefore(Element{Score: score}, false)
}

// CountByMember counts the members below member, and member itself if inclusive
// is set. It means something only if the members are in order, as they are when
// all scores are equal.
func (s Set) CountByMember(member []byte, inclusive bool) int {
	n := s.Len()
	if n == 0 {
		return 0
	}
	if score := s.At(0).Score; score == s.At(n-1).Score {
		return s.countBefore(Element{member, score}, inclusive)
	}
	return sort.Search(n, func(rank int) bool {
		order := bytes.Compare(s.At(rank).Member, member)
		return order > 0 || order == 0 && !inclusive
	})
}

func (s Set) countBefore(e Element, inclusive bool) int {
	if s.large != nil {
		return s.large.order.rank(e, inclusive)
	}
	rank, _ := s.packed.search(e, inclusive)
	return rank
}

// All yields every member and score, from the lowest.
func (s Set) All() iter.Seq2[[]byte, float64] { return s.Range(Span{0, s.Len()}, false) }

// Range yields the members and scores of a span within the set, from the
// highest if reverse is set.
func (s Set) Range(span Span, reverse bool) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) { s.walk(span, reverse, yield) }
}

func (s Set) walk(span Span, reverse bool, yield func([]byte, float64) bool) {
	switch {
	case span.Len() == 0:
	case s.large != nil && reverse:
		s.large.order.root.descend(span.From, span.To, yield)
	case s.large != nil:
		s.large.order.root.ascend(span.From, span.To, yield)
	case reverse:
		s.packed.descend(span.From, span.To, yield)
	default:
		s.packed.ascend(span.From, span.To, yield)
	}
}

// Scan visits about count elements, starting at cursor 0, and returns the next
// cursor, which is 0 at the end. A member that is present throughout is visited.
func (s Set) Scan(cursor uint64, count int, visit func(member []byte, score float64)) uint64 {
	if s.large != nil {
		return s.large.scores.Scan(cursor, count, visit)
	}
	for member, score := range s.All() {
		visit(member, score)
	}
	return 0
}
