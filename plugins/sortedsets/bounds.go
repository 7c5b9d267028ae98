package sortedsets

import (
	"bytes"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/argument"
	"github.com/troupekv/troupe/plugins/internal/zset"
)

// end is the end of a sorted set from which a command counts or takes.
type end bool

const (
	lowest  end = false
	highest end = true
)

// take returns count ranks of span, or all if count is negative, after
// skipping offset of them from this end.
func (from end) take(span zset.Span, offset, count int64) zset.Span {
	left := int64(span.Len()) - offset
	if offset < 0 || left <= 0 {
		return zset.Span{}
	}
	if count < 0 || count > left {
		count = left
	}
	if from == highest {
		offset = left - count
	}
	return zset.Span{From: span.From + int(offset), To: span.From + int(offset+count)}
}

// axis is what the bounds of a range refer to.
type axis uint8

const (
	byRank axis = iota
	byScore
	byLex
)

// bound is one side of a range. Its axis decides which fields count.
type bound struct {
	rank      int64
	score     float64
	member    []byte
	exclusive bool
	// extreme is '-' or '+' for a bound below or above all members.
	extreme byte
}

// bounds is a range as a client gives it.
type bounds struct {
	axis      axis
	low, high bound
}

func (a axis) parse(low, high []byte) (b bounds, err error) {
	b.axis = a
	if b.low, err = a.parseBound(low); err == nil {
		b.high, err = a.parseBound(high)
	}
	return b, err
}

func (a axis) parseBound(arg []byte) (b bound, err error) {
	switch a {
	case byRank:
		b.rank, err = plugins.Int(arg)
		return b, err
	case byScore:
		return parseScoreBound(arg)
	}
	switch {
	case string(arg) == "-" || string(arg) == "+":
		return bound{extreme: arg[0]}, nil
	case len(arg) > 0 && (arg[0] == '(' || arg[0] == '['):
		return bound{member: arg[1:], exclusive: arg[0] == '('}, nil
	}
	return b, plugins.Error("ERR min or max not valid string range item")
}

// parseScoreBound is laxer than ZADD, as in Redis: spaces may lead, and nothing means 0.
func parseScoreBound(arg []byte) (b bound, err error) {
	if arg, b.exclusive = bytes.CutPrefix(arg, []byte("(")); len(arg) == 0 {
		return b, nil
	}
	if b.score, err = plugins.Float(bytes.TrimLeft(arg, " ")); err != nil {
		return b, plugins.Error("ERR min or max is not a float")
	}
	return b, nil
}

// span finds the range in set. Bounds that are ranks count from the given end.
func (b *bounds) span(set zset.Set, from end) zset.Span {
	switch b.axis {
	case byScore:
		return zset.Span{
			From: set.CountByScore(b.low.score, b.low.exclusive),
			To:   set.CountByScore(b.high.score, !b.high.exclusive),
		}
	case byLex:
		return zset.Span{From: b.low.countMembers(set, b.low.exclusive), To: b.high.countMembers(set, !b.high.exclusive)}
	}
	skipped, reached := argument.Span{First: b.low.rank, Last: b.high.rank}.Within(set.Len())
	return from.take(zset.Span{To: set.Len()}, int64(skipped), int64(reached-skipped))
}

func (b *bound) countMembers(set zset.Set, inclusive bool) int {
	switch b.extreme {
	case '-':
		return 0
	case '+':
		return set.Len()
	}
	return set.CountByMember(b.member, inclusive)
}
