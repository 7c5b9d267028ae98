package rdb

import (
	"errors"
	"iter"
	"math"
	"strconv"
)

var errUnfinished = errors.New("the value was not read to its end")

// A node of a list is one plain element or a listpack of them.
const (
	nodePlain  = 1
	nodePacked = 2
)

// Elements yields the elements of a List or Set, each lent until the next.
func (v *Value) Elements() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { v.elements(yield) }
}

// Pairs yields the fields and values of a Hash, each pair lent until the next. It fails if one has an expiry.
func (v *Value) Pairs() iter.Seq2[[]byte, []byte] {
	return func(yield func(_, _ []byte) bool) {
		v.TimedPairs(func(field, value []byte, at int64) bool {
			if at != 0 {
				v.in.fail(ErrFieldExpiry)
			}
			return at == 0 && yield(field, value)
		})
	}
}

// Scores yields the members of a SortedSet, each lent until the next, with
// their scores, in no particular order. No score is NaN.
func (v *Value) Scores() iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) { v.scores(yield) }
}

// elements yields every string of the value in turn, whatever holds them.
func (v *Value) elements(yield func([]byte) bool) {
	v.touched = true
	empty := true
	emit := func(element []byte) bool {
		if empty = false; v.in.err == nil && !yield(element) {
			v.in.fail(errUnfinished)
		}
		return v.in.err == nil
	}
	switch v.encoding {
	case typeList, typeSet:
		for n := v.count; n > 0 && v.in.err == nil; n-- {
			emit(v.in.text(&v.buffer))
		}
	case typeListZiplists:
		for n := v.count; n > 0 && v.in.err == nil; n-- {
			v.ziplist(emit)
		}
	case typeListListpacks:
		for n := v.count; n > 0 && v.in.err == nil; n-- {
			v.listNode(emit)
		}
	case typeSetIntset:
		v.intset(emit)
	case typeHashZipmap:
		v.zipmap(emit)
	case typeListZiplist, typeHashZiplist, typeSortedSetZip:
		v.ziplist(emit)
	case typeSetListpack, typeHashListpack, typeSortedSetPacked, typeHashTimedPacked:
		v.listpack(emit)
	default:
		v.in.failf("a %s cannot be read in this way", v.kind)
	}
	if empty && v.payload { // In a file it is an old server's slip, and no key is stored.
		v.in.fail(errEmpty)
	}
}

func (v *Value) listNode(emit func([]byte) bool) {
	switch container := v.in.length(); container {
	case nodePlain:
		emit(v.in.text(&v.buffer))
	case nodePacked:
		v.listpack(emit)
	default:
		v.in.failf("unknown kind of list node %d", container)
	}
}

// packedPairs groups a flat sequence into pairs.
func (v *Value) packedPairs(yield func(_, _ []byte) bool) {
	first := false
	v.elements(func(element []byte) bool {
		if first = !first; first {
			v.field = append(v.field[:0], element...)
			return true
		}
		return yield(v.field, element)
	})
	if first {
		v.in.failf("the last field has no value")
	}
}

func (v *Value) scores(yield func([]byte, float64) bool) {
	emit := func(member []byte, score float64) bool {
		if math.IsNaN(score) {
			v.in.failf("a score is not a number")
		}
		return v.in.err == nil && yield(member, score)
	}
	if v.encoding != typeSortedSet && v.encoding != typeSortedSetText {
		v.packedPairs(func(member, score []byte) bool { return emit(member, parseScore(score)) })
		return
	}
	v.touched = true
	for n := v.count; n > 0 && v.in.err == nil; n-- {
		if member := v.in.keep(&v.field); !emit(member, v.score()) {
			v.in.fail(errUnfinished)
		}
	}
}

func (v *Value) score() float64 {
	if v.encoding == typeSortedSet {
		return v.Float()
	}
	switch size := v.in.byte(); size {
	case 253:
		return math.NaN()
	case 254:
		return math.Inf(1)
	case 255:
		return math.Inf(-1)
	default:
		return parseScore(v.in.take(int(size)))
	}
}

func parseScore(text []byte) float64 {
	score, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return math.NaN()
	}
	return score
}
