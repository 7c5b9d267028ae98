package geo

import (
	"cmp"
	"slices"

	"github.com/troupekv/troupe/plugins"
	"github.com/troupekv/troupe/plugins/internal/zset"
	"github.com/troupekv/troupe/transport/resp"
)

// match is an element within the area.
type match struct {
	zset.Element
	metres float64
}

func (p *plugin) search(c plugins.Call, f form) error {
	set, err := zset.Read(c, c.Args()[f.source()])
	if err != nil {
		return err
	}
	q := query{form: f, set: set}
	if err := q.parse(c.Args()); err != nil {
		return err
	}
	var matches []match
	if c.Replaying() {
		matches = q.replay()
	} else {
		matches = q.arrange(q.find(q.area.coverFromCentre()))
	}
	if q.stores {
		q.store(c, matches, zset.LimitsOf(p.host))
	} else {
		q.write(c.Reply(), matches)
	}
	return nil
}

func (q *query) find(within []interval) (matches []match) {
	for _, scores := range within {
		span := zset.Span{
			From: q.set.CountByScore(float64(scores.first), false),
			To:   q.set.CountByScore(float64(scores.last+1), false),
		}
		for member, score := range q.set.Range(span, false) {
			metres, inside := q.area.contains(pointOf(score))
			if !inside {
				continue
			}
			matches = append(matches, match{zset.Element{Member: member, Score: score}, metres})
			if q.anyWillDo && int64(len(matches)) == q.count {
				return matches
			}
		}
	}
	return matches
}

// arrange sorts and trims. COUNT without an order or ANY means the nearest.
func (q *query) arrange(matches []match) []match {
	order := q.order
	if order == 0 && q.count > 0 && !q.anyWillDo {
		order = 1
	}
	if order != 0 {
		slices.SortFunc(matches, func(a, b match) int {
			if a.metres == b.metres {
				return zset.Compare(a.Element, b.Element)
			}
			return order * cmp.Compare(a.metres, b.metres)
		})
	}
	if q.count > 0 && q.count < int64(len(matches)) {
		return matches[:q.count]
	}
	return matches
}

func (q *query) write(w *resp.Writer, matches []match) {
	details := q.details()
	w.Array(len(matches))
	for _, m := range matches {
		if details > 0 {
			w.Array(1 + details)
		}
		w.Bulk(m.Member)
		if q.withDistance {
			writeDistance(w, m.metres/q.unit)
		}
		if q.withHash {
			w.Int(int64(m.Score))
		}
		if q.withPosition {
			writePoint(w, pointOf(m.Score))
		}
	}
}

// store replicates the result, not the search: sines differ between machines in their last digit.
func (q *query) store(c plugins.Call, matches []match, limits zset.Limits) {
	elements := make([]zset.Element, len(matches))
	for i, m := range matches {
		if elements[i] = m.Element; q.storesDistance {
			elements[i].Score = m.metres / q.unit
		}
	}
	slices.SortFunc(elements, zset.Compare)

	zset.ReplicateStore(c, q.destination, elements)
	event := "georadiusstore"
	if q.form.isSearchStore() {
		event = "geosearchstore"
	}
	zset.Store(c, q.destination, elements, limits, event)
	c.Reply().Int(int64(len(elements)))
}
